"""The dictionaries of a net, which scripts use with Python 2's methods."""

from collections import OrderedDict
from collections.abc import Iterator
from typing import TypeVar

Value = TypeVar("Value")


class ByName(OrderedDict[str, Value]):
    def iterkeys(self) -> Iterator[str]:
        return iter(self.keys())

    def itervalues(self) -> Iterator[Value]:
        return iter(self.values())

    def iteritems(self) -> Iterator[tuple[str, Value]]:
        return iter(self.items())

    def has_key(self, name: str) -> bool:
        return name in self
