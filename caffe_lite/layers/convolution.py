"""Convolution and Deconvolution."""

import math
import warnings
from collections.abc import Sequence

import numpy as np

from caffe_lite.blob import Shape, checked_count
from caffe_lite.core.recordable import Params, Tensors, Tops
from caffe_lite.core.registry import register_layer
from caffe_lite.core.weights import Weights
from caffe_lite.errors import CaffeWarning
from caffe_lite.layer import MANY, Blobs
from caffe_lite.layers.base import KernelLayer, bias_epilogue
from caffe_lite.layers.convolution_settings import Axis, spatial_axes
from caffe_lite.ops import Epilogue, Ops, Tensor, Top, Window
from caffe_lite.ops.deconvolution import deconvolve

_UNIT_AXIS = Axis(1, 1, 1, 0, 0, False)


@register_layer("Convolution")
class ConvolutionLayer(KernelLayer):
    """Axes before `axis` are the batch and those after it are spatial. Several bottoms share the weights."""

    bottoms = tops = (1, MANY)
    parameters = ("convolution_param",)

    def LayerSetUp(self, bottom: Blobs, top: Blobs) -> None:
        param = self.layer_param.convolution_param
        if len(bottom) != len(top):
            raise self.error(f"expected a top for each of {len(bottom)} bottoms, found {len(top)}")
        self.axis = self.axis_of(bottom[0], param.axis)
        self.spatial = spatial_axes(param, bottom[0].num_axes - self.axis - 1)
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
        self.declare_parameters(kernel, *[((self.outputs,), param.bias_filler)] * param.bias_term)

    def group_count(self) -> int:
        return self.layer_param.convolution_param.group

    def weight_sides(self) -> tuple[int, int]:
        return self.outputs, self.inputs // self.groups

    def size_and_pad(self, axis: Axis, size: int) -> tuple[int, int]:
        return axis.convolved(size)

    def Reshape(self, bottom: Blobs, top: Blobs) -> None:
        self.require_axes(bottom[0], self.axis + 1 + len(self.spatial))
        shape = bottom[0].shape
        if shape[self.axis] != self.inputs:
            raise self.error(f"expected {self.inputs} channels, as the weights have; found the shape {shape}")
        sizes = [self.size_and_pad(axis, size)[0] for axis, size in zip(self.spatial, shape[self.axis + 1 :])]
        if min((*sizes, *shape[self.axis :])) < 1:
            raise self.error(
                f"the kernel {tuple(a.extent for a in self.spatial)} leaves no output for the shape {shape}"
            )
        for x, y in zip(bottom, top):
            if x.shape != shape:
                raise self.error(f"all bottoms must have one shape, found {shape} and {x.shape}")
            y.reshape(*shape[: self.axis], self.outputs, *sizes)

    def open_epilogue(self, bottom: Tensors, weights: Params) -> Epilogue | None:
        return bias_epilogue(weights) if (len(bottom), self.axis, len(self.spatial)) == (1, 1, 2) else None

    def compute(self, ops: Ops, bottom: Tensors, top: Tops, weights: Params) -> Tensors:
        if top[0].epilogue is not None:
            return [self.slide(ops, bottom[0], weights[0], self._window(self.spatial, bottom[0]), top[0])]
        return [self._any_rank(ops, x, y.shape, weights) for x, y in zip(bottom, top)]

    def _window(self, axes: Sequence[Axis], x: Tensor) -> Window:
        h, w = axes
        pads = self.size_and_pad(h, x.shape[2])[1], self.size_and_pad(w, x.shape[3])[1]
        return Window((h.kernel, w.kernel), (h.stride, w.stride), pads, (h.dilation, w.dilation))

    def slide(self, ops: Ops, x: Tensor, kernel: Weights, window: Window, top: Top) -> Tensor:
        out = ops.map_for(top)
        ops.convolve(x, kernel, window, top.epilogue or Epilogue(), out)
        return out

    def _any_rank(self, ops: Ops, x: Tensor, shape: Shape, weights: Params) -> Tensor:
        """As a 2-D layer: along the spatial axes before the last two, taps join the channels and outputs the batch."""
        missing = max(2 - len(self.spatial), 0)
        axes, batch = [_UNIT_AXIS] * missing + self.spatial, math.prod(shape[: self.axis])
        sizes, out_sizes = ((1,) * missing + s[self.axis + 1 :] for s in (x.shape, shape))
        x = ops.reshape(x, (batch, self.inputs, *sizes))
        leading, planes = len(axes) - 2, math.prod(out_sizes[:-2])
        for index in reversed(range(leading)):
            axis, size = axes[index], out_sizes[index]
            checked_count((size, axis.kernel))
            sources = self.sources(axis, size, self.size_and_pad(axis, sizes[index])[1])
            taken = ops.take(x, 2 + index, ops.constant(sources.reshape(-1)))
            x = ops.reshape(taken, (*x.shape[: 2 + index], size, axis.kernel, *x.shape[3 + index :]))
        outputs, taps = range(2, 2 + 2 * leading, 2), range(3, 2 + 2 * leading, 2)
        x = x.permute(0, *outputs, 1, *taps, 2 + 2 * leading, 3 + 2 * leading)
        x = ops.reshape(x, (batch * planes, self.inputs * math.prod(a.kernel for a in axes[:-2]), *sizes[-2:]))
        kernel = weights[0].rearranged("planar", lambda w: self.planar_weights(w, axes[-2].kernel, axes[-1].kernel))
        top = Top((batch * planes, self.outputs, *out_sizes[-2:]), bias_epilogue(weights))
        y = self.slide(ops, x, kernel, self._window(axes[-2:], x), top)
        return ops.reshape(ops.reshape(y, (batch, planes, *y.shape[1:])).permute(0, 2, 1, 3, 4), shape)

    def sources(self, axis: Axis, size: int, pad: int) -> np.ndarray:
        """The input that each output reads through each tap."""
        return np.arange(size)[:, None] * axis.stride + np.arange(axis.kernel) * axis.dilation - pad

    def planar_weights(self, w: np.ndarray, height: int, width: int) -> np.ndarray:
        return w.reshape(len(w), -1, height, width)


@register_layer("ConvolutionDepthwise", "DepthwiseConvolution")
class DepthwiseConvolutionLayer(ConvolutionLayer):
    origin = "MobileNet and ShuffleNet ports"

    def group_count(self) -> int:
        return super().group_count() if self.layer_param.convolution_param.HasField("group") else self.inputs


@register_layer("Deconvolution")
class DeconvolutionLayer(ConvolutionLayer):
    """The transpose of a convolution: each input spreads over a window of outputs."""

    def weight_sides(self) -> tuple[int, int]:
        return self.inputs, self.outputs // self.groups

    def size_and_pad(self, axis: Axis, size: int) -> tuple[int, int]:
        return axis.deconvolved(size)

    def slide(self, ops: Ops, x: Tensor, kernel: Weights, window: Window, top: Top) -> Tensor:
        return deconvolve(ops, x, kernel, self.groups, window, top)

    def sources(self, axis: Axis, size: int, pad: int) -> np.ndarray:
        source, between = np.divmod(
            np.arange(size)[:, None] + pad - np.arange(axis.kernel) * axis.dilation, axis.stride
        )
        return np.where(between, -1, source)

    def planar_weights(self, w: np.ndarray, height: int, width: int) -> np.ndarray:
        return w.reshape(*w.shape[:2], -1, height, width).swapaxes(1, 2).reshape(-1, w.shape[1], height, width)
