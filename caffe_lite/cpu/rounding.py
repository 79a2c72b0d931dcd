"""Weights as signed bytes. They take over their inputs' scales, so each output has one factor for its sum."""

import math
from collections.abc import Callable, Hashable
from typing import NamedTuple

import numpy as np

from caffe_lite.backend.algorithms import Convolution, Problem
from caffe_lite.backend.base import Backend
from caffe_lite.core.dtypes import INTEGERS, Types
from caffe_lite.core.encoding import LARGEST_BYTE, Encoding
from caffe_lite.core.weights import Weights
from caffe_lite.cpu.loader import Kernel, kernel
from caffe_lite.cpu.replay import Launch, run_now
from caffe_lite.cpu.target import target
from caffe_lite.support.memory import aligned_bytes
from caffe_lite.support.shapes import Shape

LARGEST_SUM = 2**31 - 1
_MOST_TOTAL = LARGEST_SUM // LARGEST_BYTE
_MOST_PRODUCTS = 1 << 21  # in one sum; the weights of more would be little better than signs
_MOST_WINOGRAD_TOTAL = LARGEST_SUM // (128 * 64)  # its inputs are centred, and it loses six bits of each sum
_MOST_WINOGRAD_INPUTS = 1024  # the weights of more would be coarse

Arrange = Callable[..., np.ndarray]  # from bytes in the weights' own shape to the order that a kernel reads


class Rounding(NamedTuple):
    """For each output. Its value is (start + the sum of the products) * factor + lost."""

    factors: np.ndarray
    starts: np.ndarray  # int32, which cancel the inputs' zero points
    lost: np.ndarray  # what rounding the weights takes from the output's mean


class RoundedWeights:
    __slots__ = ("__weakref__", "array", "nbytes", "rounding")

    def __init__(self, array: np.ndarray, rounding: Rounding) -> None:
        self.array = array
        self.nbytes = array.nbytes
        self.rounding = rounding


def takes_bytes(problem: Problem) -> list[Types]:
    """For an algorithm's `takes`."""
    return [INTEGERS] if problem.inputs * problem.taps <= _MOST_PRODUCTS else []


def rounded_weights(
    backend: Backend, convolution: Convolution, arrange: Arrange, *arguments: Hashable, centres: bool = False
) -> RoundedWeights:
    """A kernel that `centres` takes 128 off each input."""
    dot = target().byte_dot
    most_weight = 64 if dot == "pairs" else 127  # which adds two products in 16 bits
    centre = 128 if centres or dot == "sdot" else 0
    return backend.packed(convolution.weights, _round, convolution.encoding, most_weight, centre, arrange, *arguments)


def _rounder() -> Kernel:
    return kernel("round_weights", lanes=target().lanes)


def suits_winograd(shape: Shape) -> bool:
    """Whether weights of this shape leave it room in its sums. So they do under any algorithm, for the same answer."""
    return shape[2:] == (3, 3) and shape[1] <= _MOST_WINOGRAD_INPUTS


def _most_total(shape: Shape) -> float:
    """Of the magnitudes of one output's weights, so that no inputs can take its sum out of range."""
    most = _MOST_WINOGRAD_TOTAL if suits_winograd(shape) else _MOST_TOTAL
    return 0.99 * most - math.prod(shape[1:]) / 2  # room for the rounding of that total, and of each weight


def _round(
    weights: Weights, encoding: Encoding, most_weight: int, centre: int, arrange: Arrange, *arguments: Hashable
) -> RoundedWeights:
    array = weights.array
    outputs, inputs, count = len(array), array.shape[1], array[0].size
    groups = encoding.channels // inputs
    scales, zeros, means = encoding.rows
    by_channel = np.array([scales, zeros - centre, means / scales], np.float32)
    by_weight = by_channel.reshape(3, groups, inputs).swapaxes(0, 1).repeat(count // inputs, axis=2)
    rounded = aligned_bytes(array.shape)
    results = np.empty((outputs, 3), np.float32)
    launched = {
        "original": array, "rounded": rounded, "count": count, "group_outputs": outputs // groups,
        "most_weight": most_weight, "most_total": _most_total(array.shape),
        "inputs": np.ascontiguousarray(by_weight), "outputs": results,
    }  # fmt: skip
    run_now(Launch(_rounder(), outputs, 16 * count, launched))
    factors, starts, lost = results.T
    return RoundedWeights(arrange(rounded, *arguments), Rounding(factors, starts.view(np.int32), lost))


def padded(rows: np.ndarray, multiple: int) -> np.ndarray:
    """With zeros at the end of the last axis, in dense memory that is aligned."""
    count = rows.shape[-1]
    result = aligned_bytes((*rows.shape[:-1], count + -count % multiple))
    result[..., :count] = rows
    result[..., count:] = 0
    return result
