"""What a net's passes have made of its blobs. Shapes and values are looked up here, so one assignment changes all."""

import weakref
from collections.abc import Mapping
from typing import Any, Protocol

from caffe_lite.support.interrupts import Change, attribute
from caffe_lite.support.locks import Lock
from caffe_lite.support.shapes import Size


class Debt(Protocol):
    """Values that have yet to be made: by a filler, or by a pass that did not store them."""

    @property
    def moment(self) -> int: ...

    @property
    def lock(self) -> Lock: ...

    def settle(self, storage: Any) -> None:
        """Write the values into `storage.room()`, and only then set its `filled_at`. Called with `lock` held."""


class Entry(Debt, Protocol):
    """A run of some layers. It knows blobs and storages weakly, since they lead to it."""

    @property
    def positions(self) -> range: ...

    @property
    def sizes(self) -> Mapping[weakref.ref[Any], Size]: ...  # by blob

    @property
    def values(self) -> Mapping[weakref.ref[Any], object]: ...  # by storage: those that it can make again


class Ledger:
    def __init__(self) -> None:
        self.entries: tuple[Entry, ...] = ()  # the latest first

    def entering(self, entry: Entry) -> Change:
        """It takes the place of the earlier runs of the same layers."""
        covered = entry.positions
        kept = [old for old in self.entries if old.positions[0] not in covered or old.positions[-1] not in covered]
        return attribute(self, "entries", (entry, *kept))

    def size_of(self, blob: object, since: int) -> Size | None:
        """The size that a run has given a blob after this moment."""
        key = weakref.ref(blob)
        for entry in self.entries:
            if entry.moment > since and key in entry.sizes:
                return entry.sizes[key]
        return None

    def maker_of(self, storage: object) -> Debt | None:
        key = weakref.ref(storage)
        for entry in self.entries:
            if key in entry.values:
                return entry
        return None
