"""What NumPy and OpenCV once accepted: above all a float for a whole number, and an array of one value for any."""

import contextlib
import numbers
import sys
from collections.abc import Callable, Container
from typing import Any

from caffe_lite.scripts import notice

Function = Callable[..., Any]

# By function, the positions of the arguments that are whole numbers or sequences of them.
WHOLE_IN_NUMPY = {"zeros": [0], "ones": [0], "empty": [0], "full": [0], "reshape": [1], "tile": [1], "linspace": [2]}
WHOLE_IN_OPENCV = {"rectangle": [1, 2], "line": [1, 2], "circle": [1, 2], "putText": [2], "resize": [1]}
EVERY_ARGUMENT = range(sys.maxsize)
_ONE_VALUE = "the use of an array of one value as a number"


def is_array(value: object) -> bool:
    numpy = sys.modules.get("numpy")
    return numpy is not None and isinstance(value, numpy.ndarray)


def truncated(value: Any) -> Any:
    if isinstance(value, slice):
        return slice(truncated(value.start), truncated(value.stop), truncated(value.step))
    if type(value) in (tuple, list):
        return type(value)(map(truncated, value))
    if is_array(value):
        return value.astype(int) if value.dtype.kind == "f" else value
    is_fractional = isinstance(value, numbers.Real) and not isinstance(value, numbers.Integral)
    return int(value) if is_fractional else value


def truncating(function: Function, positions: Container[int]) -> Function:
    def call(*arguments: Any, **keywords: Any) -> Any:
        given = [truncated(value) if index in positions else value for index, value in enumerate(arguments)]
        return function(*given, **keywords)

    return call


def _is_one_value(value: Any) -> bool:
    return is_array(value) and value.ndim > 0 and value.size == 1


def number(value: Any) -> Any:
    """For an argument that must be a number."""
    if not _is_one_value(value):
        return value
    notice.restored(_ONE_VALUE)
    return value.reshape(())


class _Formatted:
    """An array of one value, which `%f` and `%d` take for a number and `%s` for an array."""

    def __init__(self, array: Any) -> None:
        self.array = array

    def __float__(self) -> float:
        return float(number(self.array))

    def __int__(self) -> int:
        return int(number(self.array))

    def __str__(self) -> str:
        return str(self.array)

    def __repr__(self) -> str:
        return repr(self.array)


def modulo(left: Any, right: Any) -> Any:
    if isinstance(left, str | bytes):
        right = tuple(map(_formatted, right)) if type(right) is tuple else _formatted(right)
    return left % right


def _formatted(value: Any) -> Any:
    return _Formatted(value) if _is_one_value(value) else value


class _Assigning:
    __slots__ = ("array",)

    def __init__(self, array: Any) -> None:
        self.array = array

    def __getitem__(self, key: Any) -> Any:
        return self.array[key]

    def __setitem__(self, key: Any, value: Any) -> None:
        is_one_place = _is_one_value(value) and not self.array.dtype.hasobject and not is_array(self.array[key])
        self.array[key] = number(value) if is_one_place else value


def assignable(container: Any) -> Any:
    return _Assigning(container) if is_array(container) else container


def _old_key(key: Any) -> Any:
    is_one_for_each_axis = isinstance(key, list) and any(isinstance(part, slice) for part in key)
    return truncated(tuple(key) if is_one_for_each_axis else key)


class _OldIndexing:
    __slots__ = ("array",)

    def __init__(self, array: Any) -> None:
        self.array = array

    def __getitem__(self, key: Any) -> Any:
        try:
            return self.array[key]
        except (TypeError, IndexError):
            pass
        return self.array[_old_key(key)]

    def __setitem__(self, key: Any, value: Any) -> None:
        try:
            _Assigning(self.array)[key] = value
            return
        except (TypeError, IndexError):
            pass
        _Assigning(self.array)[_old_key(key)] = value


def indexable(container: Any) -> Any:
    return _OldIndexing(container) if is_array(container) else container


def load(file: Any, *arguments: Any, **keywords: Any) -> Any:
    """`numpy.load`, which read pickled objects unasked, with Python 2's strings in them."""
    keywords.setdefault("encoding", "latin1")
    if len(arguments) > 1 or "allow_pickle" in keywords:  # the script has chosen for itself
        return sys.modules["numpy"].load(file, *arguments, **keywords)
    from caffe_lite.scripts.python2.plain_pickles import load_plain

    return load_plain(file, *arguments, **keywords)


def array(values: Any, *arguments: Any, **keywords: Any) -> Any:
    """`numpy.array`, which copied if it had to, and made an array of objects from rows of different lengths."""
    numpy = sys.modules["numpy"]
    if not keywords.get("copy", True):
        del keywords["copy"]
        if keywords.keys() <= {"dtype", "order"}:
            return numpy.asarray(values, *arguments, **keywords)
    if arguments or keywords or not isinstance(values, list | tuple):
        return numpy.array(values, *arguments, **keywords)
    with contextlib.suppress(ValueError):
        return numpy.array(values)
    return numpy.fromiter(values, object, len(values))
