"""The routines that multiply a block of pixels by panels of weights, and what they cost."""

from caffe_lite.cpu.loader import Kernel, kernel
from caffe_lite.cpu.packing import panel_count
from caffe_lite.cpu.target import Tile
from caffe_lite.ops.backend import Backend

_HALF_BELOW_PIXELS = 64  # with more, a product does not wait for its weights
_FETCH = 1.8  # a float of weights from memory, in vector multiply-adds; it can overlap with arithmetic


def dense_tile(tile: Tile, half: bool = False, dot: str = "", gathers: bool = False) -> Kernel:
    return kernel("dense_tile", **tile._asdict(), half=half, dot=dot, gathers=gathers)


def stores_half(backend: Backend, tile: Tile, rows: int) -> bool:
    return backend.program.options.precision == "bfloat16" and rows <= _HALF_BELOW_PIXELS and tile.vectors % 2 == 0


def product_cost(tile: Tile, rows: int, steps: int, outputs: int) -> float:
    """In the time of one vector multiply-add."""
    arithmetic = max(rows, tile.heights[-1]) / tile.lanes
    longer, shorter = (arithmetic, _FETCH) if arithmetic > _FETCH else (_FETCH, arithmetic)
    return steps * panel_count(outputs, tile) * tile.width * (longer + 0.3 * shorter)
