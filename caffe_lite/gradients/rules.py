"""What the rule for a kind of node is given, and what several of those rules share."""

import functools
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple, Protocol

import numpy as np

from caffe_lite.ops import Value
from caffe_lite.ops.value import Node
from caffe_lite.support.shapes import with_size


class Forward(Protocol):
    """The forward pass, as a rule may ask about it."""

    is_in_place: bool  # then a result is at hand, where an input would have to be made again

    def array_of(self, value: Value) -> np.ndarray: ...

    def run(self, operation: Callable[..., Value], x: np.ndarray, *settings: Hashable) -> np.ndarray:
        """`operation(x, *settings)` on the CPU's kernels. Its plan is kept."""


class Site(NamedTuple):
    """A node, with the diff of its result and the one of its inputs whose diff is wanted."""

    node: Node
    dy: np.ndarray
    which: int
    forward: Forward

    @property
    def shape(self) -> tuple[int, ...]:
        return self.node.inputs[self.which].shape

    def x(self, index: int = 0) -> np.ndarray:
        return self.forward.array_of(self.node.inputs[index])

    def y(self) -> np.ndarray:
        return self.forward.array_of(self.node.out)


class Part(NamedTuple):
    """A diff that is 0 outside `where`."""

    where: Any
    values: np.ndarray


@functools.singledispatch
def gradient(work: object, at: Site) -> np.ndarray | Part | None:
    """The input's diff, in its shape; None if the result does not follow it smoothly, as for an index or a mask."""
    return None


def summed_to(shape: tuple[int, ...], diff: np.ndarray) -> np.ndarray:
    """For a value of this shape that was broadcast."""
    if diff.shape == shape:
        return diff
    lined_up = (1,) * (diff.ndim - len(shape)) + shape
    axes = tuple(axis for axis, size in enumerate(lined_up) if size == 1)
    return diff.sum(axes, np.float64).astype(np.float32).reshape(shape)


def spread(dy: np.ndarray, axis: int, size: int, sources: np.ndarray, shares: np.ndarray | float = 1) -> np.ndarray:
    """The gradient of y[o] = sum over t of shares[o, t] * x[sources[o, t]], along an axis of x of this size.

    Sources outside the axis are padding.
    """
    sources = sources.reshape(dy.shape[axis], -1)
    outputs, taps = np.nonzero((sources >= 0) & (sources < size))
    targets = sources[outputs, taps].astype(int)
    factors = np.broadcast_to(shares, sources.shape)[outputs, taps].astype(np.float32)
    order = np.argsort(targets, kind="stable")
    turns = np.empty_like(order)  # each input's first reader has the turn 0, its second 1, and so on
    turns[order] = np.arange(len(order)) - np.searchsorted(targets[order], targets[order])
    dx = np.zeros(with_size(dy.shape, axis, size), np.float32)
    into, source = np.moveaxis(dx, axis, -1), np.moveaxis(dy, axis, -1)
    for turn in range(turns.max(initial=-1) + 1):
        chosen = turns == turn
        into[..., targets[chosen]] += source[..., outputs[chosen]] * factors[chosen]
    return dx
