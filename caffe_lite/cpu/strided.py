"""Launches of the kernels whose operands have any strides."""

import math
from collections.abc import Sequence
from typing import Any

from caffe_lite.cpu.loader import load_kernel
from caffe_lite.cpu.recording import Launch
from caffe_lite.cpu.target import target
from caffe_lite.ops.tensor import Tensor, merge_axes

# The most values that an item takes from its row. A transposing row must stay in the cache for the rows after it.
_PIECE, _STRIDED_PIECE = 4096, 256


def strided_launch(
    name: str,
    operands: Sequence[Tensor],
    extras: Sequence[float],
    cost: float,
    piece: int = _PIECE,
    **specialisation: Any,
) -> Launch:
    """The operands have one shape, and the first is the result. `cost` is for one of its values."""
    out = operands[0]
    sizes, strides = merge_axes(out.shape, [operand.strides for operand in operands], out.order)
    loops = [(size, *steps) for size, *steps in zip(sizes, *strides)][::-1]
    loops += [(1,) * (len(operands) + 1)] * (2 - len(loops))
    # Vectors run along the innermost axis, unless it is so short that gathering along the next is faster.
    length, *steps = loops.pop(1 if loops[0][0] < 4 and loops[1][0] > loops[0][0] else 0)
    accesses = tuple("dense" if step == 1 else "strided" if step else "repeated" for step in steps)
    if "strided" in accesses:
        piece, cost = min(piece, _STRIDED_PIECE), cost + 16
    pieces = -(-length // piece)
    table = [*operands, *steps, *extras, *(word for entry in loops for word in entry)]
    arguments = {"length": length, "pieces": pieces, "rows": loops[0][0], "axes": len(loops), "table": table}
    kernel = load_kernel(name, lanes=target().lanes, accesses=accesses, **specialisation)
    return Launch(kernel, pieces * math.prod(entry[0] for entry in loops), 64 + cost * length / pieces, arguments)
