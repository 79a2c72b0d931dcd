"""Convolution and Deconvolution."""

import functools
import math
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from caffe_lite import ops
from caffe_lite.core.registry import register_layer
from caffe_lite.errors import CaffeWarning
from caffe_lite.layer import MANY, Blobs
from caffe_lite.layers.base import OpsLayer
from caffe_lite.layers.convolution_settings import Axis, spatial_axes
from caffe_lite.ops import Value, Window
from caffe_lite.support.shapes import Shape, checked_count

_UNIT_AXIS = Axis(1, 1, 1, 0, 0, False)


@register_layer("Convolution")
class ConvolutionLayer(OpsLayer):
    """Axes before `axis` are the batch and those after it are spatial. Several bottoms share the weights."""

    bottoms = tops = (1, MANY)
    parameters: tuple[str, ...] = ("convolution_param",)
    reads_param_once = True
    size_and_pad = staticmethod(Axis.convolved)

    def LayerSetUp(self, bottom: Blobs, top: Blobs) -> None:
        param = self.settings()
        if len(bottom) != len(top):
            raise self.error(f"expected a top for each of {len(bottom)} bottoms, found {len(top)}")
        self.axis, spatial = self.geometry(bottom)
        self.spatial = tuple(spatial)
        self.require_axes(bottom[0], self.axis + 1 + len(spatial))
        self.inputs, self.outputs = bottom[0].shape[self.axis], param.num_output
        self.groups = self.group_count()
        if self.outputs == 0 and param.HasField("num_output"):  # how templates leave the number of classes open
            warnings.warn(f'layer "{self.name}" has num_output 0, so its top is empty', CaffeWarning, stacklevel=1)
        else:
            self.require_positive(num_output=self.outputs)
        self.require_positive(group=self.groups, channels=self.inputs)
        if self.inputs % self.groups or self.outputs % self.groups:
            raise self.error(f"group {self.groups} must divide {self.inputs} channels and num_output {self.outputs}")
        kernel = (*self.weight_sides(), *(axis.kernel for axis in self.spatial)), param.weight_filler
        bias = [((self.outputs,), param.bias_filler)] if param.bias_term else []
        self.declare_parameters(kernel, *bias)

    def settings(self) -> Any:
        return self.layer_param.convolution_param

    def geometry(self, bottom: Blobs) -> tuple[int, list[Axis]]:
        """The axis of the channels, and the spatial axes after it."""
        param = self.settings()
        axis = self.axis_of(bottom[0], param.axis)
        return axis, spatial_axes(param, bottom[0].num_axes - axis - 1)

    def group_count(self) -> int:
        return self.settings().group

    def weight_sides(self) -> tuple[int, int]:
        return self.outputs, self.inputs // self.groups

    def Reshape(self, bottom: Blobs, top: Blobs) -> None:
        shape = bottom[0].shape
        self.require_axes(bottom[0], self.axis + 1 + len(self.spatial))
        if shape[self.axis] != self.inputs:
            raise self.error(f"expected {self.inputs} channels, as the weights have; found the shape {shape}")
        sizes = [size for size, _ in map(self.size_and_pad, self.spatial, shape[self.axis + 1 :])]
        if min((*sizes, *shape[self.axis :])) < 1:
            raise self.error(
                f"the kernel {tuple(a.extent for a in self.spatial)} leaves no output for the shape {shape}"
            )
        for x, y in zip(bottom, top):
            if x.shape != shape:
                raise self.error(f"all bottoms must have one shape, found {shape} and {x.shape}")
            y.reshape(*shape[: self.axis], self.outputs, *sizes)

    def Forward_cpu(self, bottom: Blobs, top: Blobs) -> None:
        for x, y in zip(bottom, top):
            y.value = self.slide(ops.convolve, x.value, y.shape, *self.blob_values())

    def slide(self, operation: Callable[..., Value], x: Value, shape: Shape, weights: Value, *bias: Value) -> Value:
        """Apply a 2-D operation. Along earlier spatial axes, taps join the channels and outputs the batch."""
        if (self.axis, len(self.spatial)) == (1, 2):
            return operation(x, weights, self._window(self.spatial, x), shape[2:], *bias)
        missing = max(2 - len(self.spatial), 0)
        axes = [_UNIT_AXIS] * missing + list(self.spatial)
        sizes, out_sizes = ((1,) * missing + s[self.axis + 1 :] for s in (x.shape, shape))
        batch = math.prod(shape[: self.axis])
        x = x.reshape((batch, self.inputs, *sizes))
        leading = len(axes) - 2
        for index in reversed(range(leading)):
            axis, size = axes[index], out_sizes[index]
            checked_count((size, axis.kernel))
            sources = self.sources(axis, size, self.size_and_pad(axis, sizes[index])[1])
            taken = ops.take(x, 2 + index, ops.constant(sources))
            x = taken.reshape((*x.shape[: 2 + index], size, axis.kernel, *x.shape[3 + index :]))
        outputs, taps = range(2, 2 + 2 * leading, 2), range(3, 2 + 2 * leading, 2)
        x = x.permute(0, *outputs, 1, *taps, 2 + 2 * leading, 3 + 2 * leading)
        planes = math.prod(out_sizes[:-2])
        x = x.reshape((batch * planes, self.inputs * math.prod(axis.kernel for axis in axes[:-2]), *sizes[-2:]))
        weights = weights.rearranged(self.planar_weights, axes[-2].kernel, axes[-1].kernel)
        y = operation(x, weights, self._window(axes[-2:], x), out_sizes[-2:], *bias)
        return y.reshape((batch, planes, *y.shape[1:])).permute(0, 2, 1, 3, 4).reshape(shape)

    def _window(self, axes: Sequence[Axis], x: Value) -> Window:
        h, w = axes
        pads = self.size_and_pad(h, x.shape[2])[1], self.size_and_pad(w, x.shape[3])[1]
        return Window((h.kernel, w.kernel), (h.stride, w.stride), pads, (h.dilation, w.dilation))

    def sources(self, axis: Axis, size: int, pad: int) -> np.ndarray:
        """The input that each output reads through each tap."""
        return np.arange(size)[:, None] * axis.stride + np.arange(axis.kernel) * axis.dilation - pad

    @staticmethod
    def planar_weights(w: np.ndarray, height: int, width: int) -> np.ndarray:
        return w.reshape(len(w), -1, height, width)


@register_layer("ConvolutionDepthwise", "DepthwiseConvolution")
class DepthwiseConvolutionLayer(ConvolutionLayer):
    origin = "MobileNet and ShuffleNet ports"

    def group_count(self) -> int:
        return super().group_count() if self.layer_param.convolution_param.HasField("group") else self.inputs


@register_layer("Deconvolution")
class DeconvolutionLayer(ConvolutionLayer, OpsLayer):
    """The transpose of a convolution: each input spreads over a window of outputs."""

    size_and_pad = staticmethod(Axis.deconvolved)

    def weight_sides(self) -> tuple[int, int]:
        return self.inputs, self.outputs // self.groups

    def Forward_cpu(self, bottom: Blobs, top: Blobs) -> None:
        deconvolve = functools.partial(ops.deconvolve, groups=self.groups)
        for x, y in zip(bottom, top):
            y.value = self.slide(deconvolve, x.value, y.shape, *self.blob_values())

    def sources(self, axis: Axis, size: int, pad: int) -> np.ndarray:
        source, between = np.divmod(
            np.arange(size)[:, None] + pad - np.arange(axis.kernel) * axis.dilation, axis.stride
        )
        return np.where(between, -1, source)

    @staticmethod
    def planar_weights(w: np.ndarray, height: int, width: int) -> np.ndarray:
        return w.reshape(*w.shape[:2], -1, height, width).swapaxes(1, 2).reshape(-1, w.shape[1], height, width)
