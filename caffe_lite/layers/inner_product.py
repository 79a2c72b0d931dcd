"""The fully connected layer."""

import math

import numpy as np

from caffe_lite.core.recordable import Params, Tensors, Tops
from caffe_lite.core.registry import register_layer
from caffe_lite.layer import Blobs
from caffe_lite.layers.base import KernelLayer, bias_epilogue
from caffe_lite.ops import Epilogue, Ops


@register_layer("InnerProduct")
class InnerProductLayer(KernelLayer):
    """y = x Wᵀ + b, where x is flattened from `axis` on."""

    parameters = ("inner_product_param",)

    def LayerSetUp(self, bottom: Blobs, top: Blobs) -> None:
        self.param = param = self.layer_param.inner_product_param
        self.inputs, self.outputs = math.prod(bottom[0].shape[self.axis_of(bottom[0], param.axis) :]), param.num_output
        self.require_positive(num_output=self.outputs, inputs=self.inputs)
        shape = (self.inputs, self.outputs) if param.transpose else (self.outputs, self.inputs)
        self.declare_parameters((shape, param.weight_filler), *[((self.outputs,), param.bias_filler)] * param.bias_term)

    def Reshape(self, bottom: Blobs, top: Blobs) -> None:
        axis, shape = self.axis_of(bottom[0], self.param.axis), bottom[0].shape
        if math.prod(shape[axis:]) != self.inputs:
            found = f"{math.prod(shape[axis:])} in the shape {shape}"
            raise self.error(f"expected {self.inputs} values a sample, as the weights have; found {found}")
        top[0].reshape(*shape[:axis], self.outputs)

    def open_epilogue(self, bottom: Tensors, weights: Params) -> Epilogue | None:
        return bias_epilogue(weights) if self.param.axis % len(bottom[0].shape) == 1 else None

    def compute(self, ops: Ops, bottom: Tensors, top: Tops, weights: Params) -> Tensors:
        rows = bottom[0].count // self.inputs
        matrix = weights[0].rearranged("transposed", np.transpose) if self.param.transpose else weights[0]
        out = ops.empty((rows, self.outputs))
        ops.inner_product(
            ops.reshape(bottom[0], (rows, self.inputs)), matrix, top[0].epilogue or bias_epilogue(weights), out
        )
        return [ops.reshape(out, top[0].shape)]
