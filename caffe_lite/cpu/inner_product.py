"""Products with a few rows, whose time is that of reading the weights."""

import numpy as np

from caffe_lite.core.weights import Weights
from caffe_lite.cpu.loader import load_kernel
from caffe_lite.cpu.packing import output_arguments, to_bfloat16, transpose
from caffe_lite.cpu.replay import Launch, add_launch
from caffe_lite.cpu.target import target
from caffe_lite.ops.algorithms import Algorithm, Convolution, Problem, best_if_it_applies
from caffe_lite.ops.backend import Backend
from caffe_lite.support.memory import aligned_empty
from caffe_lite.support.shapes import ceil_div

_STREAMS = 4
# Skipping pays for weights that come from memory, in rows that are long enough to stream.
_SKIPPING_WEIGHTS, _SKIPPING_OUTPUTS = 1 << 23, 1024
_SKIPPING_BLOCK = 256


def _rows(weights: Weights, half: bool, lanes: int) -> np.ndarray:
    return to_bfloat16(weights.array, lanes) if half else weights.array


def _stream(backend: Backend, convolution: Convolution, _: None) -> None:
    x, weights, _window, epilogue, out = convolution
    samples, channels = out.shape[:2]
    inputs = x.count // samples
    lanes = target().lanes
    half = backend.program.options.precision == "bfloat16" and inputs % (2 * lanes) == 0
    rows = backend.packed(weights, _rows, half, lanes)
    arguments = {"x": backend.contiguous(x), "weights": rows, "samples": samples, "inputs": inputs}
    arguments |= output_arguments(backend, epilogue, out)
    kernel = load_kernel("inner_product", lanes=lanes, outputs=_STREAMS, half=half)
    cost = 16 * _STREAMS * (x.count + 16)
    launch = Launch(kernel, ceil_div(channels, _STREAMS), cost, arguments, label="streamed product")
    add_launch(backend, launch, convolution.flops)


def _can_skip(backend: Backend, problem: Problem) -> bool:
    inputs = problem.inputs * problem.taps
    is_large = min(inputs, problem.outputs) >= _SKIPPING_OUTPUTS and inputs * problem.outputs >= _SKIPPING_WEIGHTS
    return is_large and problem.batch == 1 and problem.is_few_rows


def _columns(weights: Weights, width: int, half: bool, lanes: int) -> np.ndarray:
    """A row of `width` outputs for each input."""
    rows = weights.array.reshape(weights.shape[0], -1)
    outputs, inputs = rows.shape
    columns = aligned_empty(inputs * width).reshape(inputs, width)
    columns[:, outputs:] = 0
    transpose(rows, columns[:, :outputs])
    if half:
        return to_bfloat16(columns, lanes)
    weights.drop_original(lambda: transpose(columns[:, :outputs], aligned_empty(outputs * inputs).reshape(outputs, -1)))
    return columns


def _skip_zeros(backend: Backend, convolution: Convolution, _: None) -> None:
    """Each block of inputs makes a row of partial sums."""
    x, weights, _window, epilogue, out = convolution
    lanes = target().lanes
    half = backend.program.options.precision == "bfloat16"
    width = ceil_div(out.count, 2 * lanes) * 2 * lanes
    sums = backend.empty((ceil_div(x.count, _SKIPPING_BLOCK), width, 1, 1))
    arguments = {"x": backend.contiguous(x), "inputs": x.count, "block": _SKIPPING_BLOCK, "width": width, "y": sums}
    arguments["weights"] = backend.packed(weights, _columns, width, half, lanes)
    kernel = load_kernel("skipping_product", lanes=lanes, half=half)
    cost = 8 * _SKIPPING_BLOCK * width
    launch = Launch(kernel, sums.shape[0], cost, arguments, 2 * _SKIPPING_BLOCK + 2, "zero-skipping product")
    add_launch(backend, launch, convolution.flops)
    backend.apply(backend.reduce("sum", sums.narrow(1, 0, out.count), [0]), epilogue, out)


STREAMED = Algorithm("streamed", lambda backend, problem: problem.is_few_rows, best_if_it_applies, _stream)
SKIPPING = Algorithm("skipping", _can_skip, best_if_it_applies, _skip_zeros)
