"""Launches of the kernels whose operands have any strides."""

import math
from collections.abc import Sequence

from caffe_lite.backend.tensor import Tensor, merge_axes
from caffe_lite.cpu.loader import Kernel
from caffe_lite.cpu.replay import Launch
from caffe_lite.support.shapes import ceil_div

# The most values that an item takes from its row. A transposing row must stay in the cache for the rows after it.
_PIECE, _STRIDED_PIECE = 4096, 256
_WORTH_AN_ITEM = 128  # values; finding an item's place takes a few divisions


def _first_of_at_least(loops: list[tuple[int, ...]], size: int) -> int:
    """The innermost loop that is this long, or else the longest."""
    return 0 if loops[0][0] >= size else max(range(len(loops)), key=lambda index: min(loops[index][0], size))


def strided_launch(
    kernel: Kernel,
    operands: Sequence[Tensor],
    extras: Sequence[float],
    cost: float,
    piece: int = _PIECE,
    one_at_a_time: bool = False,
) -> Launch:
    """The operands have one shape, and the first is the result. `cost` is for one of its values."""
    out = operands[0]
    sizes, strides = merge_axes(out.shape, [operand.strides for operand in operands], out.order)
    loops = [(size, *steps) for size, *steps in zip(sizes, *strides)][::-1]
    loops += [(1,) * (len(operands) + 1)] * (2 - len(loops))
    length, *steps = loops.pop(_first_of_at_least(loops, 4))  # the vectors' axis
    loops.insert(0, loops.pop(_first_of_at_least(loops, _WORTH_AN_ITEM // length)))  # the rows'
    if any(step not in (0, 1) for step in steps):
        piece, cost = min(piece, _STRIDED_PIECE), cost + 16
    pieces = ceil_div(length, piece)
    table = [*operands, *steps, *extras, *(word for entry in loops for word in entry)]
    arguments = {"length": length, "pieces": pieces, "rows": loops[0][0], "axes": len(loops), "table": table}
    arguments["widest"] = 1 if one_at_a_time else length
    return Launch(kernel, pieces * math.prod(entry[0] for entry in loops), 64 + cost * length / pieces, arguments)
