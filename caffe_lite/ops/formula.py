"""Elementwise arithmetic, written as Python and compiled by either backend.

Numbers in a formula become arguments of its kernel, so one kernel serves all their values.
"""

from collections.abc import Callable
from typing import Union

Operand = Union["Term", float]

# One step is an operation and its arguments, which are positions of earlier steps.
# The leaves are ("tensor", i) and ("number", i), and the last step is the result.
Steps = tuple[tuple[str, tuple[int, ...]], ...]


class Term:
    def __init__(self, operation: str, *arguments: Operand) -> None:
        self.operation, self.arguments = operation, arguments

    def __add__(self, other: Operand) -> "Term":
        return Term("add", self, other)

    def __sub__(self, other: Operand) -> "Term":
        return Term("subtract", self, other)

    def __rsub__(self, other: Operand) -> "Term":
        return Term("subtract", other, self)

    def __mul__(self, other: Operand) -> "Term":
        return Term("multiply", self, other)

    def __truediv__(self, other: Operand) -> "Term":
        return Term("divide", self, other)

    def __rtruediv__(self, other: Operand) -> "Term":
        return Term("divide", other, self)

    def __pow__(self, other: Operand) -> "Term":
        return Term("pow", self, other)

    def __neg__(self) -> "Term":
        return Term("negate", self)

    def __abs__(self) -> "Term":
        return Term("abs", self)

    def __lt__(self, other: Operand) -> "Term":
        return Term("less", self, other)

    def __gt__(self, other: Operand) -> "Term":
        return Term("less", other, self)

    def __le__(self, other: Operand) -> "Term":
        return Term("less_equal", self, other)

    def __ge__(self, other: Operand) -> "Term":
        return Term("less_equal", other, self)

    __radd__, __rmul__ = __add__, __mul__


def where(comparison: Term, then: Operand, otherwise: Operand) -> Term:
    """The only use that a comparison has."""
    return Term("where", comparison, then, otherwise)


def at_least(x: Term, low: Operand) -> Term:
    """As in Caffe, a NaN stays a NaN."""
    return Term("at_least", x, low)


def at_most(x: Term, high: Operand) -> Term:
    return Term("at_most", x, high)


def exp(x: Term) -> Term:
    return Term("exp", x)


def log(x: Term) -> Term:
    return Term("log", x)


def sqrt(x: Term) -> Term:
    return Term("sqrt", x)


def tanh(x: Term) -> Term:
    return Term("tanh", x)


def sigmoid(x: Term) -> Term:
    return 1 / (1 + exp(-x))


def power(x: Term, exponent: float) -> Term:
    """`x ** exponent`, without the slow general routine where the exponent allows."""
    if exponent in (-0.5, -0.75, -1, -2):
        return 1 / power(x, -exponent)
    return {0.5: sqrt(x), 0.75: sqrt(x) * sqrt(sqrt(x)), 1: x, 2: x * x}.get(exponent, x**exponent)


def trace(formula: Callable[..., Operand], tensors: int) -> tuple[Steps, list[float]]:
    """A formula of so many tensors as steps, and the numbers that it mentions."""
    leaves = [Term("tensor", index) for index in range(tensors)]
    steps: dict[tuple[str, tuple[int, ...]], int] = {}
    numbers: list[float] = []
    seen: dict[Term, int] = {}

    def visit(term: Operand) -> int:
        if not isinstance(term, Term):
            numbers.append(float(term))
            return steps.setdefault(("number", (len(numbers) - 1,)), len(steps))
        if term not in seen:
            arguments = (leaves.index(term),) if term.operation == "tensor" else tuple(map(visit, term.arguments))
            seen[term] = steps.setdefault((term.operation, arguments), len(steps))
        return seen[term]

    visit(formula(*leaves))
    return tuple(steps), numbers
