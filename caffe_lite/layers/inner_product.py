"""The fully connected layer."""

import math

import numpy as np

from caffe_lite import ops
from caffe_lite.core.registry import register_layer
from caffe_lite.layer import Blobs
from caffe_lite.layers.base import OpsLayer


@register_layer("InnerProduct")
class InnerProductLayer(OpsLayer):
    """y = x Wᵀ + b, where x is flattened from `axis` on."""

    parameters = ("inner_product_param",)

    def LayerSetUp(self, bottom: Blobs, top: Blobs) -> None:
        self.param = param = self.layer_param.inner_product_param
        self.inputs, self.outputs = math.prod(bottom[0].shape[self.axis_of(bottom[0], param.axis) :]), param.num_output
        self.require_positive(num_output=self.outputs, inputs=self.inputs)
        shape = (self.inputs, self.outputs) if param.transpose else (self.outputs, self.inputs)
        bias = [((self.outputs,), param.bias_filler)] if param.bias_term else []
        self.declare_parameters((shape, param.weight_filler), *bias)

    def Reshape(self, bottom: Blobs, top: Blobs) -> None:
        axis, shape = self.axis_of(bottom[0], self.param.axis), bottom[0].shape
        if math.prod(shape[axis:]) != self.inputs:
            found = f"{math.prod(shape[axis:])} in the shape {shape}"
            raise self.error(f"expected {self.inputs} values a sample, as the weights have; found {found}")
        top[0].reshape(*shape[:axis], self.outputs)

    def Forward_cpu(self, bottom: Blobs, top: Blobs) -> None:
        weights, *bias = self.blob_values()
        if self.param.transpose:
            weights = weights.rearranged(np.transpose)
        rows = bottom[0].value.reshape((bottom[0].count // self.inputs, self.inputs))
        top[0].value = ops.product(rows, weights, *bias).reshape(top[0].shape)
