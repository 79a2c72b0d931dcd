"""Pooling and resizing."""

import math
from functools import partial

import numpy as np

from caffe_lite import ops
from caffe_lite.blob import Blob
from caffe_lite.gradients.kernels import run_kernels
from caffe_lite.gradients.rules import gradient_of
from caffe_lite.gradients.step import Gradients, Step
from caffe_lite.layers.interp import InterpLayer
from caffe_lite.layers.pooling import PoolingLayer
from caffe_lite.layers.resize_nearest import ResizeNearestLayer
from caffe_lite.layers.spp import SPPLayer
from caffe_lite.layers.upsample import UpsampleLayer


def spread(dy: np.ndarray, axis: int, size: int, sources: np.ndarray, shares: np.ndarray | float = 1) -> np.ndarray:
    """The gradient of y[o] = sum over t of shares[o, t] * x[sources[o, t]], along an axis of x of this size.

    Sources outside the axis are padding.
    """
    if not dy.size:
        return np.zeros((*dy.shape[:axis], size, *dy.shape[axis + 1 :]), np.float32)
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


def _scatter_in_planes(dy: np.ndarray, positions: np.ndarray, plane: int) -> np.ndarray:
    """Add each diff at its position within its own plane of so many values. A position of -1 is nowhere."""
    starts = np.arange(math.prod(dy.shape[:2])).reshape(*dy.shape[:2], 1, 1) * (plane + 1) + 1
    sums = np.bincount((starts + positions.astype(int)).reshape(-1), dy.reshape(-1), starts.size * (plane + 1))
    return sums.reshape(-1, plane + 1)[:, 1:]


@gradient_of(PoolingLayer)
def pooling(layer: PoolingLayer, step: Step) -> Gradients:
    param, dy, sizes = layer.param, step.dy, step.shape[2:]
    if param.pool == param.MAX:  # of equal values, the first wins
        positions = partial(ops.positions_of_maxima, window=layer.window(*sizes), size=dy.shape[2:])
        winners = run_kernels(layer, step, positions, step.x(), dy.shape)
        return [_scatter_in_planes(dy, winners, math.prod(sizes))]
    if param.pool == param.STOCHASTIC:
        raise layer.error("the gradient of STOCHASTIC pooling is not implemented")
    window = layer.window(*sizes)
    for side, size in enumerate(sizes):
        starts = np.arange(dy.shape[2 + side]) * window.stride[side] - window.pad[side]
        low, high = (-layer.before[side], size + layer.after[side]) if layer.counts_padding else (0, size)
        counts = np.minimum(starts + window.kernel[side], high) - np.maximum(starts, low)
        sources = np.maximum(starts, 0)[:, None] + np.arange(min(window.kernel[side], size))
        inside = sources < (starts + window.kernel[side])[:, None]
        dy = spread(dy, 2 + side, size, np.where(inside, sources, -1), 1 / counts[:, None])
    return [dy]


@gradient_of(SPPLayer)
def pyramid_pooling(layer: SPPLayer, step: Step) -> Gradients:
    x, start, total = Blob(step.shape), 0, step.zeros()[0]
    x.data[...] = step.x()
    for level, pooled in layer.levels(step.shape):
        size = math.prod(pooled.shape[1:])
        pooled.diff[...] = step.dy.reshape(x.num, -1)[:, start : start + size].reshape(pooled.shape)
        level.Backward_cpu([pooled], [True], [x])
        start, total = start + size, total + x.diff
    return [total]


@gradient_of(ResizeNearestLayer)
def resize_nearest(layer: ResizeNearestLayer, step: Step) -> Gradients:
    dy = step.dy
    for axis in 2, 3:
        dy = spread(dy, axis, step.shape[axis], layer.sources(axis, step.shape[axis], dy.shape[axis]))
    return [dy]


@gradient_of(InterpLayer)
def interp(layer: InterpLayer, step: Step) -> Gradients:
    dy = step.dy
    for axis, size in enumerate(layer.cropped(step.shape), 2):
        beyond, first = np.modf(np.linspace(0, size - 1, dy.shape[axis]))
        sources = first.astype(int)[:, None] + (0, 1) - layer.param.pad_beg
        dy = spread(dy, axis, step.shape[axis], sources, np.stack([1 - beyond, beyond], 1))
    return [dy, *step.zeros()[1:]]


@gradient_of(UpsampleLayer)
def upsample(layer: UpsampleLayer, step: Step) -> Gradients:
    (n, channels, height, width), (rows, columns) = step.shape, layer.scales
    if len(step.bottom) == 1:
        return [step.dy.reshape(n, channels, height, rows, width, columns).sum((3, 5))]
    plane = math.prod(step.top[0].shape[2:])
    positions = step.x(1).reshape(n, channels, height * width).astype(int)
    if not ((positions >= 0) & (positions < plane)).all():
        raise layer.error(f"the mask points outside the size {step.top[0].shape[2:]}")
    # Where overlapping windows chose one position, the last value written there is the one that counts.
    places = (np.arange(n * channels).reshape(n, channels, 1) * plane + positions).reshape(-1)
    last = len(places) - 1 - np.unique(places[::-1], return_index=True)[1]
    gradients = step.zeros()
    gradients[0].flat[last] = step.dy.flat[places[last]]
    return gradients
