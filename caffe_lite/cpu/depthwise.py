"""Convolution with one input and one output channel a group, or with a few of each."""

import math

import numpy as np

from caffe_lite.backend.algorithms import Algorithm, Convolution, Problem, best_if_it_applies
from caffe_lite.backend.base import Backend
from caffe_lite.core.dtypes import BFLOAT16, FLOAT32, INTEGERS, Types
from caffe_lite.core.weights import Weights
from caffe_lite.cpu.epilogue import output_arguments
from caffe_lite.cpu.loader import Kernel, kernel
from caffe_lite.cpu.packing import zero_pixel
from caffe_lite.cpu.replay import ByRows, Launch, add_launch
from caffe_lite.cpu.rounding import Rounding, padded, rounded_weights
from caffe_lite.cpu.target import target
from caffe_lite.support.memory import aligned_empty

_MOST_TAPS = 81  # the kernel unrolls them all
_STRIP = 7  # outputs at a time; it divides the usual map widths


def _applies(backend: Backend, problem: Problem) -> bool:
    """A group of several channels must be a fraction of a vector. Without taps to share loads, the plain tile wins."""
    group, lanes = problem.inputs, target().lanes_for(problem.groups * problem.outputs)
    is_narrow = group == problem.outputs and lanes % (2 * group) == 0 and problem.window.kernel[1] > 1
    return (problem.is_depthwise or is_narrow) and problem.taps <= _MOST_TAPS


def _pack(weights: Weights, lanes: int) -> np.ndarray:
    """(vector, kernel row, turn, kernel column, lane); the last vector overlaps the one before."""
    array = weights.array
    outputs, group = np.arange(len(array))[:, None], array.shape[1]
    by_turn = array[outputs, (outputs + np.arange(group)) % group]
    starts = np.minimum(np.arange(0, len(array), lanes), len(array) - lanes)
    blocks = by_turn[starts[:, None] + np.arange(lanes)].transpose(0, 3, 2, 4, 1)
    packed = aligned_empty(blocks.size)
    packed.reshape(blocks.shape)[...] = blocks
    return packed


def _takes(backend: Backend, problem: Problem, _: None) -> list[Types]:
    """Weights in bfloat16 would gain nothing, since there are so few."""
    return [Types(BFLOAT16, FLOAT32)] + [INTEGERS] * (problem.is_depthwise and problem.groups >= 4)


def _pack_bytes(weights: np.ndarray, lanes: int) -> np.ndarray:
    """(block, kernel column, four rows, channel, row); the last block overlaps the one before."""
    channels, block = len(weights), 4 * lanes
    by_column = padded(weights[:, 0].swapaxes(1, 2), 4).reshape(channels, weights.shape[3], -1, 4)
    starts = np.minimum(np.arange(0, channels, block), channels - block)
    return padded(by_column[starts[:, None] + np.arange(block)].transpose(0, 2, 3, 1, 4), 4)


def _kernel_and_weights(backend: Backend, convolution: Convolution) -> tuple[Kernel, np.ndarray, Rounding | None]:
    problem, window = convolution.problem, convolution.problem.window
    channels = problem.groups * problem.outputs
    shape = {
        "kernel": window.kernel,
        "stride": window.stride[1],
        "dilation": window.dilation,
        "maps": tuple(problem.maps),
    }
    if problem.types == INTEGERS:
        lanes = target().lanes_for(channels // 4)
        strip = 2 if target().registers == 32 else 1  # outputs, whose sums and window must fit the registers
        packed = rounded_weights(backend, convolution, _pack_bytes, lanes)
        convolve = kernel("byte_depthwise", lanes=lanes, strip=strip, dot=target().byte_dot, **shape)
        return convolve, packed.array, packed.rounding
    lanes = target().lanes_for(channels)
    convolve = kernel("depthwise", lanes=lanes, strip=_STRIP, group=problem.inputs, dtype=problem.types.inputs, **shape)
    return convolve, backend.packed(convolution.weights, _pack, lanes), None


def _lower(backend: Backend, convolution: Convolution, _: None) -> None:
    x, out = backend.channels_last(convolution.x), convolution.destination.out
    weights, window = convolution.weights, convolution.problem.window
    n, channels, out_height, out_width = out.shape
    height, width = x.shape[2:]
    convolve, packed, rounding = _kernel_and_weights(backend, convolution)
    arguments = output_arguments(backend, convolution.destination, rounding) | {
        "x": x, "x_pitch": x.pitch, "row_mask": -1, "height": height, "width": width,
        "zeros": zero_pixel(channels, convolution.encoding), "weights": packed,
        "row_stride": window.stride[0], "pad_top": window.pad[0], "pad_left": window.pad[1],
        "out_height": out_height, "out_width": out_width,
    }  # fmt: skip
    cost = 6 * out_width * math.prod(weights.shape)
    by_rows = ByRows(window.stride[0], window.pad[0], window.extent[0], math.prod(weights.shape), {})
    add_launch(
        backend, Launch(convolve, n * out_height, cost, arguments, 0, "depthwise", by_rows), convolution.problem.flops
    )


DEPTHWISE = Algorithm("depthwise", _applies, best_if_it_applies, _takes, _lower)
