"""Activations, and arithmetic between blobs."""

import functools
import math
import operator

import numpy as np

from caffe_lite.layers.activation import (
    BNLLLayer,
    ClipLayer,
    ELULayer,
    FormulaLayer,
    SigmoidLayer,
    SwishLayer,
    ThresholdLayer,
)
from caffe_lite.layers.axpy import AxpyLayer
from caffe_lite.layers.base import EpilogueLayer
from caffe_lite.layers.dropout import DropoutLayer
from caffe_lite.layers.eltwise import EltwiseLayer
from caffe_lite.layers.relu import PReLULayer, ReLU6Layer, ReLULayer
from caffe_lite.layers.scale import BiasLayer, ScaleLayer
from caffe_lite.ops import Epilogue
from caffe_lite.ops import formula as f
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


def epilogue_of(layer: EpilogueLayer, site: Site) -> Epilogue | None:
    """The layer's own account of itself as a scale, a shift and an activation, if it has one."""
    return layer.extend_epilogue(Epilogue(), site.bottom_blobs[0].shape, [], layer.frozen_weights())


def apply(epilogue: Epilogue, x: Value, rank: int) -> Value:
    scale, shift, slope = epilogue.per_channel
    x = x if scale is None else x * per_channel(scale, rank)
    x = x if shift is None else x + per_channel(shift, rank)
    if isinstance(slope, np.ndarray):
        x = x.op("PRelu", per_channel(slope, rank))
    elif slope is not None:
        x = x.op("LeakyRelu", alpha=float(slope))
    if (epilogue.low, epilogue.high) == (0, math.inf):
        return x.op("Relu")
    return x if (epilogue.low, epilogue.high) == (-math.inf, math.inf) else x.op("Clip", epilogue.low, epilogue.high)


@converter.register(ReLULayer)
@converter.register(ReLU6Layer)
@converter.register(PReLULayer)
@converter.register(ClipLayer)
@converter.register(DropoutLayer)
def _always_an_epilogue(layer: EpilogueLayer, site: Site) -> Value:
    epilogue = epilogue_of(layer, site)
    assert epilogue is not None
    return apply(epilogue, site.x, site.x.rank)


@converter.register
def _formula(layer: FormulaLayer, site: Site) -> Value:
    """Step by step, from the formula that the kernels are compiled from."""
    steps, numbers = f.trace(layer.formula, 1)
    results: list[Operand] = []
    for operation, arguments in steps:
        if operation in ("tensor", "number"):
            results.append(site.x if operation == "tensor" else numbers[arguments[0]])
        else:
            results.append(site.graph.op(_OPERATORS[operation], *(results[index] for index in arguments)))
    site.graph.has_jumps |= isinstance(layer, ThresholdLayer)
    y = results[-1]
    return y if isinstance(y, Value) else site.graph.op("Expand", y, site.x.op("Shape"))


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
        return rank and site.x.rank - layer.param.axis % site.x.rank - rank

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
