"""Methods that have gone or changed since Python 2. Built-in types take no patches, so their calls are rewritten."""

import functools
import sys
from collections.abc import Callable, ItemsView, KeysView, Mapping, ValuesView
from types import ModuleType
from typing import Any

from caffe_lite.scripts import notice
from caffe_lite.scripts.python2 import arithmetic, arrays, habits, pictures
from caffe_lite.scripts.python2.old_builtins import old_sorted
from caffe_lite.scripts.python2.strings import RAW_BYTE, ByteString, as_bytes

Function = Callable[..., Any]

# Each takes the object first. One is used only if the object has no such method of its own.
REMOVED_METHODS: dict[str, Function] = {
    "iteritems": lambda mapping: iter(mapping.items()),
    "iterkeys": lambda mapping: iter(mapping.keys()),
    "itervalues": lambda mapping: iter(mapping.values()),
    "viewitems": lambda mapping: mapping.items(),
    "viewkeys": lambda mapping: mapping.keys(),
    "viewvalues": lambda mapping: mapping.values(),
    "has_key": lambda mapping, key: key in mapping,
    "next": next,
    "xreadlines": iter,
    "tostring": lambda values, *arguments: values.tobytes(*arguments),
    "ptp": lambda values, *arguments, **keywords: sys.modules["numpy"].ptp(values, *arguments, **keywords),
    "isAlive": lambda thread: thread.is_alive(),
    "getchildren": list,
}


def _listing(view_of: Function) -> Function:
    def call(*arguments: Any) -> Any:
        view = view_of(*arguments)
        return list(view) if isinstance(view, KeysView | ValuesView | ItemsView) else view

    return call


def _sort(items: list[Any], *arguments: Any, **keywords: Any) -> None:
    items[:] = old_sorted(items, *arguments, **keywords)


def _changed(owner: Any, name: str) -> Function | None:
    is_numpy = isinstance(owner, ModuleType) and owner.__name__ == "numpy"
    if is_numpy and name in arrays.WHOLE_IN_NUMPY:
        return arrays.truncating(getattr(owner, name), arrays.WHOLE_IN_NUMPY[name])
    match name:
        case "load" if is_numpy:
            return arrays.load
        case "divide" if is_numpy:
            return arithmetic.divide_arrays
        case "keys" | "values" | "items" if isinstance(owner, Mapping):
            return _listing(getattr(owner, name))
        case "sort" if type(owner) is list:
            return functools.partial(_sort, owner)
        case "reshape" if arrays.is_array(owner):
            return arrays.truncating(owner.reshape, arrays.EVERY_ARGUMENT)
        case "tostring" if arrays.is_array(owner):  # the NumPys that still have it warn of it
            return owner.tobytes
        case "encode" if isinstance(owner, str):
            return functools.partial(_encode, owner)
        case "decode" if isinstance(owner, str):
            return functools.partial(_decode, owner)
    return None


def _encode(text: str, encoding: str = "utf-8", errors: str = "surrogateescape") -> ByteString:
    return ByteString(text.encode(encoding, errors))


def _decode(text: str, encoding: str = "ascii", errors: str = "strict") -> str:
    """Only bytes that were no UTF-8 are still to be decoded."""
    return as_bytes(text).decode(encoding, errors) if RAW_BYTE.search(text) else text


_CHANGED_NAMES = "keys", "values", "items", "sort", "encode", "decode", "load", "divide"
METHOD_NAMES = frozenset([*_CHANGED_NAMES, *arrays.WHOLE_IN_NUMPY, *pictures.METHOD_NAMES, *REMOVED_METHODS])


def old_method(owner: Any, name: str) -> Function:
    """`owner.name`, as it was."""
    if name in REMOVED_METHODS and not _has_method(owner, name):
        notice.restored(f"the method {name}")
        return functools.partial(REMOVED_METHODS[name], owner)
    return _changed(owner, name) or pictures.old_method(owner, name) or habits.method(owner, name)


def _has_method(owner: Any, name: str) -> bool:
    try:
        return hasattr(owner, name)
    except KeyError:  # a dictionary that offers its keys as attributes
        return False
