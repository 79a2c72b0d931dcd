"""Products with a few rows, whose time is that of reading the weights."""

import numpy as np

from caffe_lite.backend.algorithms import Algorithm, Convolution, Problem, best_if_it_applies, has_few_rows
from caffe_lite.backend.base import Backend
from caffe_lite.core.dtypes import FLOAT32, DType, Types
from caffe_lite.core.weights import Weights
from caffe_lite.cpu.epilogue import output_arguments
from caffe_lite.cpu.loader import Kernel, kernel
from caffe_lite.cpu.packing import in_dtype, transpose, transposer
from caffe_lite.cpu.replay import Launch, add_launch
from caffe_lite.cpu.target import target
from caffe_lite.cpu.tiles import HALF_WEIGHTS
from caffe_lite.support.memory import aligned_empty
from caffe_lite.support.shapes import ceil_div, round_up

_STREAMS = 4
# Skipping pays for weights that come from memory, in rows that are long enough to stream.
_SKIPPING_WEIGHTS, _SKIPPING_OUTPUTS = 1 << 23, 1024
SKIPPING_BLOCK = 256


def _rows(weights: Weights, dtype: DType, lanes: int) -> np.ndarray:
    return in_dtype(weights.array, dtype, lanes)


def _streaming_takes(backend: Backend, problem: Problem, _: None) -> list[Types]:
    return [HALF_WEIGHTS] if problem.inputs * problem.taps % (2 * target().lanes) == 0 else []


def _streaming_kernel(dtype: DType) -> Kernel:
    return kernel("inner_product", lanes=target().lanes, outputs=_STREAMS, dtype=dtype)


def _skipping_kernels(dtype: DType) -> tuple[Kernel, Kernel]:
    return kernel("skipping_product", lanes=target().lanes, dtype=dtype), kernel("partial_sums", lanes=target().lanes)


def foresee(backend: Backend, problem: Problem) -> None:
    if not problem.may_be_few_rows:
        return
    _streaming_kernel(problem.types.weights)
    if _is_worth_skipping(problem):
        _skipping_kernels(problem.types.weights)
        transposer()


def _stream(backend: Backend, convolution: Convolution, _: None) -> None:
    problem, x = convolution.problem, backend.contiguous(convolution.x)
    dtype = problem.types.weights
    rows = backend.packed(convolution.weights, _rows, dtype, target().lanes)
    arguments = {"x": x, "weights": rows, "samples": problem.batch, "inputs": x.count // problem.batch}
    arguments |= output_arguments(backend, convolution.destination)
    items, cost = ceil_div(problem.outputs, _STREAMS), 16 * _STREAMS * (x.count + 16)
    add_launch(
        backend, Launch(_streaming_kernel(dtype), items, cost, arguments, label="streamed product"), problem.flops
    )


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


def _columns_in(weights: Weights, dtype: DType, width: int, lanes: int) -> np.ndarray:
    return columns_of(weights, width) if dtype == FLOAT32 else in_dtype(_transposed(weights, width), dtype, lanes)


def _skip_zeros(backend: Backend, convolution: Convolution, _: None) -> None:
    """Each block of inputs makes a row of partial sums."""
    problem, x, lanes = convolution.problem, backend.contiguous(convolution.x), target().lanes
    dtype = problem.types.weights
    multiply, add_up = _skipping_kernels(dtype)
    width = round_up(problem.outputs, 2 * lanes)
    blocks = ceil_div(x.count, SKIPPING_BLOCK)
    sums = backend.empty((blocks, width, 1, 1))

    columns = backend.packed(convolution.weights, _columns_in, dtype, width, lanes)
    arguments = {"x": x, "inputs": x.count, "block": SKIPPING_BLOCK, "weights": columns, "width": width, "y": sums}
    cost, scratch = 8 * SKIPPING_BLOCK * width, 2 * SKIPPING_BLOCK + 2
    add_launch(backend, Launch(multiply, blocks, cost, arguments, scratch, "zero-skipping product"), problem.flops)

    arguments = output_arguments(backend, convolution.destination) | {"x": sums, "rows": blocks, "width": width}
    add_launch(backend, Launch(add_up, ceil_div(problem.outputs, lanes), 8 * lanes * blocks, arguments))


STREAMED = Algorithm("streamed", has_few_rows, best_if_it_applies, _streaming_takes, _stream)
SKIPPING = Algorithm("skipping", can_skip, best_if_it_applies, lambda *_: [HALF_WEIGHTS], _skip_zeros)
