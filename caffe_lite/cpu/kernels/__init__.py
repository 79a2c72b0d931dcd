"""The sources of kernels, imported only when one is not in the cache.

Each module has `build(**specialisation)`, which returns a function of one of two sorts:

- A kernel takes `(first, last, scratch, ...)` and does the work items from `first` up to `last`. `scratch` is the
  calling thread's own. A launch gives the other arguments by name, and the fields of those that are
  records by their own names.
- A routine takes anything else. Kernels are given its address, and call it.

The modules here are Numba functions: the loops that share out a convolution, and the irregular work. Those in
`vectors/` are the arithmetic, and are written in `support/vector.py`'s terms.

A kernel must not allocate, raise or call into Numba's runtime, and may import only from `support`.
"""
