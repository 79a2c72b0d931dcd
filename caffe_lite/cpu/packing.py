"""Weights and epilogues in the order that the kernels read them."""

import functools
import math
import struct
from typing import Any

import numpy as np

from caffe_lite.core.weights import Weights
from caffe_lite.cpu.loader import load_kernel
from caffe_lite.cpu.replay import Launch, run_now
from caffe_lite.cpu.target import Tile, target
from caffe_lite.ops.backend import Backend
from caffe_lite.ops.epilogue import Epilogue
from caffe_lite.ops.tensor import Tensor
from caffe_lite.support.memory import LINE, aligned_empty
from caffe_lite.support.shapes import ceil_div

_HEADER = struct.Struct("ffq48x")  # the first cache line of an epilogue's table: low, high, and its steps


def panel_count(outputs: int, tile: Tile) -> int:
    return ceil_div(outputs, tile.width)


def _repack(
    original: np.ndarray,
    packed: np.ndarray,
    shape: tuple[int, ...],
    groups: int,
    tile: Tile,
    by_input: bool,
    unpack: bool,
) -> None:
    outputs, inputs, taps = shape[0] // groups, shape[1], math.prod(shape[2:])
    panels = panel_count(outputs, tile)
    arguments = {
        "original": original, "packed": packed, "unpack": unpack, "lanes": tile.lanes, "width": tile.width,
        "panels": panels, "outputs": outputs, "inputs": inputs, "taps": taps,
        "input_step": taps if by_input else 1, "tap_step": 1 if by_input else inputs,
    }  # fmt: skip
    run_now(Launch(load_kernel("pack"), groups * panels, 32 * tile.width * inputs * taps, arguments))


def pack_panels(array: np.ndarray, groups: int, tile: Tile, by_input: bool = False) -> np.ndarray:
    """(group, panel, step, output). Steps run through each tap's inputs, or, `by_input`, each input's taps."""
    packed = aligned_empty(groups * panel_count(len(array) // groups, tile) * tile.width * array[0].size)
    _repack(array, packed, array.shape, groups, tile, by_input, unpack=False)
    return packed


def panels_of(weights: Weights, groups: int, tile: Tile, by_input: bool, half: bool) -> np.ndarray:
    shape = weights.shape
    packed = pack_panels(weights.array, groups, tile, by_input)
    if half:
        return to_bfloat16(packed, tile.lanes)

    def unpack() -> np.ndarray:
        original = aligned_empty(math.prod(shape))
        _repack(original, packed, shape, groups, tile, by_input, unpack=True)
        return original

    weights.drop_original(unpack)
    return packed


def transpose(source: np.ndarray, into: np.ndarray) -> np.ndarray:
    """For matrices with dense rows, and at least a vector each way."""
    (rows, columns), band = source.shape, 4 * LINE
    arguments = {
        "x": source, "x_pitch": source.strides[0] // 4, "y": into, "y_pitch": into.strides[0] // 4,
        "rows": rows, "columns": columns,
    }  # fmt: skip
    kernel = load_kernel("transpose", lanes=min(target().lanes, 8), band=band)
    run_now(Launch(kernel, ceil_div(rows, band), 16 * band * columns, arguments))
    return into


def to_bfloat16(values: np.ndarray, lanes: int) -> np.ndarray:
    """Each two vectors rounded into one: the first in the low halves of its words, the second in the high."""
    halves = aligned_empty(values.size // 2)
    arguments = {"values": values, "halves": halves}
    run_now(Launch(load_kernel("bfloat16", lanes=lanes), halves.size // lanes, 32 * lanes, arguments))
    return halves


@functools.lru_cache(maxsize=64)
def zero_pixel(channels: int) -> np.ndarray:
    """What kernels read in place of padding."""
    return aligned_empty(channels, zeroed=True)


def output_arguments(backend: Backend, epilogue: Epilogue, out: Tensor) -> dict[str, Any]:
    """What a kernel needs to finish and store a channels-last map."""
    channels = out.shape[1]
    activation = (epilogue.slope is not None) + 2 * (epilogue.high != math.inf)
    table = _HEADER.pack(epilogue.low, epilogue.high, activation) + epilogue.rows(channels)
    residual = epilogue.residual and backend.channels_last(epilogue.residual)
    return {
        "y": out, "pitch": out.pitch, "residual": residual or 0, "residual_pitch": residual.pitch if residual else 0,
        "epilogue": table, "channels": channels,
    }  # fmt: skip
