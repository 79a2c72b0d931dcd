"""What kernels are written with. A change here makes every cached kernel stale."""
