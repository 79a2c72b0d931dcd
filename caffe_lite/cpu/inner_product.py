"""Products with a few rows, whose time is that of reading the weights."""

import numpy as np

from caffe_lite.core.weights import Weights
from caffe_lite.cpu.epilogue import output_arguments
from caffe_lite.cpu.loader import Kernel, kernel
from caffe_lite.cpu.packing import to_bfloat16, transpose, transposer
from caffe_lite.cpu.replay import Launch, add_launch
from caffe_lite.cpu.target import target
from caffe_lite.ops.algorithms import Algorithm, Convolution, Problem, best_if_it_applies
from caffe_lite.ops.backend import Backend
from caffe_lite.support.memory import aligned_empty
from caffe_lite.support.shapes import ceil_div

_STREAMS = 4
# Skipping pays for weights that come from memory, in rows that are long enough to stream.
_SKIPPING_WEIGHTS, _SKIPPING_OUTPUTS = 1 << 23, 1024
SKIPPING_BLOCK = 256


def _rows(weights: Weights, half: bool, lanes: int) -> np.ndarray:
    return to_bfloat16(weights.array, lanes) if half else weights.array


def _streams_halves(backend: Backend, inputs: int) -> bool:
    return backend.program.options.precision == "bfloat16" and inputs % (2 * target().lanes) == 0


def _streaming_kernel(half: bool) -> Kernel:
    return kernel("inner_product", lanes=target().lanes, outputs=_STREAMS, half=half)


def _skipping_kernels(half: bool) -> tuple[Kernel, Kernel]:
    return kernel("skipping_product", lanes=target().lanes, half=half), kernel("partial_sums", lanes=target().lanes)


def foresee(backend: Backend, problem: Problem) -> None:
    if not problem.may_be_few_rows:
        return
    _streaming_kernel(_streams_halves(backend, problem.inputs * problem.taps))
    if _is_worth_skipping(problem):
        _skipping_kernels(backend.program.options.precision == "bfloat16")
        transposer()


def _stream(backend: Backend, convolution: Convolution, _: None) -> None:
    x, weights, _window, epilogue, out, _prologue, _keeps_ties = convolution
    samples, channels = out.shape[:2]
    inputs = x.count // samples
    half = _streams_halves(backend, inputs)
    backend.program.uses_halves |= half
    rows = backend.packed(weights, _rows, half, target().lanes)
    arguments = {"x": backend.contiguous(x), "weights": rows, "samples": samples, "inputs": inputs}
    arguments |= output_arguments(backend, epilogue, out)
    cost = 16 * _STREAMS * (x.count + 16)
    launch = Launch(_streaming_kernel(half), ceil_div(channels, _STREAMS), cost, arguments, label="streamed product")
    add_launch(backend, launch, convolution.flops)


def _is_worth_skipping(problem: Problem) -> bool:
    inputs = problem.inputs * problem.taps
    return min(inputs, problem.outputs) >= _SKIPPING_OUTPUTS and inputs * problem.outputs >= _SKIPPING_WEIGHTS


def can_skip(backend: Backend, problem: Problem) -> bool:
    return _is_worth_skipping(problem) and problem.batch == 1 and problem.is_few_rows


def _transposed(weights: Weights, width: int) -> np.ndarray:
    """A row of `width` outputs for each input."""
    rows = weights.array.reshape(weights.shape[0], -1)
    outputs, inputs = rows.shape
    columns = aligned_empty(inputs * width).reshape(inputs, width)
    columns[:, outputs:] = 0
    transpose(rows, columns[:, :outputs])
    return columns


def columns_of(weights: Weights, width: int) -> np.ndarray:
    """The transposed weights, which then stand in for the original."""
    columns = _transposed(weights, width)
    outputs, inputs = weights.shape[0], len(columns)
    weights.drop_original(lambda: transpose(columns[:, :outputs], aligned_empty(outputs * inputs).reshape(outputs, -1)))
    return columns


def _half_columns(weights: Weights, width: int, lanes: int) -> np.ndarray:
    return to_bfloat16(_transposed(weights, width), lanes)


def _skip_zeros(backend: Backend, convolution: Convolution, _: None) -> None:
    """Each block of inputs makes a row of partial sums."""
    x, weights, _window, epilogue, out, _prologue, _keeps_ties = convolution
    lanes = target().lanes
    half = backend.program.options.precision == "bfloat16"
    backend.program.uses_halves |= half
    width = ceil_div(out.count, 2 * lanes) * 2 * lanes
    sums = backend.empty((ceil_div(x.count, SKIPPING_BLOCK), width, 1, 1))
    arguments = {"x": backend.contiguous(x), "inputs": x.count, "block": SKIPPING_BLOCK, "width": width, "y": sums}
    if half:
        arguments["weights"] = backend.packed(weights, _half_columns, width, lanes)
    else:
        arguments["weights"] = backend.packed(weights, columns_of, width)
    multiply, add_up = _skipping_kernels(half)
    cost = 8 * SKIPPING_BLOCK * width
    launch = Launch(multiply, sums.shape[0], cost, arguments, 2 * SKIPPING_BLOCK + 2, "zero-skipping product")
    add_launch(backend, launch, convolution.flops)
    arguments = output_arguments(backend, epilogue, out) | {"x": sums, "rows": sums.shape[0], "width": width}
    add_launch(backend, Launch(add_up, ceil_div(out.count, lanes), 8 * lanes * sums.shape[0], arguments))


STREAMED = Algorithm("streamed", lambda backend, problem: problem.is_few_rows, best_if_it_applies, _stream)
SKIPPING = Algorithm("skipping", can_skip, best_if_it_applies, _skip_zeros)
