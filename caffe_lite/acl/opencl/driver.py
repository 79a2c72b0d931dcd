"""The way in to pyopencl, which a forked child finds closed: its copy of the driver has lost its threads."""

import contextlib
import ctypes
import os
import weakref
from collections.abc import Iterator
from typing import Any

from caffe_lite.errors import DeviceError
from caffe_lite.support.imports import import_whole

FORKED = (
    "this process was forked after its parent had used OpenCL; "
    'fork before the first use, or start workers with multiprocessing\'s "spawn" method'
)

_LONGEST_LOG = 2000  # characters

_touched = False
abandoned = False


class Owner:
    """Holds OpenCL objects. In a forked child it never dies, since even releasing them can hang."""

    def __init__(self) -> None:
        _owners.add(self)


_owners: weakref.WeakSet[Owner] = weakref.WeakSet()


@contextlib.contextmanager
def calling(purpose: str) -> Iterator[Any]:
    """Gives pyopencl, and turns its errors into a DeviceError that says "could not <purpose>"."""
    global _touched
    if abandoned:
        raise DeviceError(FORKED)
    try:
        pyopencl = import_whole("pyopencl")
    except (ImportError, OSError) as error:
        raise DeviceError(f"pyopencl cannot be imported ({error})") from error
    _touched = True
    try:
        yield pyopencl
    except pyopencl.Error as error:
        raise DeviceError(f"could not {purpose}: {' '.join(str(error).split())[:_LONGEST_LOG]}") from error


def _abandon() -> None:
    global abandoned
    if _touched:
        abandoned = True
        for owner in _owners:
            ctypes.pythonapi.Py_IncRef(ctypes.py_object(owner))


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_abandon)
