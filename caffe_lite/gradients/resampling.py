"""Pooling and resizing."""

import math

import numpy as np

from caffe_lite.gradients.kernels import run_kernels
from caffe_lite.gradients.rules import gradient_of
from caffe_lite.gradients.step import Gradients, Step
from caffe_lite.layers.pooling import PoolingLayer
from caffe_lite.layers.resize_nearest import ResizeNearestLayer


def spread(dy: np.ndarray, axis: int, size: int, sources: np.ndarray, shares: np.ndarray | float = 1) -> np.ndarray:
    """The gradient of y[o] = sum over t of shares[o, t] * x[sources[o, t]], along an axis of x of this size.

    Sources outside the axis are padding.
    """
    sources = sources.reshape(dy.shape[axis], -1)
    outputs, taps = np.nonzero((sources >= 0) & (sources < size))
    order = np.argsort(sources[outputs, taps], kind="stable")
    outputs, taps = outputs[order], taps[order]
    targets = sources[outputs, taps]
    # The same table turned round: for each input, the outputs that read it.
    slots = np.arange(len(targets)) - np.searchsorted(targets, targets)
    readers = np.zeros((slots.max(initial=0) + 1, size), int)
    factors = np.zeros(readers.shape, np.float32)
    readers[slots, targets], factors[slots, targets] = outputs, np.broadcast_to(shares, sources.shape)[outputs, taps]
    gathered = dy.take(readers, axis)
    gathered *= factors.reshape(*factors.shape, *(1,) * (dy.ndim - axis - 1))
    return gathered.sum(axis)


def scatter(dy: np.ndarray, sources: np.ndarray, count: int) -> np.ndarray:
    """The gradient of y = x.flat[sources], for an x of `count` values. A source of -1 is padding."""
    return np.bincount(sources.reshape(-1) + 1, dy.reshape(-1), count + 1)[1:]


def scatter_in_planes(dy: np.ndarray, positions: np.ndarray, plane: int) -> np.ndarray:
    """The same, where each source is a position within its own plane of so many values."""
    starts = np.arange(math.prod(dy.shape[:2])).reshape(*dy.shape[:2], 1, 1) * plane
    return scatter(dy, np.where(positions < 0, -1, starts + positions.astype(int)), starts.size * plane)


@gradient_of(PoolingLayer)
def pooling(layer: PoolingLayer, step: Step) -> Gradients:
    param, dy, sizes = layer.param, step.dy, step.shape[2:]
    if param.pool == param.MAX:  # of equal values, the first wins
        winners = run_kernels(step, lambda ops, x: layer._mask(ops, x, dy.shape), step.x(), dy.shape)
        return [scatter_in_planes(dy, winners, math.prod(sizes))]
    if param.pool == param.STOCHASTIC:
        raise layer.error("the gradient of STOCHASTIC pooling is not implemented")
    window = layer.window(*sizes)
    for side, size in enumerate(sizes):
        starts = np.arange(dy.shape[2 + side]) * window.stride[side] - window.pad[side]
        low, high = (-layer.before[side], size + layer.after[side]) if param.avg_include_pad else (0, size)
        counts = np.minimum(starts + window.kernel[side], high) - np.maximum(starts, low)
        sources = np.maximum(starts, 0)[:, None] + np.arange(min(window.kernel[side], size))
        inside = sources < (starts + window.kernel[side])[:, None]
        dy = spread(dy, 2 + side, size, np.where(inside, sources, -1), 1 / counts[:, None])
    return [dy]


@gradient_of(ResizeNearestLayer)
def resize_nearest(layer: ResizeNearestLayer, step: Step) -> Gradients:
    dy = step.dy
    for axis in 2, 3:
        dy = spread(dy, axis, step.shape[axis], layer.sources(axis, step.shape[axis], dy.shape[axis]))
    return [dy]
