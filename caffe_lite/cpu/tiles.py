"""The routines that multiply a block of pixels by panels of weights, and what they cost."""

from caffe_lite.backend.algorithms import FLOAT_MAPS, Maps
from caffe_lite.core.dtypes import BFLOAT16, FLOAT32, FLOATS, INTEGERS, Types
from caffe_lite.cpu.loader import Kernel, kernel
from caffe_lite.cpu.packing import panel_count
from caffe_lite.cpu.target import Tile, target

HALF_WEIGHTS = Types(FLOAT32, BFLOAT16)  # widened as they are read
HALVES = Types(BFLOAT16, BFLOAT16)  # multiplied in pairs, by the processor's dot product

_HALF_BELOW_PIXELS = 64  # with more, a product does not wait for its weights
_FETCH = 1.8  # a float of weights from memory, in vector multiply-adds; it can overlap with arithmetic


def dense_tile(tile: Tile, types: Types = FLOATS, gathers: bool = False, maps: Maps = FLOAT_MAPS) -> Kernel:
    dot = {HALVES: target().bfloat16_dot, INTEGERS: target().byte_dot}.get(types, "")
    return kernel("dense_tile", **tile._asdict(), dtype=types.weights, dot=dot, gathers=gathers, maps=tuple(maps))


def short_tile(tile: Tile) -> Kernel:
    """For two int16 to a word. It stores its sums as they are."""
    dot = "vnni" if target().byte_dot == "vnni" and tile.lanes == target().lanes else "pairs"
    return kernel("dense_tile", **tile._asdict(), dtype="int16", dot=dot, gathers=False, maps=tuple(FLOAT_MAPS))


def gains_from_half_weights(tile: Tile, rows: int) -> bool:
    return rows <= _HALF_BELOW_PIXELS and tile.vectors % 2 == 0


def product_cost(tile: Tile, rows: int, steps: int, outputs: int) -> float:
    """In the time of one vector multiply-add."""
    arithmetic = max(rows, tile.heights[-1]) / tile.lanes
    longer, shorter = (arithmetic, _FETCH) if arithmetic > _FETCH else (_FETCH, arithmetic)
    return steps * panel_count(outputs, tile) * tile.width * (longer + 0.3 * shorter)
