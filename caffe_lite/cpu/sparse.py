"""When a direct convolution may skip its inputs that are zero. Whether it does is up to each block's data."""

from typing import NamedTuple

from caffe_lite.backend.algorithms import Problem
from caffe_lite.cpu.loader import Kernel, kernel
from caffe_lite.cpu.packing import panel_count
from caffe_lite.cpu.target import Tile, target
from caffe_lite.support.shapes import ceil_div

_FEWEST_SUMS = 8  # vectors, which keep both multiply-add units busy
_FEWEST_INPUTS = 32
_CHUNKS = 64, 48, 32  # inputs at a time
FEWEST_PIXELS = 24  # in a block, to make up for bringing each chunk of weights into the first cache


class Sparse(NamedTuple):
    find_nonzeros: Kernel
    tile: Kernel
    span: int  # panels at a time
    chunk: int  # inputs at a time
    most_nonzeros: int  # of one pixel's inputs


def _densest() -> float:
    """The share of inputs that are not zero at which the dense tile is as fast.

    The sparse tile loads a vector for each multiply-add, which only AMD's cores were seen to keep up with.
    """
    return 0.68 if target().name.startswith("znver") else 0.42


def sparse_way(problem: Problem, tile: Tile) -> Sparse | None:
    span = ceil_div(_FEWEST_SUMS, tile.vectors)
    if problem.groups > 1 or problem.inputs < _FEWEST_INPUTS or panel_count(problem.outputs, tile) < span:
        return None
    chunk = next((c for c in _CHUNKS if c * span * tile.width <= 0.8 * target().near_floats), _CHUNKS[-1])
    return Sparse(
        kernel("nonzeros", lanes=tile.lanes, chunk=chunk),
        kernel("sparse_tile", lanes=tile.lanes, vectors=tile.vectors, span=span, chunk=chunk, maps=tuple(problem.maps)),
        span,
        chunk,
        int(_densest() * problem.inputs * problem.taps),
    )
