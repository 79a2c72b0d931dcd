"""Convolution and pooling of video, as C3D and its ports spell them."""

import math
from typing import Any

from caffe_lite import ops
from caffe_lite.core.registry import register_layer
from caffe_lite.errors import CaffeError
from caffe_lite.layer import Blobs
from caffe_lite.layers.base import OpsLayer
from caffe_lite.layers.convolution import ConvolutionLayer
from caffe_lite.layers.convolution_settings import Axis
from caffe_lite.ops import Value, Window
from caffe_lite.support.shapes import ceil_div


def _one(param: Any, field: str, default: int) -> int:
    """C3D 1.0 has a number where BVLC's message has a list."""
    given = getattr(param, field, default)
    sizes = [given] if isinstance(given, int) else list(given) or [default]
    if len(sizes) > 1:
        raise CaffeError(f"expected one {field}, found {len(sizes)}")
    return sizes[0]


def _checked(kernel: list[int], stride: list[int], pad: list[int]) -> list[Axis]:
    if not len(kernel) == len(stride) == len(pad) or min([*kernel, *stride], default=0) < 1 or min(pad) < 0:
        raise CaffeError(f"expected a kernel, a stride and a padding for each axis; found {kernel}, {stride}, {pad}")
    return [Axis(side, step, 1, border, border, False) for side, step, border in zip(kernel, stride, pad)]


def _c3d_axes(param: Any) -> list[Axis]:
    """Time has fields of its own."""
    return _checked(
        [param.kernel_depth, *[_one(param, "kernel_size", 0)] * 2],
        [param.temporal_stride, *[_one(param, "stride", 1)] * 2],
        [_one(param, "temporal_pad", 0), *[_one(param, "pad", 0)] * 2],
    )


def _listed_axes(param: Any) -> list[Axis]:
    kernel = list(param.kernel_shape.dim)
    return _checked(
        kernel, list(param.stride_shape.dim) or [1] * len(kernel), list(param.pad_shape.dim) or [0] * len(kernel)
    )


@register_layer("Convolution3D")
class Convolution3DLayer(ConvolutionLayer):
    """C3D 1.0 keeps its settings in `convolution_param`, and 1.1 in `convolution3d_param`."""

    origin = "C3D"
    parameters = ("convolution3d_param", "convolution_param")

    def settings(self) -> Any:
        param = self.layer_param
        return param.convolution3d_param if param.HasField("convolution3d_param") else param.convolution_param

    def geometry(self, bottom: Blobs) -> tuple[int, list[Axis]]:
        return 1, _c3d_axes(self.settings())

    def group_count(self) -> int:
        if self.settings().group != 1:
            raise CaffeError("C3D accepts group and ignores it, and its ports obey it: use NdConvolution, or no group")
        return 1


@register_layer("NdConvolution")
class NdConvolutionLayer(ConvolutionLayer):
    origin = "video-caffe"

    def geometry(self, bottom: Blobs) -> tuple[int, list[Axis]]:
        return 1, _listed_axes(self.settings())


class VolumePoolingLayer(OpsLayer):
    """Pools each frame, and then across the frames. Sizes round up, and an average counts the padding."""

    axes: list[Axis]
    is_max: bool

    def set_method(self, param: Any) -> None:
        if param.pool not in (param.MAX, param.AVE):
            raise self.error("the method must be MAX or AVE")
        self.is_max = param.pool == param.MAX
        if any(axis.before >= axis.kernel for axis in self.axes):
            raise self.error("the padding must be smaller than the kernel")

    def size_along(self, axis: Axis, size: int) -> int:
        return ceil_div(size + 2 * axis.before - axis.kernel, axis.stride) + 1

    def axes_for(self, shape: tuple[int, ...]) -> list[Axis]:
        return self.axes

    def Reshape(self, bottom: Blobs, top: Blobs) -> None:
        shape = bottom[0].shape
        axes = self.axes_for(shape)
        self.require_axes(bottom[0], 2 + len(axes))
        sizes = list(map(self.size_along, axes, shape[2:]))
        if len(axes) not in (2, 3) or min(*sizes, *shape[2:]) < 1:
            raise self.error(f"the kernel {tuple(axis.kernel for axis in axes)} cannot pool the shape {shape}")
        top[0].reshape(*shape[:2], *sizes)

    def _pooled(self, x: Value, rows: Axis, columns: Axis, size: tuple[int, ...]) -> Value:
        window = Window((rows.kernel, columns.kernel), (rows.stride, columns.stride), (rows.before, columns.before))
        counted = [(-axis.before, side + axis.after) for axis, side in zip((rows, columns), x.shape[2:])]
        return ops.pool("max" if self.is_max else "average", x, window, size, counted)

    def Forward_cpu(self, bottom: Blobs, top: Blobs) -> None:
        x, shape = bottom[0].value, top[0].shape
        *time, rows, columns = self.axes_for(x.shape)
        if not time:
            top[0].value = self._pooled(x, rows, columns, shape[2:])
            return
        n, channels, frames, height, width = x.shape
        x = x.permute(0, 2, 1, 3, 4).reshape((n * frames, channels, height, width))
        pixels = math.prod(shape[3:])
        x = self._pooled(x, rows, columns, shape[3:]).reshape((n, frames, channels, pixels)).permute(0, 2, 1, 3)
        top[0].value = self._pooled(x, time[0], Axis(1, 1, 1, 0, 0, False), (shape[2], pixels)).reshape(shape)


@register_layer("Pooling3D")
class Pooling3DLayer(VolumePoolingLayer):
    """C3D 1.0 keeps its settings in `pooling_param`, and 1.1 in `pooling3d_param`."""

    origin = "C3D"
    parameters = ("pooling3d_param", "pooling_param")

    def LayerSetUp(self, bottom: Blobs, top: Blobs) -> None:
        layer = self.layer_param
        param = layer.pooling3d_param if layer.HasField("pooling3d_param") else layer.pooling_param
        self.axes = _c3d_axes(param)
        self.set_method(param)


@register_layer("NdPooling")
class NdPoolingLayer(VolumePoolingLayer):
    """As in BVLC's Pooling, no window starts in the padding at the end."""

    origin = "video-caffe"
    parameters = ("pooling_param",)

    def LayerSetUp(self, bottom: Blobs, top: Blobs) -> None:
        param = self.layer_param.pooling_param
        self.is_global = param.global_pooling
        self.axes = [] if self.is_global else _listed_axes(param)
        self.set_method(param)

    def axes_for(self, shape: tuple[int, ...]) -> list[Axis]:
        return [Axis(size, 1, 1, 0, 0, False) for size in shape[2:]] if self.is_global else self.axes

    def size_along(self, axis: Axis, size: int) -> int:
        out = super().size_along(axis, size)
        return out - 1 if axis.before and (out - 1) * axis.stride >= size + axis.before else out
