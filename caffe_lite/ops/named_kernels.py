"""Operations that each do the work of one of Caffe's layers, on a kernel of their own."""

import math
from collections.abc import Sequence

import numpy as np

from caffe_lite.errors import CaffeError
from caffe_lite.ops import nodes
from caffe_lite.ops.functions import require_map
from caffe_lite.ops.value import Value, record
from caffe_lite.ops.window import Window
from caffe_lite.support.shapes import with_size


def normalise_across_channels(x: Value, reach: int, k: float, alpha: float, beta: float) -> Value:
    """x / (k + alpha * the sum of x² over the channels within `reach`) ** beta"""
    require_map(x)
    reach = min(max(reach, 0), x.shape[1] - 1)
    return record(nodes.NormaliseAcrossChannels(reach, k, alpha, beta), (x,), Value(x.shape))


def top_k(x: Value, axis: int, k: int) -> Value:
    """The k largest along an axis. A new first axis holds their indices, then their values. The last wins a tie."""
    axis = x.axis(axis)
    if not 0 < k <= x.shape[axis]:
        raise CaffeError(f"cannot take the {k} largest along axis {axis} of the shape {x.shape}")
    return record(nodes.TopK(axis, k), (x,), Value((2, *with_size(x.shape, axis, k))))


def interpolate(x: Value, size: Sequence[int]) -> Value:
    """Bilinear resizing, with the corners aligned."""
    require_map(x)
    return record(nodes.Interpolate(), (x,), Value((*x.shape[:2], *size)))


def connect_locally(x: Value, weights: Value, bias: Value, window: Window, size: Sequence[int]) -> Value:
    """A square convolution whose weights (outputs, inputs, taps, positions) and bias (outputs, positions) vary."""
    require_map(x, window)
    outputs, positions = bias.shape
    expected = outputs, x.shape[1], window.kernel[0] ** 2, math.prod(size)
    if weights.shape != expected or positions != expected[-1] or any(rows != columns for rows, columns in window):
        raise CaffeError(f"expected a square window and weights of shape {expected}, found {window}, {weights.shape}")
    by_position = weights.rearranged(np.transpose), bias.rearranged(np.transpose)
    return record(nodes.ConnectLocally(window), (x, *by_position), Value((x.shape[0], outputs, *size)))


def positions_of_maxima(x: Value, window: Window, size: Sequence[int]) -> Value:
    """Where in its plane each result of a maximum pooling lies. Of equal values, the first wins."""
    require_map(x, window)
    return record(nodes.PositionsOfMaxima(window), (x,), Value((*x.shape[:2], *size)))


def unpool(x: Value, positions: Value, size: Sequence[int]) -> Value:
    """Each value at its position in a plane of this size, among zeros. A position outside it fails the pass."""
    require_map(x)
    return record(nodes.Unpool(), (x, positions.reshape(x.shape)), Value((*x.shape[:2], *size)))


def pool_regions(
    x: Value, regions: Value, scale: float, bins: Sequence[int], position_sensitive: bool = False
) -> Value:
    """ROIPooling, or PSROIPooling. Each region is a row of image, x1, y1, x2, y2."""
    require_map(x)
    channels, spare = divmod(x.shape[1], math.prod(bins) if position_sensitive else 1)
    if spare or regions.shape[1:] != (5,):
        raise CaffeError(f"regions of shape {regions.shape} and {tuple(bins)} bins do not fit the shape {x.shape}")
    return record(
        nodes.PoolRegions(scale, position_sensitive), (x, regions), Value((regions.shape[0], channels, *bins))
    )
