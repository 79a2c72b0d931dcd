"""Elementwise operations."""

import math

import numpy as np

from caffe_lite.ops import Value
from caffe_lite.ops.value import Map
from caffe_lite.tools.export.converters.base import Site, convert
from caffe_lite.tools.export.graph import Operand, Wire

_OPERATORS = {
    "add": "Add", "subtract": "Sub", "multiply": "Mul", "divide": "Div", "pow": "Pow", "negate": "Neg", "abs": "Abs",
    "at_least": "Max", "at_most": "Min", "exp": "Exp", "log": "Log", "sqrt": "Sqrt", "tanh": "Tanh",
    "sigmoid": "Sigmoid",
}  # fmt: skip
_COMPARISONS = {"if_less": "Less", "if_less_equal": "LessOrEqual"}


@convert.register
def _map(work: Map, at: Site) -> Wire:
    operation = str(at.same(lambda node: node.work.assignments[0].operation))
    wires = dict(zip(at.node.inputs, at.inputs))
    operands: list[Operand] = [
        wires[each[0]] if isinstance(each[0], Value) else at.sizes.number(each)
        for each in zip(*at.each(lambda node: node.work.assignments[0].arguments))
    ]
    if operation in _COMPARISONS:
        at.graph.has_jumps |= not any(isinstance(operand, Wire) for operand in operands[2:])
        return at.graph.op(_COMPARISONS[operation], *operands[:2]).op("Where", *operands[2:])
    x, other = at.graph.constant(operands[0]), operands[-1]
    if operation == "leaky":
        return _leaky(x, other, at)
    if operation in ("at_least", "at_most") and isinstance(other, float) and not math.isnan(other):
        return _at_least(x, other) if operation == "at_least" else _at_most(x, other)
    return at.graph.op(_OPERATORS[operation], *operands)


def _leaky(x: Wire, slope: Operand, at: Site) -> Wire:
    if isinstance(slope, float):
        return x.op("LeakyRelu", alpha=slope)
    if at.node.inputs[0].shape != at.node.out.shape:  # PRelu broadcasts only its slope
        return x.op("Less", 0.0).op("Where", x * slope, x)
    values = at.graph.constants.get(at.graph.constant(slope).name, np.empty(0))
    return x.op("LeakyRelu", alpha=values.item()) if values.size == 1 else x.op("PRelu", slope)


def _at_least(x: Wire, low: float) -> Wire:
    bounded = x.op("Clip", low, math.inf) if low else x.op("Relu")
    x.graph.lower_bounds[bounded.name] = x, low
    return bounded


def _at_most(x: Wire, high: float) -> Wire:
    """Runtimes look for both bounds in one Clip."""
    unbounded, low = x.graph.lower_bounds.get(x.name, (x, -math.inf))
    return unbounded.op("Clip", min(low, high), high)
