"""Weights in the order that the kernels read them."""

import functools
import math

import numpy as np

from caffe_lite.core.dtypes import FLOAT32, DType
from caffe_lite.core.encoding import Encoding
from caffe_lite.core.weights import Weights
from caffe_lite.cpu.loader import Kernel, kernel
from caffe_lite.cpu.replay import Launch, run_now
from caffe_lite.cpu.target import Tile
from caffe_lite.support.memory import LINE, aligned_empty
from caffe_lite.support.shapes import Shape, ceil_div


class Panels:
    """Weights as (group, panel, tap, input, output)."""

    __slots__ = ("__weakref__", "are_finite", "array")

    def __init__(self, array: np.ndarray, are_finite: bool) -> None:
        self.array = array
        self.are_finite = are_finite

    @property
    def nbytes(self) -> int:
        return self.array.nbytes


def panel_count(outputs: int, tile: Tile) -> int:
    return ceil_div(outputs, tile.width)


def packer(tile: Tile) -> Kernel:
    return kernel("pack", lanes=tile.lanes)


def _repack(original: np.ndarray, packed: np.ndarray, shape: Shape, groups: int, tile: Tile, unpack: bool) -> bool:
    """Return whether all that were packed are finite."""
    outputs, inputs, taps = shape[0] // groups, shape[1], math.prod(shape[2:])
    panels, flaws = panel_count(outputs, tile), np.zeros(1, np.float32)
    arguments = {
        "original": original, "packed": packed, "flaws": flaws, "unpack": unpack, "width": tile.width,
        "panels": panels, "outputs": outputs, "inputs": inputs, "taps": taps,
    }  # fmt: skip
    run_now(Launch(packer(tile), groups * panels, 32 * tile.width * inputs * taps, arguments))
    return not flaws[0]


def pack_panels(array: np.ndarray, groups: int, tile: Tile) -> Panels:
    packed = aligned_empty(groups * panel_count(len(array) // groups, tile) * tile.width * array[0].size)
    return Panels(packed, _repack(array, packed, array.shape, groups, tile, unpack=False))


def panels_of(weights: Weights, groups: int, tile: Tile, dtype: DType) -> Panels:
    shape = weights.shape
    panels = pack_panels(weights.array, groups, tile)
    if dtype != FLOAT32:
        return Panels(in_dtype(panels.array, dtype, tile.lanes), panels.are_finite)

    def unpack() -> np.ndarray:
        original = aligned_empty(math.prod(shape))
        _repack(original, panels.array, shape, groups, tile, unpack=True)
        return original

    weights.drop_original(unpack)
    return panels


def in_dtype(values: np.ndarray, dtype: DType, lanes: int) -> np.ndarray:
    """For bfloat16, each two vectors become one: the first in the low halves of its words, the second in the high."""
    if dtype == FLOAT32:
        return values
    halves = aligned_empty(values.size // 2)
    arguments = {"values": values, "halves": halves}
    run_now(Launch(kernel("bfloat16", lanes=lanes), halves.size // lanes, 32 * lanes, arguments))
    return halves


@functools.lru_cache(maxsize=64)
def zero_pixel(channels: int, encoding: Encoding | None = None) -> np.ndarray:
    """What kernels read in place of padding."""
    pixel = aligned_empty(channels, zeroed=True)
    if encoding:
        pixel.view(np.uint8)[:channels] = encoding.zeros
    return pixel


def spaced(count: int) -> int:
    """Room for so many floats: an odd number of cache lines, so that neighbours do not compete for the same sets."""
    return (ceil_div(count, LINE) | 1) * LINE
