"""A cache of the most recently used results. functools' caches would tie their owner into a reference cycle."""

from collections import OrderedDict
from collections.abc import Hashable
from typing import Generic, TypeVar

Cached = TypeVar("Cached")


class Recent(Generic[Cached]):
    """Any thread may look things up, while one at a time adds and removes them."""

    def __init__(self, limit: int) -> None:
        self._entries: OrderedDict[Hashable, Cached] = OrderedDict()
        self._limit = limit

    def get(self, key: Hashable) -> Cached | None:
        entry = self._entries.get(key)
        if entry is not None:
            try:
                self._entries.move_to_end(key)
            except KeyError:  # another thread has just removed it
                return entry
        return entry

    def add(self, key: Hashable, entry: Cached) -> Cached:
        self._entries[key] = entry
        while len(self._entries) > self._limit:
            self._entries.popitem(last=False)
        return entry

    def remove(self, key: Hashable) -> None:
        del self._entries[key]

    def latest_first(self) -> list[tuple[Hashable, Cached]]:
        return list(self._entries.items())[::-1]
