"""Python 2's built-in functions."""

import functools
import importlib
import itertools
import math
import sys
from collections.abc import Callable, Iterable
from decimal import ROUND_HALF_UP, Context, Decimal
from types import ModuleType
from typing import Any

from caffe_lite.scripts.python2 import arrays
from caffe_lite.scripts.python2.arithmetic import old_sum
from caffe_lite.scripts.python2.files import File
from caffe_lite.scripts.python2.strings import old_chr, old_ord

Function = Callable[..., Any]

_EXACT = Context(prec=1000, rounding=ROUND_HALF_UP)  # more digits than a float has


def old_sorted(
    items: Iterable[Any], cmp: Function | None = None, key: Function | None = None, reverse: bool = False
) -> list[Any]:
    if cmp is None:
        return sorted(items, key=key, reverse=reverse)
    ordered = functools.cmp_to_key(cmp)
    return sorted(items, key=lambda item: ordered(key(item) if key else item), reverse=reverse)


def _map(function: Function | None, *sequences: Iterable[Any]) -> list[Any]:
    rows = itertools.zip_longest(*sequences)
    if function is None:
        return list(sequences[0] if len(sequences) == 1 else rows)
    return list(itertools.starmap(function, rows))


def _filter(function: Function | None, items: Iterable[Any]) -> Any:
    kept = filter(function, items)
    if isinstance(items, str):
        return "".join(kept)
    return tuple(kept) if isinstance(items, tuple) else list(kept)


def old_round(number: float, ndigits: int = 0) -> float:
    """Halves go away from zero, and the result is a float."""
    if not math.isfinite(number):
        return float(number)
    return float(_EXACT.quantize(Decimal(float(number)), Decimal(1).scaleb(-ndigits)))


def _xrange(*bounds: Any) -> range:
    return range(*(int(arrays.number(bound)) for bound in bounds))


def _input(prompt: str = "") -> Any:
    caller = sys._getframe(1)
    return eval(input(prompt), caller.f_globals, caller.f_locals)


def _reload(module: ModuleType) -> ModuleType:
    """Scripts reload `sys` only to get `setdefaultencoding` back."""
    return module if module.__name__ == "sys" else importlib.reload(sys.modules[module.__name__])


def _open(*arguments: Any, **keywords: Any) -> Any:
    needs_python_3 = keywords.keys() - {"name", "mode", "buffering"}
    return (open if needs_python_3 else File)(*arguments, **keywords)


# `execfile` needs the translator, which gives it its value.
REMOVED_BUILTINS: dict[str, Any] = {
    "apply": lambda function, arguments=(), keywords=None: function(*arguments, **keywords or {}),
    "basestring": str,
    "buffer": memoryview,
    "cmp": lambda left, right: int(left > right) - int(left < right),
    "execfile": None,
    "file": File,
    "intern": sys.intern,
    "long": int,
    "raw_input": input,
    "reduce": functools.reduce,
    "reload": _reload,
    "StandardError": Exception,
    "unichr": chr,
    "unicode": str,
    "xrange": _xrange,
}

CHANGED_BUILTINS: dict[str, Any] = {
    "chr": old_chr,
    "filter": _filter,
    "input": _input,
    "map": _map,
    "open": _open,
    "ord": old_ord,
    "range": lambda *bounds: list(_xrange(*bounds)),
    "round": old_round,
    "sorted": old_sorted,
    "sum": old_sum,
    "zip": lambda *sequences: list(zip(*sequences)),
}
