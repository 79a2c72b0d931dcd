"""What rewritten code calls in place of Python 3's operators and statements."""

import operator
import sys
from collections.abc import Callable, ItemsView, Iterator, KeysView, ValuesView
from operator import itruediv as itruediv
from typing import Any

from caffe_lite.scripts.python2.arithmetic import OPERATORS as OPERATORS
from caffe_lite.scripts.python2.arithmetic import OPERATORS_IN_PLACE as OPERATORS_IN_PLACE
from caffe_lite.scripts.python2.arithmetic import addend as addend
from caffe_lite.scripts.python2.arithmetic import watched_division as watched_division
from caffe_lite.scripts.python2.arrays import assignable as assignable
from caffe_lite.scripts.python2.arrays import indexable as indexable
from caffe_lite.scripts.python2.arrays import modulo as modulo
from caffe_lite.scripts.python2.arrays import number as number
from caffe_lite.scripts.python2.habits import import_all as import_all
from caffe_lite.scripts.python2.habits import method as method
from caffe_lite.scripts.python2.habits import three_results as three_results
from caffe_lite.scripts.python2.methods import old_method as old_method
from caffe_lite.scripts.python2.strings import as_str, as_text

_COMPARISONS = "lt", "le", "gt", "ge", "eq", "ne"
_SPECIAL_METHODS = {
    "next": "__next__",
    "__nonzero__": "__bool__",
    "__div__": "__truediv__",
    "__rdiv__": "__rtruediv__",
    "__idiv__": "__itruediv__",
}
_open_lines: set[int] = set()  # the files, by id, whose last print statement ended in a comma


def listed(value: Any) -> Any:
    """For a result that is indexed at once."""
    return list(value) if isinstance(value, Iterator | KeysView | ValuesView | ItemsView) else value


def call_str(function: Callable[[Any], Any], value: Any) -> Any:
    """`function` is whatever the name `str` means where it was called."""
    return as_str(value) if function is str else function(value)


def print_statement(*values: Any, end: str = "\n", file: Any = None) -> None:
    """A comma at the end owes a space to the next value, unless the line has ended by then."""
    stream = sys.stdout if file is None else file
    for value in values:
        text = as_text(as_str(value))
        stream.write(f" {text}" if id(stream) in _open_lines else text)
        _open_lines.add(id(stream))
        if text.endswith(("\n", "\t", "\r")):
            _open_lines.discard(id(stream))
    if end == "\n":
        stream.write(end)
        _open_lines.discard(id(stream))


def with_special_methods(cls: Any) -> Any:
    """Give a class today's names for the special methods that it has under their old ones."""
    own = dict(vars(cls))
    for old, new in _SPECIAL_METHODS.items():
        if callable(own.get(old)) and new not in own:
            setattr(cls, new, own[old])
    if "__cmp__" in own:
        for name in _COMPARISONS:
            if f"__{name}__" not in own:
                setattr(cls, f"__{name}__", _by_cmp(getattr(operator, name)))
    if "__eq__" in own and own.get("__hash__") is None:
        cls.__hash__ = object.__hash__
    return cls


def _by_cmp(compare: Callable[[int, int], bool]) -> Callable[[Any, Any], bool]:
    return lambda left, right: compare(left.__cmp__(right), 0)
