"""Sums, products and maxima of several blobs."""

import functools
import operator

from caffe_lite import ops
from caffe_lite.core.registry import register_layer
from caffe_lite.layer import MANY, Blobs
from caffe_lite.layers.base import OpsLayer
from caffe_lite.proto.caffe_pb2 import EltwiseParameter
from caffe_lite.support.shapes import Shape

_JOINS = {
    EltwiseParameter.SUM: operator.add,
    EltwiseParameter.PROD: operator.mul,
    EltwiseParameter.DIV: operator.truediv,
    EltwiseParameter.MAX: ops.at_least,
    EltwiseParameter.MIN: ops.at_most,
}


@register_layer("Eltwise")
class EltwiseLayer(OpsLayer):
    """FlowNet scales one bottom by its `coeff`. In Synopsys's fork a bottom may be one value, or start at `axis`."""

    bottoms = (1, MANY)
    parameters = ("eltwise_param",)
    not_in_place: tuple[int, ...] = EltwiseParameter.SUM, EltwiseParameter.MAX

    def LayerSetUp(self, bottom: Blobs, top: Blobs) -> None:
        self.param = param = self.layer_param.eltwise_param
        if not param.coeff:
            self._check_arity("bottom", (2, MANY), len(bottom))
        if param.coeff and len(param.coeff) != len(bottom):
            raise self.error(f"expected one coeff for each of {len(bottom)} bottoms, found {len(param.coeff)}")
        if param.coeff and param.operation == param.PROD:
            raise self.error("PROD takes no coeff")
        if top[0] is bottom[0] and param.operation in self.not_in_place:
            raise self.error(
                "it cannot work in place: BVLC Caffe clears the top first, and so ignores the first bottom, where "
                "others use it. Give the top a name of its own, and leave that bottom out if the net was trained so"
            )
        self.coefficients = list(param.coeff if param.operation == param.SUM else ()) or [1.0] * len(bottom)

    def lined_up(self, shapes: list[Shape]) -> list[Shape]:
        """The bottoms' shapes, with the axes along which they broadcast."""
        whole = shapes[0]
        axis = self.param.axis if self.param.axis >= 0 else self.param.axis + len(whole)
        lined = []
        for shape in shapes:
            if shape == whole or not shape:
                lined.append(shape or (1,) * len(whole))
            elif self.param.HasField("axis") and axis >= 0 and whole[axis : axis + len(shape)] == shape:
                lined.append((1,) * axis + shape + (1,) * (len(whole) - axis - len(shape)))
            else:
                raise self.error(f"all bottoms must have one shape, found {whole} and {shape}")
        return lined

    def Reshape(self, bottom: Blobs, top: Blobs) -> None:
        self.lined_up([blob.shape for blob in bottom])
        super().Reshape(bottom, top)

    def Forward_cpu(self, bottom: Blobs, top: Blobs) -> None:
        param = self.param
        values = [blob.value.reshape(shape) for blob, shape in zip(bottom, self.lined_up([b.shape for b in bottom]))]
        terms = [x if factor == 1 else x * factor for x, factor in zip(values, self.coefficients)]
        if param.operation == param.MAX and len(terms) > 1:  # of the first two, Caffe takes the second beside a NaN
            terms[:2] = [ops.where(terms[0] > terms[1], terms[0], terms[1])]
        top[0].value = functools.reduce(_JOINS[param.operation], terms)
