"""Sums over the last axes."""

import math

from caffe_lite.core.recordable import Params, Tensors, Tops
from caffe_lite.core.registry import register_layer
from caffe_lite.layer import Blobs
from caffe_lite.layers.base import KernelLayer
from caffe_lite.ops import Ops


@register_layer("Reduction")
class ReductionLayer(KernelLayer):
    """y = coeff * the sum of x, |x| or x², or the mean of x, over `axis` and all axes after it."""

    parameters = ("reduction_param",)

    def Reshape(self, bottom: Blobs, top: Blobs) -> None:
        top[0].reshape(*bottom[0].shape[: self.axis_of(bottom[0], self.layer_param.reduction_param.axis)])

    def compute(self, ops: Ops, bottom: Tensors, top: Tops, weights: Params) -> Tensors:
        (x,), param, kept = bottom, self.layer_param.reduction_param, len(top[0].shape)
        if param.operation == param.ASUM:
            x = ops.map(abs, x)
        elif param.operation == param.SUMSQ:
            x = ops.map(lambda x: x * x, x)
        terms = max(math.prod(x.shape[kept:]), 1) if param.operation == param.MEAN else 1
        return [ops.reshape(ops.reduce("sum", x, range(kept, len(x.shape)), param.coeff / terms), top[0].shape)]
