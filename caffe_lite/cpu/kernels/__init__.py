"""Numba sources, imported only when a kernel is not in the cache.

Each module has `build(**specialisation)`, which returns a function of `(first, last, scratch, ...)` that does the work
items from `first` up to `last`. `scratch` is the calling thread's own. The other parameters are annotated with the
types in `support/compiler.py`, and a launch gives them by name.

A kernel must not allocate, raise or call into Numba's runtime, and may import only from `support`.
"""
