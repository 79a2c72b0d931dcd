"""Python's collector of cycles."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def collector_paused() -> Iterator[None]:
    """For building many objects that stay alive. Searching them again and again takes a tenth of the time."""
    was_enabled = gc.isenabled()
    try:
        gc.disable()
        yield
    finally:
        if was_enabled:
            gc.enable()


def count_all_as_old() -> None:
    """After importing: modules never die, and the collector would otherwise search them twice on their way up."""
    if not gc.get_freeze_count():  # else the program has frozen some for its own reasons
        gc.freeze()
        gc.unfreeze()
