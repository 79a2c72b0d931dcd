"""The tuned CPU backend: Numba kernels, their cache, weight packing and the thread pool. It knows no layers."""
