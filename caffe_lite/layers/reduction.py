"""Sums over the last axes."""

import math

from caffe_lite import ops
from caffe_lite.core.registry import register_layer
from caffe_lite.layer import Blobs
from caffe_lite.layers.base import OpsLayer


@register_layer("Reduction")
class ReductionLayer(OpsLayer):
    """y = coeff * the sum of x, |x| or x², or the mean of x, over `axis` and all axes after it."""

    parameters = ("reduction_param",)

    def Reshape(self, bottom: Blobs, top: Blobs) -> None:
        top[0].reshape(*bottom[0].shape[: self.axis_of(bottom[0], self.layer_param.reduction_param.axis)])

    def Forward_cpu(self, bottom: Blobs, top: Blobs) -> None:
        x, param = bottom[0].value, self.layer_param.reduction_param
        if param.operation == param.ASUM:
            x = abs(x)
        elif param.operation == param.SUMSQ:
            x = x * x
        kept = top[0].num_axes
        terms = max(math.prod(x.shape[kept:]), 1) if param.operation == param.MEAN else 1
        top[0].value = ops.total(x, range(kept, len(x.shape)), param.coeff / terms).reshape(top[0].shape)
