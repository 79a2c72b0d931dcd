"""Whether the present pass is a tool's or a command's, which has no effects, or a script's own."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_is_only_looking = ContextVar("is_only_looking", default=False)


@contextmanager
def only_looking() -> Iterator[None]:
    """Within it, on this thread, no layer writes a file. It is also a decorator."""
    token = _is_only_looking.set(True)
    try:
        yield
    finally:
        _is_only_looking.reset(token)


def is_only_looking() -> bool:
    return _is_only_looking.get()
