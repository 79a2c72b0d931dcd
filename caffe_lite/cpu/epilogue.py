"""Epilogues as the kernels read them. kernels/support/epilogue.py names the table's parts."""

import math
import struct
from typing import Any

import numpy as np

from caffe_lite.backend.algorithms import Destination
from caffe_lite.backend.base import Backend
from caffe_lite.core.dtypes import DType
from caffe_lite.core.encoding import LARGEST_BYTE, Encoding
from caffe_lite.cpu.loader import Kernel, kernel
from caffe_lite.cpu.rounding import LARGEST_SUM, Rounding
from caffe_lite.cpu.target import target
from caffe_lite.ops.epilogue import Tail

_HEADER = struct.Struct("ffqq40x")  # a cache line: low, high, the flags below, and the rows before the tail's
_SLOPE, _HIGH, _RESIDUAL, _CLAMP = 1, 2, 4, 8
_ROWS, _ROWS_FOR_BYTES = 3, 8
_SPARE = bytes(64)  # a tail reads whole vectors


def output_arguments(backend: Backend, destination: Destination, rounding: Rounding | None = None) -> dict[str, Any]:
    """The fields of the kernels' `Output`. `rounding` is that of the weights, if they are bytes."""
    out, tail = destination.out, destination.epilogue.tail
    if tail and destination.encoding:
        tail = _then_encode(tail, destination.encoding)
    destination = destination._replace(epilogue=destination.epilogue._replace(tail=tail))
    residual = destination.residual and backend.channels_last(destination.residual)
    return {
        "y": out,
        "pitch": out.pitch,
        "residual": residual or 0,
        "residual_pitch": residual.pitch if residual else 0,
        "epilogue": table_of(destination, rounding),
        "tail": _routine_of(tail, out.dtype) if tail else 0,
        "channels": out.shape[1],
    }


def _routine_of(tail: Tail, dtype: DType) -> Kernel:
    return kernel("tail", lanes=target().lanes, steps=tail.steps, dtype=dtype)


def _then_encode(tail: Tail, encoding: Encoding) -> Tail:
    steps, constants = list(tail.steps), list(tail.constants)
    for operation, values in zip(("multiply", "add"), encoding.coding):
        steps += ("number", (len(constants),)), (operation, (len(steps) - 1, len(steps)))
        constants.append(values)
    return Tail(tuple(steps), tuple(constants))


def table_of(destination: Destination, rounding: Rounding | None = None) -> bytes:
    epilogue, channels = destination.epilogue, destination.out.shape[1]
    flags = _SLOPE * (epilogue.slope is not None) + _HIGH * (epilogue.high != math.inf)
    flags += _RESIDUAL * destination.adds_residual
    rows = epilogue.rows(channels)
    if not (rounding or destination.encoding or destination.residual_encoding):
        return _HEADER.pack(epilogue.low, epilogue.high, flags, _ROWS) + rows + _SPARE
    own, of_the_tail = np.split(np.frombuffer(rows, np.float32).reshape(-1, channels), [_ROWS])
    for_bytes, clamps = _rows_for_bytes(own, destination, rounding)
    header = _HEADER.pack(epilogue.low, epilogue.high, flags + _CLAMP * clamps, _ROWS_FOR_BYTES)
    return header + for_bytes.tobytes() + of_the_tail.tobytes() + _SPARE


def _rows_for_bytes(own: np.ndarray, destination: Destination, rounding: Rounding | None) -> tuple[np.ndarray, bool]:
    """With the weights' factors and both maps' encodings folded in; and whether the kernel must clamp."""
    epilogue = destination.epilogue
    scales, shifts, slopes = own.astype(float)
    ones, zeros = np.ones_like(scales), np.zeros_like(scales)
    if rounding:
        scales, shifts = scales * rounding.factors, shifts + scales * rounding.lost
    residual_scales, residual_offsets = (
        destination.residual_encoding.decoding if destination.residual_encoding else (ones, zeros)
    )
    shifts = shifts + residual_offsets

    encoding = None if epilogue.tail else destination.encoding
    factors, offsets = encoding.coding if encoding else (ones, zeros)
    scales, shifts, residual_scales = scales * factors, shifts * factors, residual_scales * factors
    lows, highs = epilogue.low * factors + offsets, epilogue.high * factors + offsets
    if epilogue.slope is None:  # else the offsets come after the slopes
        shifts = shifts + offsets

    clamps = (epilogue.low, epilogue.high) != (-math.inf, math.inf)
    if encoding:
        is_bounded = rounding is not None and (
            destination.residual is None or destination.residual_encoding is not None
        )
        largest = (LARGEST_SUM * abs(scales) + abs(shifts) + LARGEST_BYTE * residual_scales) * (abs(slopes) + 1)
        saturating_will_do = lows.max() < 1 and highs.min() >= LARGEST_BYTE
        clamps = not (is_bounded and largest.max() < LARGEST_SUM and saturating_will_do)
        lows, highs = lows.clip(0, LARGEST_BYTE), highs.clip(0, LARGEST_BYTE)
    rows = np.array([scales, shifts, slopes, zeros, residual_scales, offsets, lows, highs], np.float32)
    if rounding:
        rows[_ROWS].view(np.int32)[:] = rounding.starts
    return rows, clamps
