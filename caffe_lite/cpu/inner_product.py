"""Products with a few rows, whose time is that of reading the weights."""

import numpy as np

from caffe_lite.backend.algorithms import Algorithm, Convolution, Problem, best_if_it_applies, has_few_rows
from caffe_lite.backend.base import Backend
from caffe_lite.core.dtypes import FLOAT32, INT8, INTEGERS, DType, Types
from caffe_lite.core.weights import Weights
from caffe_lite.cpu.epilogue import output_arguments
from caffe_lite.cpu.loader import Kernel, kernel
from caffe_lite.cpu.packing import in_dtype
from caffe_lite.cpu.replay import Launch, add_launch
from caffe_lite.cpu.rounding import padded, rounded_weights, takes_bytes
from caffe_lite.cpu.target import target
from caffe_lite.cpu.tiles import HALF_WEIGHTS
from caffe_lite.cpu.transposing import transpose, transposer
from caffe_lite.support.memory import aligned_empty
from caffe_lite.support.shapes import ceil_div, round_up

_STREAMS = 8
# Skipping pays for weights that come from memory, in rows that are long enough to stream.
_SKIPPING_WEIGHTS, _SKIPPING_OUTPUTS = 1 << 23, 1024
SKIPPING_BLOCK = 256


def _rows(weights: Weights, dtype: DType, lanes: int) -> np.ndarray:
    return in_dtype(weights.array, dtype, lanes)


def _byte_rows(weights: np.ndarray, lanes: int) -> np.ndarray:
    rows = weights.reshape(len(weights), -1)
    return padded(rows, 4 * lanes) if rows.shape[1] % (4 * lanes) else rows


def _streaming_takes(backend: Backend, problem: Problem, _: None) -> list[Types]:
    return [HALF_WEIGHTS] * (problem.inputs * problem.taps % (2 * target().lanes) == 0) + takes_bytes(problem)


def _streaming_kernel(problem: Problem) -> Kernel:
    sizes = {"lanes": target().lanes, "outputs": _STREAMS, "maps": tuple(problem.maps)}
    if problem.types == INTEGERS:
        return kernel("byte_product", dot=target().byte_dot, **sizes)
    return kernel("inner_product", dtype=problem.types.weights, **sizes)


def _skipping_kernels(problem: Problem) -> tuple[Kernel, Kernel]:
    lanes, are_integers = target().lanes, problem.types == INTEGERS
    add_up = kernel("partial_sums", lanes=lanes, are_integers=are_integers, maps=tuple(problem.maps))
    if are_integers:
        return kernel("byte_skipping_product", lanes=lanes, dot=target().byte_dot), add_up
    return kernel("skipping_product", lanes=lanes, dtype=problem.types.weights), add_up


def foresee(backend: Backend, problem: Problem) -> None:
    if not problem.may_be_few_rows:
        return
    _streaming_kernel(problem)
    if _is_worth_skipping(problem):
        _skipping_kernels(problem)
        transposer(INT8 if problem.types == INTEGERS else FLOAT32)


def _stream(backend: Backend, convolution: Convolution, _: None) -> None:
    problem, x, lanes = convolution.problem, backend.contiguous(convolution.x), target().lanes
    if problem.types == INTEGERS:
        packed = rounded_weights(backend, convolution, _byte_rows, lanes)
        rows, rounding = packed.array, packed.rounding
    else:
        rows, rounding = backend.packed(convolution.weights, _rows, problem.types.weights, lanes), None
    arguments = {"x": x, "weights": rows, "samples": problem.batch, "inputs": x.count // problem.batch}
    arguments |= output_arguments(backend, convolution.destination, rounding)
    items, cost = ceil_div(problem.outputs, _STREAMS), 4 * x.value_bytes * _STREAMS * (x.count + 16)
    launch = Launch(_streaming_kernel(problem), items, cost, arguments, label="streamed product")
    add_launch(backend, launch, problem.flops)


def _is_worth_skipping(problem: Problem) -> bool:
    inputs = problem.inputs * problem.taps
    return min(inputs, problem.outputs) >= _SKIPPING_OUTPUTS and inputs * problem.outputs >= _SKIPPING_WEIGHTS


def can_skip(backend: Backend, problem: Problem) -> bool:
    is_one_row = problem.batch == 1 and problem.is_few_rows and not backend.has_one_way(problem)
    return is_one_row and _is_worth_skipping(problem)


def _skipping_takes(backend: Backend, problem: Problem, _: None) -> list[Types]:
    return [HALF_WEIGHTS, *takes_bytes(problem)]


def _transposed(weights: np.ndarray, width: int) -> np.ndarray:
    """A row of `width` outputs for each input, in floats or in bytes."""
    rows = weights.reshape(len(weights), -1)
    outputs, inputs = rows.shape
    columns = aligned_empty(inputs * width * rows.itemsize // 4).view(rows.dtype).reshape(inputs, width)
    columns[:, outputs:] = 0
    transpose(rows, columns[:, :outputs])
    return columns


def columns_of(weights: Weights, width: int) -> np.ndarray:
    """The transposed weights, which then stand in for the original."""
    columns = _transposed(weights.array, width)
    outputs, inputs = weights.shape[0], len(columns)
    weights.drop_original(lambda: transpose(columns[:, :outputs], aligned_empty(outputs * inputs).reshape(outputs, -1)))
    return columns


def _columns_in(weights: Weights, dtype: DType, width: int, lanes: int) -> np.ndarray:
    return columns_of(weights, width) if dtype == FLOAT32 else in_dtype(_transposed(weights.array, width), dtype, lanes)


def _skip_zeros(backend: Backend, convolution: Convolution, _: None) -> None:
    """Each block of inputs makes a row of partial sums."""
    problem, x, lanes = convolution.problem, backend.contiguous(convolution.x), target().lanes
    multiply, add_up = _skipping_kernels(problem)
    if problem.types == INTEGERS:
        width = round_up(problem.outputs, 4 * lanes)
        packed = rounded_weights(backend, convolution, _transposed, width)
        columns, rounding = packed.array, packed.rounding
    else:
        width = round_up(problem.outputs, 2 * lanes)
        columns, rounding = backend.packed(convolution.weights, _columns_in, problem.types.weights, width, lanes), None
    blocks = ceil_div(x.count, SKIPPING_BLOCK)
    sums = backend.empty((blocks, width, 1, 1))

    arguments = {"x": x, "inputs": x.count, "block": SKIPPING_BLOCK, "weights": columns, "width": width, "y": sums}
    cost, scratch = 8 * SKIPPING_BLOCK * width, 2 * SKIPPING_BLOCK + 2
    add_launch(backend, Launch(multiply, blocks, cost, arguments, scratch, "zero-skipping product"), problem.flops)

    arguments = output_arguments(backend, convolution.destination, rounding) | {
        "x": sums,
        "rows": blocks,
        "width": width,
    }
    add_launch(backend, Launch(add_up, ceil_div(problem.outputs, lanes), 8 * lanes * blocks, arguments))


STREAMED = Algorithm("streamed", has_few_rows, best_if_it_applies, _streaming_takes, _stream)
SKIPPING = Algorithm("skipping", can_skip, best_if_it_applies, _skipping_takes, _skip_zeros)
