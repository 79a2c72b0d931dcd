"""Sums, products and maxima of several blobs."""

import functools
import operator

from caffe_lite import ops
from caffe_lite.core.registry import register_layer
from caffe_lite.layer import MANY, Blobs
from caffe_lite.layers.base import OpsLayer


@register_layer("Eltwise")
class EltwiseLayer(OpsLayer):
    bottoms = (2, MANY)
    parameters = ("eltwise_param",)

    def LayerSetUp(self, bottom: Blobs, top: Blobs) -> None:
        self.param = param = self.layer_param.eltwise_param
        if param.coeff and len(param.coeff) != len(bottom):
            raise self.error(f"expected one coeff for each of {len(bottom)} bottoms, found {len(param.coeff)}")
        if param.coeff and param.operation == param.PROD:
            raise self.error("PROD takes no coeff")
        self.coefficients = list(param.coeff if param.operation == param.SUM else ()) or [1.0] * len(bottom)

    def Reshape(self, bottom: Blobs, top: Blobs) -> None:
        for blob in bottom:
            if blob.shape != bottom[0].shape:
                raise self.error(f"all bottoms must have one shape, found {bottom[0].shape} and {blob.shape}")
        super().Reshape(bottom, top)

    def Forward_cpu(self, bottom: Blobs, top: Blobs) -> None:
        param = self.param
        join = {param.SUM: operator.add, param.PROD: operator.mul, param.MAX: ops.at_least}[param.operation]
        terms = [x.value if factor == 1 else x.value * factor for x, factor in zip(bottom, self.coefficients)]
        top[0].value = functools.reduce(join, terms)
