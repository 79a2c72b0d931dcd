"""The locally connected layer."""

import math

import numpy as np

from caffe_lite.blob import Blob, Shape, checked_count
from caffe_lite.core.recordable import Params, Tensors, Tops
from caffe_lite.core.registry import register_layer
from caffe_lite.layer import Blobs
from caffe_lite.layers.base import KernelLayer
from caffe_lite.ops import Ops
from caffe_lite.ops.base import CHANNELS_LAST


@register_layer("LocalConnect")
class LocalConnectLayer(KernelLayer):
    """A convolution whose weights, (outputs, 1, taps, positions), and bias differ for each output position."""

    origin = "CaffeOnACL"
    parameters = ("local_param",)

    def LayerSetUp(self, bottom: Blobs, top: Blobs) -> None:
        self.param = param = self.layer_param.local_param
        self.require_axes(bottom[0], 4)
        self.inputs = bottom[0].channels
        self.require_positive(
            num_output=param.num_output, kernel_size=param.kernel_size, stride=param.stride, channels=self.inputs
        )
        self.sizes = self._sizes(bottom[0])
        taps, positions = self.inputs * param.kernel_size**2, math.prod(self.sizes)
        bias = (1, 1, param.num_output, positions), param.bias_filler
        self.declare_parameters(
            ((param.num_output, 1, taps, positions), param.weight_filler), *[bias] * param.bias_term
        )

    def _sizes(self, x: Blob) -> Shape:
        checked_count((max(*x.shape[2:]) + 2 * self.param.pad,))  # so that a device's 32-bit positions cannot wrap
        sizes = [(size + 2 * self.param.pad - self.param.kernel_size) // self.param.stride + 1 for size in x.shape[2:]]
        if min(*sizes, x.height, x.width) < 1:
            raise self.error(f"the kernel {self.param.kernel_size} leaves no output for the shape {x.shape}")
        return tuple(sizes)

    def Reshape(self, bottom: Blobs, top: Blobs) -> None:
        self.require_axes(bottom[0], 4)
        self.require_channels(bottom[0], self.inputs)
        if self._sizes(bottom[0]) != self.sizes:
            raise self.error(f"the weights are for outputs of size {self.sizes}, not {self._sizes(bottom[0])}")
        top[0].reshape(bottom[0].num, self.param.num_output, *self.sizes)

    def compute(self, ops: Ops, bottom: Tensors, top: Tops, weights: Params) -> Tensors:
        x, out, side = (ops.channels_last(bottom[0]), ops.empty(top[0].shape, CHANNELS_LAST), self.param.kernel_size)
        n, outputs, out_height, out_width = out.shape
        kernel = weights[0].rearranged(
            "by position", lambda w: w.reshape(outputs, self.inputs, side * side, -1).transpose(3, 2, 1, 0)
        )
        bias = weights[1].array[0, 0].T if len(weights) > 1 else np.zeros((out_height * out_width, outputs), np.float32)
        ops.launch(
            "local_connect", n * out_height * out_width, outputs * self.inputs * side * side,
            x=x, pitch=x.pitch, inputs=self.inputs, height=x.shape[2], width=x.shape[3],
            weights=ops.constant(kernel), bias=ops.constant(bias), side=side, stride=self.param.stride,
            pad=self.param.pad, y=out, outputs=outputs, out_height=out_height, out_width=out_width,
        )  # fmt: skip
        return [out]
