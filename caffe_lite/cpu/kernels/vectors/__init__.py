"""Kernels and routines that write their own vector code, and so compile without Numba."""
