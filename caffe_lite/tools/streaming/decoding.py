"""Work on other threads, whose results come in order and never far ahead of their reader."""

import itertools
import os
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from typing import Any, NamedTuple, TypeVar

from caffe_lite.formats.images import ImageError, ImageNotFoundError

NOT_FOUND = "no such image file"

Item = TypeVar("Item")
Result = TypeVar("Result")


class Failure(NamedTuple):
    """A file that gave no result, or not all of its results."""

    path: str
    reason: str

    @classmethod
    def of(cls, path: str, error: Exception) -> "Failure":
        is_missing = isinstance(error, ImageNotFoundError)
        return cls(path, NOT_FOUND if is_missing else str(error).removeprefix(f"{path}: "))


def mapped_ahead(
    function: Callable[[Item], Result], items: Iterable[Item], threads: int, lead: int
) -> Generator[Result, None, None]:
    """`map`, on threads, with at most `lead` results waiting. The items are drawn on the reader's thread."""
    pool = ThreadPoolExecutor(threads, "caffe_lite-stream")
    waiting: deque[Future[Result]] = deque()
    try:
        for item in items:
            waiting.append(pool.submit(function, item))
            if len(waiting) > lead:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def drawn_ahead(items: Iterator[Item], lead: int) -> Generator[Item, None, None]:
    """The same items, drawn on a thread of their own."""
    end: Any = object()
    with closing(mapped_ahead(lambda _: next(items, end), itertools.count(), 1, lead)) as drawn:
        yield from itertools.takewhile(lambda item: item is not end, drawn)


def decoded(
    sources: Iterable[Item | Failure], decode: Callable[[Item], Result], threads: int, lead: int
) -> Generator[Result | Failure, None, None]:
    """`decode` of each source, or why there is none. A source is a path, or else is in memory already."""

    def attempt(source: Item | Failure) -> Result | Failure:
        if isinstance(source, Failure):
            return source
        try:
            return decode(source)
        except ImageError as error:
            return Failure.of(str(source), error)

    return mapped_ahead(attempt, sources, threads, lead)


def regular(path: str) -> str:
    """The path, unless it is something like a named pipe, which may never be written to."""
    if os.path.exists(path) and not os.path.isfile(path):
        raise ImageError(f"{path}: not a regular file")
    return path
