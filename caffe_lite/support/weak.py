"""A weak container that cannot swallow Ctrl-C, as the standard ones do when it arrives in their Python callbacks."""

import functools
import weakref
from collections.abc import Hashable
from typing import Generic, TypeVar

Held = TypeVar("Held")


class WeakValues(Generic[Held]):
    def __init__(self) -> None:
        self._references: dict[Hashable, weakref.ref[Held]] = {}

    def get(self, key: Hashable) -> Held | None:
        reference = self._references.get(key)
        return None if reference is None else reference()

    def add(self, key: Hashable, value: Held) -> Held:
        self._references[key] = weakref.ref(value, functools.partial(self._references.pop, key))
        return value

    def values(self) -> list[Held]:
        return [value for reference in self._references.copy().values() if (value := reference()) is not None]
