"""The memory behind a blob: filled on demand, lent to users, and frozen for kernels."""

import itertools
import math
import weakref
from collections.abc import Callable, Iterable
from typing import Any, Protocol, TypeVar

import numpy as np

from caffe_lite.core.weights import Weights
from caffe_lite.support.interrupts import Change, attribute, attributes, item, publish
from caffe_lite.support.locks import Lock, new_lock
from caffe_lite.support.memory import Block, OutOfMemoryError, same_bits

Result = TypeVar("Result")
moments = itertools.count(1)


class Debt(Protocol):
    """Values that have yet to be made: by a filler, or by a pass that did not store them."""

    @property
    def lock(self) -> Lock: ...

    def settle(self, storage: "Storage") -> None:
        """Write the values into `storage.room()`, and only then clear `storage.debt`. Called with `lock` held."""


class Clock:
    """It covers one net's storages and layers, and only spares a pass from going through them all."""

    __slots__ = ("layers_are_out", "loaded_at", "stir", "tick")

    def __init__(self) -> None:
        self.tick = object()  # another object whenever a layer's settings or weights may have changed
        self.stir = object()  # and whenever a blob's shape or debt may have, other than by a steady pass
        self.loaded_at = 0  # the moment at which weights were last loaded or shared
        self.layers_are_out = True  # whether someone may hold a layer, and edit its settings in place


def stirring(clock: Clock | None) -> list[Change]:
    return [attribute(clock, "stir", object())] if clock else []


def ticking(clock: Clock | None) -> list[Change]:
    return [attribute(clock, "tick", object()), *stirring(clock)] if clock else []


def reloading(clocks: Iterable[Clock | None]) -> list[Change]:
    """The moment is drawn only as the change is made."""
    return [attributes(list(filter(None, clocks)), "loaded_at", moments)]


class InMemory:
    __slots__ = ("baseline", "block", "frozen", "loan")

    def __init__(
        self,
        block: Block,
        loan: weakref.ref[np.ndarray] | None = None,
        frozen: Weights | None = None,
        baseline: np.ndarray | None = None,
    ) -> None:
        self.block = block
        self.loan = loan  # the base of every view that is out
        self.frozen = frozen  # what kernels last saw
        self.baseline = baseline  # the same values, unpacked, to find edits by


State = InMemory | Weights | None


class Storage:
    """Flat values in Caffe's order. Blobs that share their data, in one net or in several, share one Storage.

    | `state`  | The values are              | It is entered by                                    |
    |----------|-----------------------------|-----------------------------------------------------|
    | None     | zeros, without memory       | a new storage, growing, a filler                    |
    | InMemory | in a block that can be lent | `read`, `lend`, `room`; loading while a view is out |
    | Weights  | frozen, and perhaps packed  | `freeze` or loading, while no view is out           |

    While `debt` is set, the values are owed instead, and any read settles it first.
    A state is never altered: the next one is built aside, and takes its place by one assignment.
    """

    __slots__ = ("__weakref__", "capacity", "clock", "debt", "filler", "is_activation", "is_watched", "lock", "state")

    def __init__(self) -> None:
        self.state: State = None
        self.debt: Debt | None = None
        self.filler: Any = None  # a parameter's `fillers.Filling`, until it is known to have other values
        self.capacity = 0  # the largest count that `reshape` has asked for
        self.is_watched = False  # it was lent since the last pass, or still is, so the next pass stores it
        self.is_activation = False  # passes write it, so it stays in memory even if it serves as a parameter too
        self.clock: Clock | None = None  # it ticks when frozen values change, and when a blob leaves this storage
        self.lock = new_lock()

    def clock_or(self, default: Clock) -> Clock:
        with self.lock:
            clock = self.clock = self.clock or default
            return clock

    def reserving(self, count: int, present: int) -> list[Change]:
        """For a blob of `present` values. As in Caffe, growing starts afresh with zeros and leaves views behind."""
        state = self.state
        if max(count, present) <= self.capacity and not isinstance(state, Weights):
            return stirring(self.clock)
        capacity = max(self.capacity, present, len(state.block.array) if isinstance(state, InMemory) else 0)
        changes = [attribute(self, "capacity", max(count, capacity)), *stirring(self.clock)]
        if isinstance(state, Weights):
            changes += ticking(self.clock)
        if count > capacity:
            changes += attribute(self, "state", None), attribute(self, "debt", None)
        return changes

    def owe(self, debt: Debt) -> None:
        with self.lock:
            kept = self.state if isinstance(self.state, InMemory) else None
            publish([attribute(self, "state", kept), attribute(self, "debt", debt), *ticking(self.clock)])

    def loading(self, array: np.ndarray) -> list[Change]:
        """Takes over an array as a parameter's values. Views that are out see them too."""
        state, frozen = self.state, Weights(array)
        loan = _loan_of(state)
        changes = [attribute(self, "debt", None), attribute(self, "filler", None), *ticking(self.clock)]
        if loan is None or not isinstance(state, InMemory) or len(loan) < array.size:
            return [*changes, attribute(self, "state", frozen)]
        flat = frozen.array.reshape(-1)
        loaded = InMemory(state.block, state.loan, frozen, flat)
        return [*changes, item(loan, slice(array.size), flat), attribute(self, "state", loaded)]

    def room(self, count: int) -> Block:
        """The memory, for someone who will replace what it holds."""
        with self.lock:
            return self._in_memory(count).block

    def read(self, count: int) -> np.ndarray:
        """The values, to look at and not to keep. This neither unfreezes them nor has later passes store them."""
        return self._settled(self._read, count)

    def watch(self) -> None:
        """Have the next pass store it."""
        self.is_watched = True
        if self.debt is not None:
            publish(stirring(self.clock))

    def lend(self, count: int) -> np.ndarray:
        """A view that may be held and written."""
        self.watch()
        return self._settled(self._lend, count)

    def freeze(self, shape: tuple[int, ...]) -> Weights:
        """The values for kernels: the same object for as long as they stay the same."""
        return self._settled(self._freeze, shape)

    def keep_views_current(self) -> None:
        """After a pass: settle it for a view that was taken meanwhile, and stay watched only if one is out."""
        if self.debt is not None:
            self.read(0)
        with self.lock:
            self.is_watched = _loan_of(self.state) is not None

    @property
    def is_lent(self) -> bool:
        return _loan_of(self.state) is not None

    @property
    def was_lent(self) -> bool:
        """Since it last grew. If not, no user has written it."""
        state = self.state
        return isinstance(state, InMemory) and state.loan is not None

    def _settled(self, action: Callable[[Any], Result], argument: object) -> Result:
        while True:
            with self.lock:
                debt = self.debt
                if debt is None:
                    return action(argument)
            with debt.lock:  # always taken before a storage's lock
                latest = self.debt  # another pass may have run meanwhile
                if latest is not None and latest.lock is debt.lock:
                    latest.settle(self)
                with self.lock:
                    if self.debt is None:
                        return action(argument)

    def _replace(self, old: State, new: State) -> bool:
        """False if the state has moved on: a signal's handler gets past the lock, and `loading` does not take it."""
        if self.state is not old:
            return False
        self.state = new
        return True

    def _in_memory(self, count: int) -> InMemory:
        while not (isinstance(old := self.state, InMemory) and len(old.block.array) >= count):
            if isinstance(old, Weights):
                values = old.array.reshape(-1)
                new = InMemory(self._allocate(max(count, len(values))), None, old, values)
            else:
                values = np.empty(0) if old is None else old.block.array
                new = InMemory(self._allocate(count))
            new.block.array[: len(values)] = values
            if isinstance(old, Weights):  # a pass that sees the tick waits for the lock, and so finds the new state
                publish(ticking(self.clock))
            self._replace(old, new)
        return old

    def _allocate(self, count: int) -> Block:
        try:
            return Block.allocate(max(count, self.capacity), zeroed=True)
        except OutOfMemoryError:  # a shape that was too large must not stand in the way of later ones
            return Block.allocate(count, zeroed=True)

    def _read(self, count: int) -> np.ndarray:
        state = self.state
        if isinstance(state, Weights) and math.prod(state.shape) >= count:
            return state.array.reshape(-1)[:count]
        return self._in_memory(count).block.array[:count]

    def _lend(self, count: int) -> np.ndarray:
        self.is_watched = True
        while (loan := _loan_of(old := self._in_memory(count))) is None:
            # NumPy's views skip over other arrays to reach their base, but stop at a memoryview.
            loan = np.asarray(old.block.array.data)
            if self._replace(old, InMemory(old.block, weakref.ref(loan), old.frozen, old.baseline)):
                break
        return loan[:count]

    def _freeze(self, shape: tuple[int, ...]) -> Weights:
        count = math.prod(shape)
        while not (isinstance(frozen := self.state, Weights) and math.prod(frozen.shape) >= count):
            old = self._in_memory(count)
            # Asked first: a view that dies meanwhile may have written last.
            is_lent = _loan_of(old) is not None or self.is_activation
            frozen, baseline = old.frozen, old.baseline
            values = old.block.array[: max(count, 0 if baseline is None else len(baseline))]
            if frozen is None or baseline is None or not same_bits(values, baseline):
                baseline = values.copy() if is_lent else values
                frozen = Weights(baseline.reshape(shape) if len(baseline) == count else baseline)
            if self._replace(old, InMemory(old.block, old.loan, frozen, baseline) if is_lent else frozen):
                break
        return frozen


def _loan_of(state: State) -> np.ndarray | None:
    return state.loan() if isinstance(state, InMemory) and state.loan else None
