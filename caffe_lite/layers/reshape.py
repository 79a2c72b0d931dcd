"""The layers that give their bottom's values another name or shape."""

import math

from caffe_lite.core.registry import register_layer
from caffe_lite.layer import MANY, Blobs
from caffe_lite.layers.base import AliasLayer
from caffe_lite.support.shapes import Shape


@register_layer("Split")
class SplitLayer(AliasLayer):
    tops = (1, MANY)

    def Reshape(self, bottom: Blobs, top: Blobs) -> None:
        for blob in top:
            blob.ReshapeLike(bottom[0])

    def Forward_cpu(self, bottom: Blobs, top: Blobs) -> None:
        for blob in top:
            blob.value = bottom[0].value


@register_layer("Flatten")
class FlattenLayer(AliasLayer):
    parameters = ("flatten_param",)

    def Reshape(self, bottom: Blobs, top: Blobs) -> None:
        param, shape = self.layer_param.flatten_param, bottom[0].shape
        first, last = self.axis_of(bottom[0], param.axis), self.axis_of(bottom[0], param.end_axis)
        if last + 1 < first:
            raise self.error(f"end_axis {param.end_axis} comes before axis {param.axis}")
        top[0].reshape(*shape[:first], math.prod(shape[first : last + 1]), *shape[last + 1 :])

    def Forward_cpu(self, bottom: Blobs, top: Blobs) -> None:
        top[0].value = bottom[0].value.reshape(top[0].shape)


@register_layer("Reshape")
class ReshapeLayer(AliasLayer):
    """Replaces `num_axes` axes from `axis` on. A size of 0 copies the bottom's, and one of -1 takes what is left."""

    parameters = ("reshape_param",)

    def replaced_axes(self, shape: Shape) -> tuple[int, int]:
        param = self.layer_param.reshape_param
        first = param.axis if param.axis >= 0 else len(shape) + param.axis + 1
        end = len(shape) if param.num_axes == -1 else first + param.num_axes
        if not 0 <= first <= end <= len(shape):
            raise self.error(f"axis {param.axis} and num_axes {param.num_axes} do not fit the shape {shape}")
        return first, end

    def Reshape(self, bottom: Blobs, top: Blobs) -> None:
        shape, asked = bottom[0].shape, list(self.layer_param.reshape_param.shape.dim)
        first, end = self.replaced_axes(shape)
        if asked.count(-1) > 1 or min(asked, default=0) < -1 or 0 in asked[len(shape) - first :]:
            raise self.error(f"the sizes {asked} cannot be worked out for the shape {shape}")
        sizes = [*shape[:first], *(size or shape[first + i] for i, size in enumerate(asked)), *shape[end:]]
        if -1 in sizes:
            sizes[sizes.index(-1)] = bottom[0].count // max(-math.prod(sizes), 1)
        if math.prod(sizes) != bottom[0].count:
            raise self.error(f"the sizes {asked} do not hold the {bottom[0].count} values of the shape {shape}")
        top[0].reshape(*sizes)

    def Forward_cpu(self, bottom: Blobs, top: Blobs) -> None:
        top[0].value = bottom[0].value.reshape(top[0].shape)


@register_layer("Squeeze")
class SqueezeLayer(AliasLayer):
    """Drops the axes that are named, or else all that have the size 1."""

    origin = "Synopsys"
    parameters = ("squeeze_param",)

    def Reshape(self, bottom: Blobs, top: Blobs) -> None:
        shape = bottom[0].shape
        single = [axis for axis, size in enumerate(shape) if size == 1]
        dropped = [self.axis_of(bottom[0], axis) for axis in self.layer_param.squeeze_param.axis] or single
        if not set(dropped) <= set(single):
            raise self.error(f"the axes {dropped} of the shape {shape} do not all have the size 1")
        top[0].reshape([size for axis, size in enumerate(shape) if axis not in dropped])

    def Forward_cpu(self, bottom: Blobs, top: Blobs) -> None:
        top[0].value = bottom[0].value.reshape(top[0].shape)
