"""Locks that an interrupt cannot leave held, and that a forked child never finds held by a thread that it lacks.

From Python 3.12 on, a signal at the backward jump of a `while`, or of a loop that ends in an `if`, can skip the
`__exit__` of a `with` around it. So under a lock, such a loop stands in a function of its own.
"""

import functools
import importlib
import os
import threading
import weakref
from _thread import RLock as Lock

__all__ = ["Lock", "is_held_by_this_thread", "make_forks_wait", "new_lock"]

_all: set[weakref.ref[Lock]] = set()


def new_lock() -> Lock:
    """Re-entrant, and to be taken by `with`. It is the interpreter's own: a Python `__enter__` can be interrupted."""
    lock = threading.RLock()
    _all.add(weakref.ref(lock, _all.discard))  # a WeakSet's callback is Python, and would swallow an interrupt
    return lock


def is_held_by_this_thread(lock: Lock) -> bool:
    return bool(lock._is_owned())  # type: ignore[attr-defined]


@functools.cache
def make_forks_wait(lock: Lock, needed: tuple[str, ...]) -> None:
    """Have a fork wait for the lock. Its holder uses the `needed` modules, whose fork hooks take locks too.

    The latest hook runs first. So this one is added after theirs, or a fork would wait while it held their locks.
    """
    for module in needed:
        importlib.import_module(module)

    def release() -> None:
        if is_held_by_this_thread(lock):  # not if the hook was added in the middle of the fork
            lock.release()

    if hasattr(os, "register_at_fork"):
        os.register_at_fork(before=lock.acquire, after_in_parent=release, after_in_child=release)


def _free_in_child() -> None:
    for reference in _all.copy():
        lock = reference()
        if lock is not None and not is_held_by_this_thread(lock):
            lock._at_fork_reinit()  # type: ignore[attr-defined]


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_free_in_child)
