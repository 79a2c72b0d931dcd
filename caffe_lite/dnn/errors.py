"""Errors that `except cv2.error` catches."""

import functools
import sys
from collections.abc import Callable
from typing import Any, TypeVar

from caffe_lite.errors import CaffeError

Function = TypeVar("Function", bound=Callable[..., Any])
Class = TypeVar("Class", bound=type)

_UNSPECIFIED = -2  # cv::Error::StsError


@functools.cache
def _both(ours: type[CaffeError], theirs: type[Exception]) -> type[CaffeError]:
    members = {
        "code": _UNSPECIFIED,
        "err": property(str),
        "msg": property(str),
        "__module__": ours.__module__,
        "__reduce__": lambda error: (_joined, (ours(*error.args),)),
    }
    return type(ours.__name__, (ours, theirs), members)


def _joined(error: CaffeError) -> CaffeError:
    """A program that has not imported cv2 cannot be waiting for its error."""
    theirs = getattr(sys.modules.get("cv2"), "error", None)
    ours: type = type(error)
    return error if theirs is None or isinstance(error, theirs) else _both(ours, theirs)(*error.args)


def raises_as_opencv(function: Function) -> Function:
    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        try:
            return function(*args, **kwargs)
        except CaffeError as error:
            raise _joined(error).with_traceback(error.__traceback__) from error.__cause__

    return call  # type: ignore[return-value]


def methods_raise_as_opencv(cls: Class) -> Class:
    for name, member in list(vars(cls).items()):
        if isinstance(member, property) and member.fset:
            setattr(cls, name, member.setter(raises_as_opencv(member.fset)))
        elif callable(member) and not name.startswith("_"):
            setattr(cls, name, raises_as_opencv(member))
    return cls
