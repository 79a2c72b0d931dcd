"""The rules for products, and for the nodes that slide a window over a map."""

import math

import numpy as np

from caffe_lite import ops
from caffe_lite.core.weights import Weights
from caffe_lite.errors import CaffeError
from caffe_lite.gradients.rules import Site, gradient, spread
from caffe_lite.ops import Value, Window, nodes
from caffe_lite.support.shapes import Shape


@gradient.register
def _product(work: nodes.Product, at: Site) -> np.ndarray:
    return at.forward.run(_product_back, at.dy, work.weights)


def _product_back(dy: Value, weights: Weights) -> Value:
    return ops.product(dy, Value(weights.shape, weights).rearranged(np.transpose))


@gradient.register
def _convolve(work: nodes.Convolve, at: Site) -> np.ndarray:
    return at.forward.run(_convolve_back, at.dy, work.weights, work.window, at.shape)


def _convolve_back(dy: Value, weights: Weights, window: Window, shape: Shape) -> Value:
    kernels, groups = Value(weights.shape, weights), shape[1] // weights.shape[1]
    if window.stride != (1, 1):
        return ops.deconvolve(dy, kernels, window, shape[2:], groups=groups)
    # A convolution spares a dilated kernel from being filled out with zeros.
    return ops.convolve(dy, kernels.rearranged(nodes.mirrored, groups), window.reversed(), shape[2:])


@gradient.register
def _deconvolve(work: nodes.Deconvolve, at: Site) -> np.ndarray:
    return at.forward.run(_deconvolve_back, at.dy, work.weights, work.window, at.shape)


def _deconvolve_back(dy: Value, weights: Weights, window: Window, shape: Shape) -> Value:
    return ops.convolve(dy, Value(weights.shape, weights), window, shape[2:])


@gradient.register
def _connect_locally(work: nodes.ConnectLocally, at: Site) -> np.ndarray:
    (n, outputs, height, width), kernel = at.dy.shape, work.window.kernel
    weights = at.x(1).reshape(height, width, *kernel, at.shape[1], outputs)
    dx = np.einsum("noyx,yxijco->ncyixj", at.dy, weights).reshape(n, -1, height * kernel[0], width * kernel[1])
    for side, size in enumerate((height, width)):
        dx = spread(dx, 2 + side, at.shape[2 + side], work.window.taps(side, size))
    return dx


@gradient.register
def _pool(work: nodes.Pool, at: Site) -> np.ndarray:
    dy, window, sizes = at.dy, work.window, at.shape[2:]
    if work.kind == "max":  # of equal values, the first wins
        winners = at.forward.run(ops.positions_of_maxima, at.x(), window, dy.shape[2:])
        return _added_in_planes(dy, winners, math.prod(sizes)).reshape(at.shape)
    for side, (size, (low, high)) in enumerate(zip(sizes, work.counted)):
        starts = window.starts(side, dy.shape[2 + side])[:, None]
        stops = starts + window.kernel[side]
        sources = np.maximum(starts, 0) + np.arange(min(window.kernel[side], size))
        counts = np.minimum(stops, high) - np.maximum(starts, low)
        dy = spread(dy, 2 + side, size, np.where(sources < stops, sources, -1), 1 / counts)
    return dy


def _added_in_planes(dy: np.ndarray, positions: np.ndarray, plane: int) -> np.ndarray:
    """Each diff at its position within its own plane of so many values. A position of -1 is nowhere."""
    if positions.min() < 0:
        dy, positions = np.where(positions < 0, np.float32(0), dy), np.maximum(positions, 0)
    starts = np.arange(math.prod(dy.shape[:2])).reshape(*dy.shape[:2], 1, 1) * plane
    places = np.add(positions, starts, dtype=int, casting="unsafe")
    sums = np.zeros(starts.size * plane, np.float32)
    np.add.at(sums, places.reshape(-1), dy.reshape(-1))
    return sums


@gradient.register
def _unpool(work: nodes.Unpool, at: Site) -> np.ndarray | None:
    if at.which:
        return None
    planes, plane = math.prod(at.shape[:2]), math.prod(at.dy.shape[2:])
    positions = at.x(1).reshape(planes, -1).astype(int)
    if not ((positions >= 0) & (positions < plane)).all():
        raise CaffeError(f"the mask points outside the size {at.dy.shape[2:]}")
    # Where overlapping windows chose one position, the last value written there is the one that counts.
    places = (np.arange(planes)[:, None] * plane + positions).reshape(-1)
    last = len(places) - 1 - np.unique(places[::-1], return_index=True)[1]
    dx = np.zeros(at.shape, np.float32)
    dx.flat[last] = at.dy.flat[places[last]]
    return dx


@gradient.register
def _normalise(work: nodes.NormaliseAcrossChannels, at: Site) -> np.ndarray:
    def sum_within_reach(values: np.ndarray) -> np.ndarray:
        total = values.copy()
        for shift in range(1, work.reach + 1):
            total[:, shift:] += values[:, :-shift]
            total[:, :-shift] += values[:, shift:]
        return total

    x = at.x()
    base = work.k + work.alpha * sum_within_reach(x * x)
    direct = at.dy * base**-work.beta
    return direct - 2 * work.alpha * work.beta * x * sum_within_reach(direct * x / base)
