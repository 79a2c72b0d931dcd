"""Vector versions of the operations that formulas use."""

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

from caffe_lite.cpu.kernels.support.vector import Vector, choose

Steps = tuple[tuple[str, tuple[int, ...]], ...]  # as in ops/formula.py

_ROUNDER = 1.5 * 2**23  # adding it leaves the nearest integer in the low bits
_LN2_HIGH = 0.693359375  # short enough for n * _LN2_HIGH to be exact


def _polynomial(x: Vector, coefficients: list[float]) -> Vector:
    y = Vector.full(x.lanes, coefficients[-1])
    for coefficient in coefficients[-2::-1]:
        y = y.multiply_add(x, coefficient)
    return y


def exp(x: Vector) -> Vector:
    """2^n * e^r with |r| <= ln 2 / 2. The power goes on in two halves, so that it overflows when exp does."""
    x = x.at_least(-104).at_most(89)
    rounded = x.multiply_add(1 / math.log(2), _ROUNDER)
    n = rounded - _ROUNDER
    r = n.multiply_add(_LN2_HIGH - math.log(2), n.multiply_add(-_LN2_HIGH, x))
    exponent = rounded.as_bits() - Vector.full(x.lanes, _ROUNDER).as_bits()
    half = exponent >> 1
    first, second = (((part + 127) << 23).as_floats() for part in (half, exponent - half))
    return _polynomial(r, [1 / math.factorial(k) for k in range(8)]) * first * second


def tanh(x: Vector) -> Vector:
    series = x * _polynomial(x * x, [1, -1 / 3, 2 / 15, -17 / 315, 62 / 2835])
    return choose(x.apply("fabs") < 0.25, series, 1 - 2 / (exp(x + x) + 1))


_OPERATIONS: dict[str, Callable[..., Any]] = {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "divide": operator.truediv,
    "negate": operator.neg,
    "less": operator.lt,
    "less_equal": operator.le,
    "where": choose,
    "at_least": Vector.at_least,
    "at_most": Vector.at_most,
    "abs": lambda x: x.apply("fabs"),
    "sqrt": lambda x: x.apply("sqrt"),
    "log": lambda x: x.apply("log"),
    "pow": lambda x, y: x.apply("pow", y),
    "exp": exp,
    "tanh": tanh,
}


def number_count(steps: Steps) -> int:
    return sum(operation == "number" for operation, _ in steps)


def evaluate(steps: Steps, tensors: Sequence[Vector], numbers: Sequence[Vector]) -> Vector:
    """A traced formula."""
    values: list[Any] = []
    for operation, arguments in steps:
        if operation == "tensor":
            values.append(tensors[arguments[0]])
        elif operation == "number":
            values.append(numbers[arguments[0]])
        else:
            values.append(_OPERATIONS[operation](*(values[i] for i in arguments)))
    return values[-1]
