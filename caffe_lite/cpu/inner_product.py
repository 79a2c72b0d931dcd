"""Products with a few rows, whose time is that of reading the weights."""

import math

import numpy as np

from caffe_lite.core.weights import Weights
from caffe_lite.cpu.loader import load_kernel
from caffe_lite.cpu.packing import output_arguments, to_bfloat16, transpose
from caffe_lite.cpu.recording import Launch
from caffe_lite.cpu.target import target
from caffe_lite.ops import Epilogue, Ops, Tensor
from caffe_lite.support.memory import aligned_empty

FEW_ROWS = 3
_STREAMS = 4
# Skipping pays for weights that come from memory, in rows that are long enough to stream.
_SKIPPING_WEIGHTS, _SKIPPING_OUTPUTS = 1 << 23, 1024
_SKIPPING_BLOCK = 256


def streamed(ops: Ops, x: Tensor, weights: Weights, epilogue: Epilogue, out: Tensor) -> Launch:
    """`out` is a map of one pixel a sample."""
    (samples, channels), lanes = out.shape[:2], target().lanes
    inputs = x.count // samples
    half = ops.program.precision == "bfloat16" and inputs % (2 * lanes) == 0
    rows = weights.derive(("rows", half), lambda array: to_bfloat16(array, lanes) if half else array)
    arguments = {"x": ops.contiguous(x), "weights": rows, "samples": samples, "inputs": inputs}
    kernel, cost = (
        load_kernel("inner_product", lanes=lanes, outputs=_STREAMS, half=half),
        16 * _STREAMS * (x.count + 16),
    )
    arguments |= output_arguments(ops, epilogue, out)
    return Launch(kernel, -(-channels // _STREAMS), cost, arguments, label="streamed product")


def can_skip(x: Tensor, weights: Weights) -> bool:
    outputs, inputs = weights.shape
    return x.shape[0] == 1 and min(inputs, outputs) >= _SKIPPING_OUTPUTS and inputs * outputs >= _SKIPPING_WEIGHTS


def skipping(ops: Ops, x: Tensor, weights: Weights) -> tuple[Launch, Tensor]:
    """A launch, and the rows of partial sums that it makes."""
    (outputs, inputs), lanes, half = weights.shape, target().lanes, ops.program.precision == "bfloat16"
    width = math.ceil(outputs / (2 * lanes)) * 2 * lanes

    def pack(array: np.ndarray) -> np.ndarray:
        columns = aligned_empty(inputs * width).reshape(inputs, width)
        columns[:, outputs:] = 0
        transpose(array, columns[:, :outputs])
        if half:
            return to_bfloat16(columns, lanes)
        weights.drop_original(
            lambda: transpose(columns[:, :outputs], aligned_empty(outputs * inputs).reshape(outputs, -1))
        )
        return columns

    sums = ops.empty((-(-inputs // _SKIPPING_BLOCK), width))
    arguments = {"x": ops.contiguous(x), "inputs": inputs, "block": _SKIPPING_BLOCK, "width": width, "y": sums}
    arguments["weights"] = weights.derive(("columns", half), pack)
    kernel, cost = load_kernel("skipping_product", lanes=lanes, half=half), 8 * _SKIPPING_BLOCK * width
    launch = Launch(kernel, sums.shape[0], cost, arguments, 2 * _SKIPPING_BLOCK + 2, "zero-skipping product")
    return launch, sums.narrow(1, 0, outputs)
