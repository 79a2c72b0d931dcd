"""Epilogues as the kernels read them."""

import math
import struct
from typing import Any

from caffe_lite.backend.algorithms import Destination
from caffe_lite.backend.base import COPY, Backend
from caffe_lite.core.dtypes import FLOAT32, DType
from caffe_lite.cpu.loader import Kernel, kernel
from caffe_lite.cpu.target import target
from caffe_lite.ops.epilogue import Epilogue

_HEADER = struct.Struct("ffq48x")  # the first cache line of the table: low, high, and the flags below
_SLOPE, _HIGH, _RESIDUAL = 1, 2, 4
_SPARE = bytes(64)  # a tail reads whole vectors


def table_of(epilogue: Epilogue, channels: int, adds_residual: bool = False) -> bytes:
    flags = _SLOPE * (epilogue.slope is not None) + _HIGH * (epilogue.high != math.inf) + _RESIDUAL * adds_residual
    return _HEADER.pack(epilogue.low, epilogue.high, flags) + epilogue.rows(channels) + _SPARE


def tail_of(epilogue: Epilogue, dtype: DType) -> Kernel | int:
    """The routine that applies its formula and converts to this dtype, or 0 if there is nothing to do."""
    if epilogue.tail is None and dtype == FLOAT32:
        return 0
    return kernel("tail", lanes=target().lanes, steps=epilogue.tail.steps if epilogue.tail else COPY, dtype=dtype)


def output_arguments(backend: Backend, destination: Destination) -> dict[str, Any]:
    """The fields of the kernels' `Output`."""
    out, epilogue = destination.out, destination.epilogue
    residual = destination.residual and backend.channels_last(destination.residual)
    return {
        "y": out,
        "pitch": out.pitch,
        "residual": residual or 0,
        "residual_pitch": residual.pitch if residual else 0,
        "epilogue": table_of(epilogue, out.shape[1], destination.adds_residual),
        "tail": tail_of(epilogue, out.dtype),
        "channels": out.shape[1],
    }
