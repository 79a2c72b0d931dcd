"""The locally connected layer."""

import math

import numpy as np

from caffe_lite import ops
from caffe_lite.blob import Blob
from caffe_lite.core.registry import register_layer
from caffe_lite.layer import Blobs
from caffe_lite.layers.base import OpsLayer
from caffe_lite.ops import Window
from caffe_lite.support.shapes import Shape, checked_count


@register_layer("LocalConnect")
class LocalConnectLayer(OpsLayer):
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

    def Forward_cpu(self, bottom: Blobs, top: Blobs) -> None:
        param, positions = self.param, math.prod(self.sizes)
        weights, *biases = self.blob_values()
        weights = weights.reshape((param.num_output, self.inputs, param.kernel_size**2, positions))
        bias = biases[0] if biases else ops.constant(np.zeros((param.num_output, positions)))
        window = Window((param.kernel_size,) * 2, (param.stride,) * 2, (param.pad,) * 2)
        top[0].value = ops.connect_locally(
            bottom[0].value, weights, bias.reshape((param.num_output, positions)), window, self.sizes
        )
