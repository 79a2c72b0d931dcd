"""Activations, and arithmetic between blobs."""

import functools
import operator

import numpy as np

from caffe_lite import ops
from caffe_lite.blob import StandIn
from caffe_lite.core.options import Options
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
from caffe_lite.layers.relu import PReLULayer, ReLU6Layer, ReLULayer
from caffe_lite.layers.scale import BiasLayer, ScaleLayer
from caffe_lite.ops import formula as f
from caffe_lite.ops.nodes import Fill
from caffe_lite.ops.value import Map, Recorder
from caffe_lite.tools.export.converters.base import Site, converter
from caffe_lite.tools.export.graph import Operand, Value

_OPERATORS = {
    "add": "Add", "subtract": "Sub", "multiply": "Mul", "divide": "Div", "pow": "Pow", "negate": "Neg", "abs": "Abs",
    "less": "Less", "less_equal": "LessOrEqual", "where": "Where", "at_least": "Max", "at_most": "Min",
    "exp": "Exp", "log": "Log", "sqrt": "Sqrt", "tanh": "Tanh",
}  # fmt: skip


def per_channel(values: np.ndarray | float, rank: int) -> np.ndarray:
    """Shaped to broadcast along axis 1."""
    array = np.asarray(values, np.float32)
    return array.reshape(-1, *[1] * (rank - 2)) if array.size > 1 else array.reshape(())


def _rectified(x: Value, slope: float) -> Value:
    return x.op("LeakyRelu", alpha=slope) if slope else x.op("Relu")


@converter.register
def _relu(layer: ReLULayer, site: Site) -> Value:
    return _rectified(site.x, layer.layer_param.relu_param.negative_slope)


@converter.register
def _relu6(layer: ReLU6Layer, site: Site) -> Value:
    slope = layer.layer_param.relu6_param.negative_slope
    return _rectified(site.x, slope).op("Clip", -np.inf, 6.0) if slope else site.x.op("Clip", 0.0, 6.0)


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
@converter.register(LogLayer)
@converter.register(PowerLayer)
@converter.register(TanHLayer)
@converter.register(ThresholdLayer)
def _formula(layer: OpsLayer, site: Site) -> Value:
    """Step by step, from the nodes that the layer's Forward_cpu records for one value."""
    bottom, top = StandIn((1,)), StandIn((1,))
    bottom.value = ops.Value((1,))
    recorder = Recorder(Options(threads=1), None)
    recorder.run(layer.Forward_cpu, [bottom], [top])
    works = [node.work for node in recorder.nodes]
    if not works:
        return site.x
    if isinstance(works[-1], Fill):
        return site.graph.op("Expand", works[-1].value, site.x.op("Shape"))
    whole = Map(tuple(assignment for work in works if isinstance(work, Map) for assignment in work.assignments))
    steps, numbers = f.trace(whole.formula([bottom.value]), 1)
    results: list[Operand] = []
    for operation, arguments in steps:
        if operation in ("tensor", "number"):
            results.append(site.x if operation == "tensor" else numbers[arguments[0]])
        else:
            results.append(site.graph.op(_OPERATORS[operation], *(results[index] for index in arguments)))
    site.graph.has_jumps |= isinstance(layer, ThresholdLayer)
    assert isinstance(results[-1], Value)
    return results[-1]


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
    param, terms = layer.param, [x.times(factor) for x, factor in zip(site.bottom, layer.coefficients)]
    if param.operation == param.MAX:
        return site.graph.op("Max", *terms)
    return functools.reduce(operator.mul if param.operation == param.PROD else operator.add, terms)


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
