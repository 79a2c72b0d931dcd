"""Python's collector of cycles."""

import gc
import os
from _thread import get_ident
from collections.abc import Iterator
from contextlib import contextmanager

_pausers: set[int] = set()  # the threads that have paused it


@contextmanager
def collector_paused() -> Iterator[None]:
    """For building many objects that stay alive. Searching them again and again takes a tenth of the time."""
    if not gc.isenabled():
        yield
        return
    try:
        _pausers.add(get_ident())
        gc.disable()
        yield
    finally:
        gc.enable()
        _pausers.discard(get_ident())


def _resume_in_child() -> None:
    """It lacks the other threads, which would have."""
    if _pausers - {get_ident()}:
        _pausers.intersection_update({get_ident()})
        gc.enable()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_resume_in_child)


def count_all_as_old() -> None:
    """After importing: modules never die, and the collector would otherwise search them twice on their way up."""
    if not gc.get_freeze_count():  # else the program has frozen some for its own reasons
        gc.freeze()
        gc.unfreeze()
