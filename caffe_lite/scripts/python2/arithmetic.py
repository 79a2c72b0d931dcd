"""Python 2's operators, and the types that NumPy gave their results until its version 2."""

import functools
import numbers
import operator
import sys
from collections.abc import Callable, Iterable
from typing import Any

from caffe_lite.scripts import notice
from caffe_lite.scripts.python2.arrays import modulo

Operator = Callable[[Any, Any], Any]

_PLAIN = frozenset([int, float, str, list, tuple])


def _is_whole(value: Any) -> bool:
    if isinstance(value, list | tuple):  # which an array can divide
        return all(map(_is_whole, value))
    kind = getattr(getattr(value, "dtype", None), "kind", None)
    return kind in ("b", "i", "u") or isinstance(value, numbers.Integral)


def _divide(left: Any, right: Any) -> Any:
    return left // right if _is_whole(left) and _is_whole(right) else left / right


def _divide_in_place(left: Any, right: Any) -> Any:
    return (operator.ifloordiv if _is_whole(left) and _is_whole(right) else operator.itruediv)(left, right)


def divide_arrays(left: Any, right: Any, *arguments: Any, **keywords: Any) -> Any:
    """`numpy.divide`, which was the operator of its Python."""
    numpy = sys.modules["numpy"]
    floors = _is_whole(left) and _is_whole(right) and numpy.dtype(keywords.get("dtype") or int).kind in "iu"
    return (numpy.floor_divide if floors else numpy.divide)(left, right, *arguments, **keywords)


def _as_promoted(operand: Any, other: Any, numpy: Any) -> Any:
    """In a form that today's NumPy combines with `other` into the type that the old one chose."""
    if isinstance(other, numpy.ndarray) and other.ndim:
        kinds = "iuf" if isinstance(operand, numpy.integer) else "f" if isinstance(operand, numpy.floating) else ""
        if other.dtype.kind in kinds:  # beside such an array, only a number's value counted
            operand = operand.item()
        if type(operand) is int and other.dtype.kind in "iu" and not _fits(operand, other.dtype, numpy):
            return numpy.min_scalar_type(operand).type(operand)
    elif isinstance(other, numpy.number | numpy.ndarray):  # beside one value, Python's numbers had 64 bits
        if type(operand) is float:
            return numpy.float64(operand)
        if type(operand) is int and _fits(operand, numpy.int64, numpy):
            return numpy.int64(operand)
    return operand


def _fits(number: int, dtype: Any, numpy: Any) -> bool:
    limits = numpy.iinfo(dtype)
    return limits.min <= number <= limits.max


def _promoting(operate: Operator) -> Operator:
    def call(left: Any, right: Any) -> Any:
        if (type(left) in _PLAIN and type(right) in _PLAIN) or "numpy" not in sys.modules:
            return operate(left, right)
        numpy = sys.modules["numpy"]
        return operate(_as_promoted(left, right, numpy), _as_promoted(right, left, numpy))

    return call


# By the name of the syntax tree's node: the operator, and its form that works in place.
_OPERATORS: dict[str, tuple[Operator, Operator]] = {
    "Add": (operator.add, operator.iadd),
    "Sub": (operator.sub, operator.isub),
    "Mult": (operator.mul, operator.imul),
    "Div": (_divide, _divide_in_place),
    "TrueDiv": (operator.truediv, operator.itruediv),  # after `from __future__ import division`
    "FloorDiv": (operator.floordiv, operator.ifloordiv),
    "Mod": (modulo, operator.imod),
    "Pow": (operator.pow, operator.ipow),
    "LShift": (operator.lshift, operator.ilshift),
    "RShift": (operator.rshift, operator.irshift),
    "BitAnd": (operator.and_, operator.iand),
    "BitOr": (operator.or_, operator.ior),
    "BitXor": (operator.xor, operator.ixor),
}
OPERATORS = {name: _promoting(plain) for name, (plain, _) in _OPERATORS.items()}
OPERATORS_IN_PLACE = {name: _promoting(in_place) for name, (_, in_place) in _OPERATORS.items()}


def addend(total: Any, value: Any) -> Any:
    """For `total += value`, which must stay as it is written: only then does Python lengthen a string in place."""
    if type(value) in _PLAIN and type(total) in _PLAIN or "numpy" not in sys.modules:
        return value
    numpy = sys.modules["numpy"]
    if type(total) in (int, float) and isinstance(value, numpy.number):
        return value.astype(numpy.result_type(_as_promoted(total, value, numpy), value))
    return _as_promoted(value, total, numpy)


def old_sum(items: Iterable[Any], start: Any = 0) -> Any:
    return functools.reduce(OPERATORS["Add"], items, start)


def watched_division(left: Any, right: Any, operate: Operator = operator.truediv) -> Any:
    """Python 3's, in a file that could be Python 2. The first whose result would differ there gets a message."""
    quotient = operate(left, right)
    if not notice.has_questioned_division() and _is_whole(left) and _is_whole(right) and _has_fraction(quotient):
        caller = sys._getframe(1)
        notice.question_division(caller.f_code.co_filename, caller.f_lineno)
    return quotient


def _has_fraction(quotient: Any) -> bool:
    if isinstance(quotient, float):
        return not quotient.is_integer()
    numpy = sys.modules.get("numpy")
    is_array = numpy is not None and isinstance(quotient, numpy.ndarray | numpy.floating)
    return is_array and bool((quotient > numpy.floor(quotient)).any())  # type: ignore[union-attr]
