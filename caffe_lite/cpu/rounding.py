"""Weights as signed bytes. They take over their inputs' scales, so each output has one factor for its sum."""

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

LARGEST_SUM = 2**31 - 1
MOST_PRODUCTS = LARGEST_SUM // LARGEST_BYTE  # in one sum, even if no weight is beyond 1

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
    return [INTEGERS] if problem.inputs * problem.taps <= MOST_PRODUCTS else []


def rounded_weights(
    backend: Backend, convolution: Convolution, arrange: Arrange, *arguments: Hashable
) -> RoundedWeights:
    return backend.packed(convolution.weights, _round, convolution.encoding, target().byte_dot, arrange, *arguments)


def rounder() -> Kernel:
    return kernel("round_weights", lanes=target().lanes)


def largest_weight(products: int, dot: str) -> int:
    """No sum may saturate or wrap, whatever the inputs. `pairs` adds two products in 16 bits."""
    return min(64 if dot == "pairs" else 127, MOST_PRODUCTS // products)


def _round(weights: Weights, encoding: Encoding, dot: str, arrange: Arrange, *arguments: Hashable) -> RoundedWeights:
    array = weights.array
    outputs, inputs, count = len(array), array.shape[1], array[0].size
    groups = encoding.channels // inputs
    scales, zeros, means = encoding.rows
    by_channel = np.array([scales, zeros - (128 if dot == "sdot" else 0), means / scales], np.float32)
    by_weight = by_channel.reshape(3, groups, inputs).swapaxes(0, 1).repeat(count // inputs, axis=2)
    rounded = aligned_bytes(array.shape)
    results = np.empty((outputs, 3), np.float32)
    launched = {
        "original": array, "rounded": rounded, "count": count, "group_outputs": outputs // groups,
        "limit": largest_weight(count, dot), "inputs": np.ascontiguousarray(by_weight), "outputs": results,
    }  # fmt: skip
    run_now(Launch(rounder(), outputs, 16 * count, launched))
    factors, starts, lost = results.T
    return RoundedWeights(arrange(rounded, *arguments), Rounding(factors, starts.view(np.int32), lost))


def padded(rows: np.ndarray, multiple: int) -> np.ndarray:
    """With zeros at the end of the last axis, in dense memory that is aligned."""
    count = rows.shape[-1]
    result = aligned_bytes((*rows.shape[:-1], count + -count % multiple))
    result[..., :count] = rows
    result[..., count:] = 0
    return result
