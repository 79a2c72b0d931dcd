"""Gradients with respect to blobs, for `Net.backward`. Nothing here is imported until one is asked for.

`walk` visits a net's layers, `step` is one layer's part, and `sweep` carries diffs back through its nodes by the rules
in `formulas`, `moves`, `windows` and `sampling`.
"""
