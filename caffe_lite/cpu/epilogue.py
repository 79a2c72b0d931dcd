"""Epilogues as the kernels read them."""

import math
import struct
from typing import Any

from caffe_lite.cpu.loader import Kernel, kernel
from caffe_lite.cpu.target import target
from caffe_lite.ops.backend import Backend
from caffe_lite.ops.epilogue import Epilogue
from caffe_lite.ops.tensor import Tensor

_HEADER = struct.Struct("ffq48x")  # the first cache line of the table: low, high, and the flags below
_SLOPE, _HIGH, _RESIDUAL = 1, 2, 4
_SPARE = bytes(64)  # a tail reads whole vectors


def table_of(epilogue: Epilogue, channels: int) -> bytes:
    flags = _SLOPE * (epilogue.slope is not None) + _HIGH * (epilogue.high != math.inf)
    flags += _RESIDUAL * epilogue.adds_residual
    return _HEADER.pack(epilogue.low, epilogue.high, flags) + epilogue.rows(channels) + _SPARE


def _tail_of(epilogue: Epilogue) -> Kernel | int:
    return kernel("tail", lanes=target().lanes, steps=epilogue.tail.steps) if epilogue.tail else 0


def output_arguments(backend: Backend, epilogue: Epilogue, out: Tensor) -> dict[str, Any]:
    """What a kernel needs to finish and store a channels-last map."""
    channels = out.shape[1]
    residual = epilogue.residual and backend.channels_last(epilogue.residual)
    return {
        "y": out, "pitch": out.pitch, "residual": residual or 0, "residual_pitch": residual.pitch if residual else 0,
        "epilogue": table_of(epilogue, channels), "tail": _tail_of(epilogue), "channels": channels,
    }  # fmt: skip
