"""FlowNet's ways to resize a map."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from caffe_lite import ops
from caffe_lite.core.registry import register_layer
from caffe_lite.layer import MANY, Blobs
from caffe_lite.layers.base import OpsLayer
from caffe_lite.layers.resize_nearest import scaled_size
from caffe_lite.ops import Value
from caffe_lite.ops.sampling import Taps, nearest_taps
from caffe_lite.support.shapes import Shape, ceil_div, checked_count

Filter = Callable[[np.ndarray], np.ndarray]  # from a distance to a weight


def _triangle(distance: np.ndarray) -> np.ndarray:
    return np.maximum(1 - distance, 0)


def _cubic(d: np.ndarray) -> np.ndarray:
    return np.where(d <= 1, d * d * (1.5 * d - 2.5) + 1, np.where(d < 2, d * (d * (2.5 - 0.5 * d) - 4) + 2, 0))


def _rounded(positions: np.ndarray) -> np.ndarray:
    """Halves go away from zero."""
    return np.copysign(np.floor(abs(positions) + 0.5), positions)


def _filtered(positions: np.ndarray, size: int, weight_at: Filter, width: float, radius: int) -> Taps:
    """The weights of the inputs within `radius` of each position, scaled to a sum of 1."""
    checked_count((len(positions), 2 * radius + 1))
    sources = _rounded(positions)[:, None] + np.arange(-radius, radius + 1)
    weights = weight_at(abs(positions[:, None] - sources) / width) * ((sources >= 0) & (sources < size))
    totals = weights.sum(axis=1, keepdims=True)
    return Taps(sources, weights / np.where(totals == 0, 1, totals))


class ResizingLayer(OpsLayer):
    """Resamples rows and columns in turn, to the size of a second bottom if there is one."""

    bottoms = (1, 2)

    def size_for(self, shape: Shape) -> Sequence[int]:
        """The top's height and width, without a second bottom."""
        raise NotImplementedError

    def taps(self, axis: int, shape: Shape, top_shape: Shape) -> Taps:
        raise NotImplementedError

    def Reshape(self, bottom: Blobs, top: Blobs) -> None:
        for blob in bottom:
            self.require_axes(blob, 4)
        size = bottom[1].shape[2:] if len(bottom) > 1 else self.size_for(bottom[0].shape)
        if min(*size, *bottom[0].shape[2:]) < 1:
            raise self.error(f"cannot resize the shape {bottom[0].shape} to {tuple(size)}")
        top[0].reshape(*bottom[0].shape[:2], *size)

    def resized(self, x: Value, top_shape: Shape) -> Value:
        shape = x.shape
        for axis in 2, 3:
            x = ops.resample(x, axis, self.taps(axis, shape, top_shape))
        return x

    def Forward_cpu(self, bottom: Blobs, top: Blobs) -> None:
        top[0].value = self.resized(bottom[0].value, top[0].shape)


@register_layer("Resample")
class ResampleLayer(ResizingLayer):
    """Samples about pixel centres. With `antialias`, the filter widens as the map shrinks."""

    origin = "FlowNet, OpenCV"
    parameters = ("resample_param",)

    def LayerSetUp(self, bottom: Blobs, top: Blobs) -> None:
        self.param = self.layer_param.resample_param
        self.require_positive(factor=self.param.factor)
        if self.param.type == self.param.AREA:
            raise self.error("the type must be NEAREST, LINEAR or CUBIC")

    def size_for(self, shape: Shape) -> Sequence[int]:
        if self.param.HasField("height") or self.param.HasField("width"):
            return self.param.height, self.param.width
        return [scaled_size(size, self.param.factor) for size in shape[2:]]

    def taps(self, axis: int, shape: Shape, top_shape: Shape) -> Taps:
        param = self.param
        steps = [np.float32(size) / np.float32(out) for size, out in zip(shape[2:], top_shape[2:])]
        step, other_step = steps if axis == 2 else steps[::-1]
        # FlowNet takes half a step of the other axis, and its models were trained so.
        positions = np.arange(top_shape[axis], dtype=np.float32) * step + other_step / 2 - np.float32(0.5)
        if param.type == param.NEAREST:
            return nearest_taps(_rounded(positions), shape[axis])
        width = float(step) if param.antialias and max(steps) > 1 else 1.0
        weight_at, support = (_cubic, 4) if param.type == param.CUBIC else (_triangle, 2)
        radius = 2 if step < 1 else math.ceil(support * width)
        return _filtered(positions.astype(float), shape[axis], weight_at, width, radius)


@register_layer("Downsample")
class DownsampleLayer(ResizingLayer, OpsLayer):
    """A triangular filter with the corners aligned. It skips NaNs, unless they have more than a third of the weight."""

    origin = "FlowNet"
    parameters = ("downsample_param",)

    def size_for(self, shape: Shape) -> Sequence[int]:
        return self.layer_param.downsample_param.top_height, self.layer_param.downsample_param.top_width

    def taps(self, axis: int, shape: Shape, top_shape: Shape) -> Taps:
        size, out = shape[axis], top_shape[axis]
        if min(size, out) < 2:
            raise self.error(f"the corners cannot be aligned between the shapes {shape} and {top_shape}")
        step = (size - 1) / (out - 1)
        return _filtered(np.arange(out) * step, size, _triangle, step, math.ceil(step))

    def Forward_cpu(self, bottom: Blobs, top: Blobs) -> None:
        x, shape = bottom[0].value, top[0].shape
        if x.shape != shape:
            is_known = abs(x) <= math.inf
            known_weight = self.resized(ops.where(is_known, 1, 0), shape)
            x = ops.where(known_weight < 2 / 3, math.nan, self.resized(ops.where(is_known, x, 0), shape) / known_weight)
        top[0].value = x


@register_layer("Accum")
class AccumLayer(OpsLayer):
    """Joins its bottoms' channels, each resized bilinearly to the largest size, or to a larger one that is asked for.

    With `have_reference`, the last bottom only gives the size.
    """

    bottoms = (1, MANY)
    origin = "FlowNet, OpenCV"
    parameters = ("accum_param",)

    def parts(self, bottom: Blobs) -> Blobs:
        return bottom[:-1] if self.layer_param.accum_param.have_reference else bottom

    def _size(self, bottom: Blobs) -> Sequence[int]:
        param = self.layer_param.accum_param
        if param.have_reference:
            return bottom[-1].shape[2:]
        largest = [max(blob.shape[axis] for blob in bottom) for axis in (2, 3)]
        asked = [param.top_height, param.top_width]
        if param.size_divisible_by:
            asked = [ceil_div(size, param.size_divisible_by) * param.size_divisible_by for size in largest]
        return asked if asked[0] > largest[0] and asked[1] > largest[1] else largest

    def Reshape(self, bottom: Blobs, top: Blobs) -> None:
        for blob in bottom:
            self.require_axes(blob, 4)
            self.require_positive(height=blob.height, width=blob.width)
        parts = self.parts(bottom)
        if len({blob.num for blob in parts}) != 1:
            raise self.error(f"expected maps of one batch size to join, found {[blob.shape for blob in parts]}")
        top[0].reshape(parts[0].num, sum(blob.channels for blob in parts), *self._size(bottom))

    def Forward_cpu(self, bottom: Blobs, top: Blobs) -> None:
        size = top[0].shape[2:]
        maps = [blob.value for blob in self.parts(bottom)]
        top[0].value = ops.concatenate([x if x.shape[2:] == size else ops.interpolate(x, size) for x in maps], 1)
