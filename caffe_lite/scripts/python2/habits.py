"""What NumPy and OpenCV took for years after Python 2, and now refuse or read otherwise. Every user's file gets it."""

import builtins
import functools
import sys
from collections.abc import Callable
from typing import Any

from caffe_lite.scripts import notice
from caffe_lite.scripts.python2 import arrays
from caffe_lite.scripts.removed import lost_names

Function = Callable[..., Any]

_GIVE_INDICES = "getUnconnectedOutLayers", "NMSBoxes", "NMSBoxesRotated"
_TAKE_AN_ORDER = "flatten", "ravel"
METHOD_NAMES = frozenset([*_GIVE_INDICES, *_TAKE_AN_ORDER, *arrays.WHOLE_IN_OPENCV, "array"])

_IMPORT_CONTEXT = "__name__", "__package__", "__file__", "__builtins__"
# These modules' `import *` brings NumPy's names, which now include some that the builtins used to keep.
STARS = "numpy", "scipy", "pylab"
_KEPT_BY_BUILTINS = {"abs", "bool", "bytes", "long", "max", "min", "pow", "round", "unicode"}


def method(owner: Any, name: str) -> Function:
    """`owner.name`, as it was."""
    function = getattr(owner, name)
    if name in _GIVE_INDICES:
        return lambda *arguments, **keywords: _as_column_too(function(*arguments, **keywords))
    if name in _TAKE_AN_ORDER and arrays.is_array(owner):
        return functools.partial(_in_order, function)
    if owner is sys.modules.get("cv2") and name in arrays.WHOLE_IN_OPENCV:
        return arrays.truncating(function, arrays.WHOLE_IN_OPENCV[name])
    if owner is sys.modules.get("numpy") and name == "array":
        return arrays.array
    return function


def _as_column_too(indices: Any) -> Any:
    from caffe_lite.scripts.python2.indices import Indices

    return indices.view(Indices) if arrays.is_array(indices) and indices.ndim == 1 else indices


def _in_order(flatten: Function, order: Any = "C") -> Any:
    """A number said whether the order is Fortran's."""
    if isinstance(order, int):
        notice.restored("a number as the order of flatten")
        order = "F" if order else "C"
    return flatten(order)


def three_results(found: Any) -> Any:
    """For three names: OpenCV 3's `findContours` gave the image too, which scripts pass over."""
    return (None, *found) if len(found) == 2 else found


def import_all(module: str, level: int) -> None:
    """`from module import *`, into the caller's globals even from within a function."""
    namespace = sys._getframe(1).f_globals
    scope: dict[str, Any] = {name: namespace[name] for name in _IMPORT_CONTEXT if name in namespace}
    names: dict[str, Any] = {}
    exec(f"from {'.' * level}{module} import *", scope, names)
    if module in STARS and not level:
        lost = lost_names("numpy") if module != "scipy" else lost_names("numpy") | lost_names("scipy")
        names = {name: value for name, value in lost.items() if name[0] != "_" and not hasattr(builtins, name)} | names
        names = {name: value for name, value in names.items() if name not in _KEPT_BY_BUILTINS}
    namespace.update(names)
