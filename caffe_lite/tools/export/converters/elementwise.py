"""Activations, and arithmetic between blobs."""

import functools
import math

import numpy as np

from caffe_lite.blob import StandIn
from caffe_lite.layers.activation import (
    AbsValLayer,
    BNLLLayer,
    ClipLayer,
    ELULayer,
    ExpLayer,
    LogLayer,
    PowerLayer,
    SigmoidLayer,
    SwishLayer,
    TanHLayer,
    ThresholdLayer,
)
from caffe_lite.layers.axpy import AxpyLayer
from caffe_lite.layers.base import OpsLayer
from caffe_lite.layers.dropout import DropoutLayer
from caffe_lite.layers.eltwise import EltwiseLayer
from caffe_lite.layers.flow_arithmetic import NegSquareLayer
from caffe_lite.layers.modern_activation import GeluLayer, HardSigmoidLayer, HardSwishLayer, IdentityLayer, MishLayer
from caffe_lite.layers.relu import PReLULayer, ReLULayer
from caffe_lite.layers.scale import BiasLayer, ScaleLayer
from caffe_lite.ops.nodes import Fill
from caffe_lite.ops.value import Map
from caffe_lite.proto.caffe_pb2 import EltwiseParameter
from caffe_lite.tools.export.converters.base import Site, converter
from caffe_lite.tools.export.converters.operations import record, written_formula
from caffe_lite.tools.export.graph import Operand, Value, fixed

_JOINS = {
    EltwiseParameter.SUM: "Add",
    EltwiseParameter.PROD: "Mul",
    EltwiseParameter.DIV: "Div",
    EltwiseParameter.MAX: "Max",
    EltwiseParameter.MIN: "Min",
}


def per_channel(values: np.ndarray | float, rank: int) -> np.ndarray:
    """Shaped to broadcast along axis 1."""
    array = np.asarray(values, np.float32)
    return array.reshape(-1, *[1] * (rank - 2)) if array.size > 1 else array.reshape(())


@converter.register
def _relu(layer: ReLULayer, site: Site) -> Value:
    slope, (low, high) = layer.settings().negative_slope, layer.bounds()
    if (low, high) == (-math.inf, math.inf):
        return site.x.op("LeakyRelu", alpha=slope) if slope else site.x.op("Relu")
    if not slope and max(low, 0) <= high:
        return site.x.op("Clip", max(low, 0.0), high)
    return site.x.op("LeakyRelu", alpha=slope).op("Clip", low, max(low, high))


@converter.register
def _prelu(layer: PReLULayer, site: Site) -> Value:
    (slopes,) = site.weights
    if not layer.slopes:
        return site.x.op("LeakyRelu", alpha=slopes.item())
    return site.x.op("PRelu", per_channel(slopes, site.x.rank))


@converter.register
def _clip(layer: ClipLayer, site: Site) -> Value:
    param = layer.layer_param.clip_param
    return site.x.op("Clip", param.min, max(param.min, param.max))


@converter.register
def _dropout(layer: DropoutLayer, site: Site) -> Value:
    return site.x if layer.scale_train else site.x.times(layer.kept)


@converter.register(AbsValLayer)
@converter.register(ExpLayer)
@converter.register(GeluLayer)
@converter.register(HardSigmoidLayer)
@converter.register(HardSwishLayer)
@converter.register(IdentityLayer)
@converter.register(LogLayer)
@converter.register(MishLayer)
@converter.register(NegSquareLayer)
@converter.register(PowerLayer)
@converter.register(TanHLayer)
@converter.register(ThresholdLayer)
def _formula(layer: OpsLayer, site: Site) -> Value:
    """Step by step, from the nodes that the layer's Forward_cpu records for one value."""
    bottom = StandIn((1,))
    works = [node.work for node in record(layer, site, [bottom], [StandIn((1,))])]
    if not works:
        return site.x
    if isinstance(works[-1], Fill):
        return site.graph.op("Expand", works[-1].value, site.x.op("Shape"))
    whole = Map(tuple(assignment for work in works if isinstance(work, Map) for assignment in work.assignments))
    site.graph.has_jumps |= isinstance(layer, ThresholdLayer)
    return written_formula(site.graph, whole, [bottom.value], [site.x])


@converter.register
def _sigmoid(layer: SigmoidLayer, site: Site) -> Value:
    return site.x.op("Sigmoid")


@converter.register
def _softplus(layer: BNLLLayer, site: Site) -> Value:
    return site.x.op("Softplus")


@converter.register
def _swish(layer: SwishLayer, site: Site) -> Value:
    return site.x * site.x.times(layer.layer_param.swish_param.beta).op("Sigmoid")


@converter.register
def _elu(layer: ELULayer, site: Site) -> Value:
    param = layer.layer_param.elu_param
    return site.x.op("Elu", alpha=param.alpha) if getattr(param, "lambda") == 1 else _formula(layer, site)


@converter.register
def _eltwise(layer: EltwiseLayer, site: Site) -> Value:
    shapes = layer.lined_up([blob.shape for blob in site.bottom_blobs])
    lined = [
        x if x.rank in (0, len(shape)) else x.known_as(fixed(x.dims)).reshape(*shape)
        for x, shape in zip(site.bottom, shapes)
    ]
    terms = [x.times(factor) for x, factor in zip(lined, layer.coefficients)]
    return functools.reduce(lambda x, y: x.op(_JOINS[layer.param.operation], y), terms)


def _lined_up(layer: ScaleLayer | BiasLayer, site: Site) -> list[Operand]:
    """The second bottom and the weights. Caffe lines them up at `axis`, and ONNX at the last axis."""

    def missing(rank: int) -> int:
        return rank and site.x.rank - layer.axis % site.x.rank - rank

    given = [x.unsqueeze(*range(x.rank, x.rank + missing(x.rank))) for x in site.bottom[1:]]
    return [*given, *(array.reshape(array.shape + (1,) * missing(array.ndim)) for array in site.weights)]


@converter.register
def _scale(layer: ScaleLayer, site: Site) -> Value:
    scale, *bias = _lined_up(layer, site)
    return site.x * scale + bias[0] if bias else site.x * scale


@converter.register
def _bias(layer: BiasLayer, site: Site) -> Value:
    return site.x + _lined_up(layer, site)[0]


@converter.register
def _axpy(layer: AxpyLayer, site: Site) -> Value:
    gate, x, residual = site.bottom
    return gate.reshape(*x.dims[:2], *[1] * (x.rank - 2)) * x + residual
