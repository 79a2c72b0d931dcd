"""The way in to pyopencl, which closes at exit, and in a forked child: its copy of the driver has lost its threads."""

import atexit
import contextlib
import ctypes
import functools
import os
import pickle
import sqlite3
import threading
import time
from collections.abc import Iterator
from typing import Any

from caffe_lite.errors import DeviceError
from caffe_lite.support.imports import import_whole
from caffe_lite.support.weak import WeakValues

FORKED = (
    "this process was forked after its parent had used OpenCL; "
    'fork before the first use, or start workers with multiprocessing\'s "spawn" method'
)

_LONGEST_LOG = 2000  # characters

_touched = False
abandoned = False
_is_exiting = False
_calls_of_daemons: set[object] = set()  # those under way


class Owner:
    """Holds OpenCL objects. In a forked child it never dies, since even releasing them can hang."""

    def __init__(self) -> None:
        _owners.add(id(self), self)


_owners: WeakValues[Owner] = WeakValues()


@functools.cache  # so that later calls pass no `except` in which a timer's TimeoutError could be caught
def _pyopencl() -> Any:
    try:
        return import_whole("pyopencl")
    except (ImportError, OSError) as error:
        raise DeviceError(f"pyopencl cannot be imported ({error})") from error


def kernel_of(pyopencl: Any, program: Any, name: str) -> Any:
    """pyopencl keeps the code that calls a kernel in a SQLite file, which it never syncs and cannot do without."""
    try:
        return pyopencl.Kernel(program, name)
    except TimeoutError:  # a timer's
        raise
    except (OSError, sqlite3.Error, pickle.UnpicklingError, EOFError, ValueError):
        pyopencl._PYOPENCL_NO_CACHE = True  # what the variable of that name sets, when it is imported
        return pyopencl.Kernel(program, name)


@contextlib.contextmanager
def calling(purpose: str) -> Iterator[Any]:
    """Gives pyopencl, and turns its errors into a DeviceError that says "could not <purpose>"."""
    global _touched
    if abandoned:
        raise DeviceError(FORKED)
    pyopencl = _pyopencl()
    _touched = True
    call = object()
    try:
        if threading.current_thread().daemon:
            _calls_of_daemons.add(call)
            if _is_exiting:
                raise SystemExit  # which ends the thread in silence, and frees its locks
        yield pyopencl
    except pyopencl.Error as error:
        raise DeviceError(f"could not {purpose}: {' '.join(str(error).split())[:_LONGEST_LOG]}") from error
    finally:
        _calls_of_daemons.discard(call)


@atexit.register
def _wait_for_daemons() -> None:
    """Python ends a daemon thread wherever it stands, and inside pyopencl that aborts the process."""
    global _is_exiting
    _is_exiting = True
    while _calls_of_daemons and not abandoned:
        time.sleep(0.001)


def _abandon() -> None:
    global abandoned
    if _touched:
        abandoned = True
        for owner in _owners.values():
            ctypes.pythonapi.Py_IncRef(ctypes.py_object(owner))


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_abandon)
