"""Sums, products and maxima of several blobs."""

import functools
import operator
from collections.abc import Sequence

from caffe_lite.blob import Shape
from caffe_lite.core.recordable import Params, Tensors
from caffe_lite.core.registry import register_layer
from caffe_lite.layer import MANY, Blobs
from caffe_lite.layers.base import EpilogueLayer
from caffe_lite.ops import Epilogue, Ops, Tensor
from caffe_lite.ops import formula as f

_AT_ONCE = 4  # bottoms in one formula


@register_layer("Eltwise")
class EltwiseLayer(EpilogueLayer):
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

    def extend_epilogue(self, epilogue: Epilogue, shape: Shape, others: Tensors, weights: Params) -> Epilogue | None:
        plain_sum = self.param.operation == self.param.SUM and self.coefficients == [1, 1]
        return epilogue.then_add(others[0]) if plain_sum else None

    def _combine(self, factors: Sequence[float], *terms: f.Term) -> f.Term:
        join = {self.param.SUM: operator.add, self.param.PROD: operator.mul, self.param.MAX: f.at_least}
        return functools.reduce(join[self.param.operation], [x if c == 1 else c * x for c, x in zip(factors, terms)])

    def compute_unfused(self, ops: Ops, bottom: Tensors, weights: Params) -> Tensor:
        result, factor = bottom[0], self.coefficients[0]
        for first in range(1, len(bottom), _AT_ONCE - 1):
            more = slice(first, first + _AT_ONCE - 1)
            result = ops.map(
                functools.partial(self._combine, [factor, *self.coefficients[more]]), result, *bottom[more]
            )
            factor = 1
        return result
