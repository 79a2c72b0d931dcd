"""Elementwise arithmetic, written as Python: on a layer's values, and on the terms that kernels are compiled from.

Numbers in a formula become arguments of its kernel, so one kernel serves all their values.
"""

from collections.abc import Callable
from typing import Any, Generic, NoReturn, TypeVar

import numpy as np

from caffe_lite.errors import CaffeError

Operand = Any  # one of its own kind, a number, or for a Value also an array
Same = TypeVar("Same", bound="Arithmetic")

# One step is an operation and its arguments, which are positions of earlier steps.
# The leaves are ("tensor", i) and ("number", i), and the last step is the result.
Steps = tuple[tuple[str, tuple[int, ...]], ...]

# What each operation means, for operands that are known beforehand.
ON_ARRAYS: dict[str, Callable[..., Any]] = {
    "add": np.add,
    "subtract": np.subtract,
    "multiply": np.multiply,
    "divide": np.divide,
    "pow": np.power,
    "negate": np.negative,
    "abs": np.abs,
    "exp": np.exp,
    "log": np.log,
    "sqrt": np.sqrt,
    "tanh": np.tanh,
    "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "at_least": lambda x, low: np.where(x < low, low, x),
    "at_most": lambda x, high: np.where(x > high, high, x),
    "leaky": lambda x, slope: np.where(x < 0, x * slope, x),
    "if_less": lambda left, right, then, otherwise: np.where(left < right, then, otherwise),
    "if_less_equal": lambda left, right, then, otherwise: np.where(left <= right, then, otherwise),
}


class Arithmetic:
    """Python's operators, as calls of `combine`."""

    __slots__ = ()
    __array_ufunc__ = None  # so that `array * x` is left to x

    @classmethod
    def combine(cls: type[Same], operation: str, *operands: Operand) -> Same:
        raise NotImplementedError

    def __add__(self: Same, other: Operand) -> Same:
        return self.combine("add", self, other)

    def __sub__(self: Same, other: Operand) -> Same:
        return self.combine("subtract", self, other)

    def __rsub__(self: Same, other: Operand) -> Same:
        return self.combine("subtract", other, self)

    def __mul__(self: Same, other: Operand) -> Same:
        return self.combine("multiply", self, other)

    def __truediv__(self: Same, other: Operand) -> Same:
        return self.combine("divide", self, other)

    def __rtruediv__(self: Same, other: Operand) -> Same:
        return self.combine("divide", other, self)

    def __pow__(self: Same, other: Operand) -> Same:
        return self.combine("pow", self, other)

    def __rpow__(self: Same, other: Operand) -> Same:
        return self.combine("pow", other, self)

    def __neg__(self: Same) -> Same:
        return self.combine("negate", self)

    def __abs__(self: Same) -> Same:
        return self.combine("abs", self)

    def __lt__(self: Same, other: Operand) -> "Comparison[Same]":
        return Comparison(type(self), "if_less", self, other)

    def __gt__(self: Same, other: Operand) -> "Comparison[Same]":
        return Comparison(type(self), "if_less", other, self)

    def __le__(self: Same, other: Operand) -> "Comparison[Same]":
        return Comparison(type(self), "if_less_equal", self, other)

    def __ge__(self: Same, other: Operand) -> "Comparison[Same]":
        return Comparison(type(self), "if_less_equal", other, self)

    def __bool__(self) -> NoReturn:
        _refuse_truth()

    __radd__ = __add__
    __rmul__ = __mul__


class Comparison(Generic[Same]):
    """Its only use is as the first argument of `where`."""

    def __init__(self, kind: type[Same], operation: str, left: Operand, right: Operand) -> None:
        self.kind = kind
        self.operation = operation
        self.left = left
        self.right = right

    def __bool__(self) -> NoReturn:
        _refuse_truth()


def _refuse_truth() -> NoReturn:
    raise CaffeError("values are not known while a layer is recorded, so `if` cannot look at them; use ops.where")


def where(comparison: Comparison[Same], then: Operand, otherwise: Operand) -> Same:
    """A choice for each value, by a comparison such as `x > y`."""
    return comparison.kind.combine(comparison.operation, comparison.left, comparison.right, then, otherwise)


def at_least(x: Same, low: Operand) -> Same:
    """x, or `low` where x is below it. As in Caffe, a NaN stays a NaN."""
    return x.combine("at_least", x, low)


def at_most(x: Same, high: Operand) -> Same:
    """x, or `high` where x is above it. A NaN stays a NaN."""
    return x.combine("at_most", x, high)


def leaky(x: Same, slope: Operand) -> Same:
    """x above 0, and `slope * x` below."""
    return x.combine("leaky", x, slope)


def exp(x: Same) -> Same:
    """e to the power of each value."""
    return x.combine("exp", x)


def log(x: Same) -> Same:
    """The natural logarithm of each value."""
    return x.combine("log", x)


def sqrt(x: Same) -> Same:
    """The square root of each value."""
    return x.combine("sqrt", x)


def tanh(x: Same) -> Same:
    """The hyperbolic tangent of each value."""
    return x.combine("tanh", x)


def sigmoid(x: Same) -> Same:
    """1 / (1 + exp(-x))"""
    return x.combine("sigmoid", x)


def power(x: Same, exponent: float) -> Same:
    """`x ** exponent`, without the slow general routine where the exponent allows."""
    if exponent in (-0.5, -0.75, -1, -2):
        return 1 / power(x, -exponent)
    if exponent in (0.5, 0.75):
        root = sqrt(x)
        return root if exponent == 0.5 else root * sqrt(root)
    if exponent in (1, 2):
        return x if exponent == 1 else x * x
    return x**exponent


class Term(Arithmetic):
    """A formula for one value, as a tree."""

    __slots__ = ("arguments", "operation")

    def __init__(self, operation: str, *arguments: Any) -> None:
        self.operation = operation
        self.arguments = arguments

    @classmethod
    def combine(cls, operation: str, *operands: Any) -> "Term":
        """In the steps that kernels know."""
        if operation == "leaky":
            x, slope = operands
            return Term("where", Term("less", x, 0), Term("multiply", x, slope), x)
        if operation == "sigmoid":
            return 1 / (1 + exp(Term("negate", *operands)))
        if operation.startswith("if_"):
            return Term("where", Term(operation.removeprefix("if_"), *operands[:2]), *operands[2:])
        return Term(operation, *operands)


def trace(formula: Callable[..., Term | float], tensors: int) -> tuple[Steps, list[float]]:
    """A formula of so many tensors as steps, and the numbers that it mentions."""
    steps: dict[tuple[str, tuple[int, ...]], int] = {}
    numbers: list[float] = []
    _add_steps(formula(*(Term("tensor", index) for index in range(tensors))), steps, numbers, {})
    return tuple(steps), numbers


def _add_steps(
    term: Term | float, steps: dict[tuple[str, tuple[int, ...]], int], numbers: list[float], seen: dict[Term, int]
) -> int:
    if not isinstance(term, Term):
        numbers.append(float(term))
        return steps.setdefault(("number", (len(numbers) - 1,)), len(steps))
    if term not in seen:
        arguments = term.arguments
        if term.operation != "tensor":
            arguments = tuple([_add_steps(argument, steps, numbers, seen) for argument in arguments])
        seen[term] = steps.setdefault((term.operation, arguments), len(steps))
    return seen[term]
