"""Convolution with one input channel a group."""

import math

import numpy as np

from caffe_lite.core.weights import Weights
from caffe_lite.cpu.loader import load_kernel
from caffe_lite.cpu.packing import output_arguments
from caffe_lite.cpu.recording import ByRows, Launch
from caffe_lite.cpu.target import target
from caffe_lite.ops import Epilogue, Ops, Tensor, Window
from caffe_lite.support.memory import aligned_empty

MOST_TAPS = 81  # the kernel unrolls them all
_STRIP = 7  # outputs at a time; it divides the usual map widths


def _pack(array: np.ndarray, lanes: int) -> np.ndarray:
    """(vector, tap, lane); the last vector overlaps the one before."""
    starts = np.minimum(np.arange(0, len(array), lanes), len(array) - lanes)
    blocks = array.reshape(len(array), -1)[starts[:, None] + np.arange(lanes)].transpose(0, 2, 1)
    packed = aligned_empty(blocks.size)
    packed.reshape(blocks.shape)[...] = blocks
    return packed


def depthwise(ops: Ops, x: Tensor, weights: Weights, window: Window, epilogue: Epilogue, out: Tensor) -> Launch:
    (n, channels, out_height, out_width), (_, inputs, height, width) = out.shape, x.shape
    if channels > inputs:  # several outputs for each input: repeat the inputs
        repeated = ops.empty((n, inputs, channels // inputs, height, width), (0, 3, 4, 1, 2))
        x = ops.reshape(ops.copy(x.unsqueeze(2), repeated), (n, channels, height, width))
    x, lanes = ops.channels_last(x), target().lanes_for(channels)
    arguments = output_arguments(ops, epilogue, out) | {
        "x": x, "x_pitch": x.pitch, "row_mask": -1, "height": height, "width": width,
        "zeros": aligned_empty(channels, zeroed=True),
        "weights": weights.derive(("depthwise", lanes), lambda array: _pack(array, lanes)),
        "row_stride": window.stride[0], "pad_top": window.pad[0], "pad_left": window.pad[1],
        "out_height": out_height, "out_width": out_width,
    }  # fmt: skip
    kernel = load_kernel(
        "depthwise", lanes=lanes, strip=_STRIP, kernel=window.kernel, stride=window.stride[1], dilation=window.dilation
    )
    cost = 6 * out_width * channels * window.kernel[0] * window.kernel[1]
    by_rows = ByRows(window.stride[0], window.pad[0], window.extent[0], math.prod(weights.shape), {})
    return Launch(kernel, n * out_height, cost, arguments, by_rows=by_rows)
