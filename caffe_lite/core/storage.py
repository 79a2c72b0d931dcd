"""The memory behind a blob: filled on demand, lent to users, and frozen for kernels."""

import math
import weakref
from collections.abc import Callable
from typing import Any, Protocol, TypeVar

import numpy as np

from caffe_lite.core.ledger import Debt
from caffe_lite.core.moments import Edits, noting, now
from caffe_lite.core.weights import Weights
from caffe_lite.support.interrupts import Change, attribute, item, publish
from caffe_lite.support.locks import new_lock
from caffe_lite.support.memory import Block, OutOfMemoryError, same_bits

Result = TypeVar("Result")

_WORTH_SHARING = 1 << 15  # values; fewer are copied sooner than a new block is had


class Source(Protocol):
    """Where a storage's values come from: a net's ledger, or a filler."""

    def maker_of(self, storage: "Storage") -> Debt | None: ...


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


class Lasting(InMemory):
    """Its block is never written, so a run can keep it in the place of a copy. A writer gets another."""

    __slots__ = ()


State = InMemory | Weights | None


class Storage:
    """Flat values in Caffe's order. Blobs that share their data, in one net or in several, share one Storage.

    | `state`  | The values are              | It is entered by                                    |
    |----------|-----------------------------|-----------------------------------------------------|
    | None     | zeros, without memory       | a new storage, growing, a filler                    |
    | InMemory | in a block that can be lent | `read`, `lend`, `room`; loading while a view is out |
    | Lasting  | in a block that runs share  | `fill`, while no view is out                        |
    | Weights  | frozen, and perhaps packed  | `freeze` or loading, while no view is out           |

    While its source has newer values than these, they are owed instead, and any read settles that debt first.
    A state is never altered: the next one is built aside, and takes its place by one assignment.
    """

    __slots__ = (
        "__weakref__", "capacity", "edits", "filled_at", "filler", "is_activation", "is_watched", "lock", "source",
        "state",
    )  # fmt: skip

    def __init__(self) -> None:
        self.state: State = None
        self.source: Source | None = None
        self.filled_at = 0  # the moment that the values in `state` are from
        self.edits: Edits | None = None  # those of the first net that ran on it
        self.filler: Any = None  # a parameter's `fillers.Filling`, until it is known to have other values
        self.capacity = 0  # the largest count that `reshape` has asked for
        self.is_watched = False  # it was lent since the last pass, or still is, so the next pass stores it
        self.is_activation = False  # passes write it, so it stays in memory even if it serves as a parameter too
        self.lock = new_lock()

    @property
    def debt(self) -> Debt | None:
        maker = self.source and self.source.maker_of(self)
        return maker if maker and maker.moment > self.filled_at else None

    def noted_in(self, default: Edits) -> Edits:
        with self.lock:
            edits = self.edits = self.edits or default
            return edits

    def reserving(self, count: int, present: int) -> list[Change]:
        """For a blob of `present` values. As in Caffe, growing starts afresh with zeros and leaves views behind."""
        state = self.state
        if max(count, present) <= self.capacity and not isinstance(state, Weights):
            return []
        capacity = max(self.capacity, present, len(state.block.array) if isinstance(state, InMemory) else 0)
        changes = [attribute(self, "capacity", max(count, capacity))]
        if isinstance(state, Weights):
            changes.append(noting(self.edits))
        if count > capacity:
            changes += attribute(self, "state", None), attribute(self, "filled_at", now())
        return changes

    def owe(self, source: Source) -> None:
        with self.lock:
            if isinstance(self.state, Weights):
                publish([attribute(self, "state", None), attribute(self, "source", source), noting(self.edits)])
            else:
                self.source = source

    def loading(self, array: np.ndarray) -> list[Change]:
        """Takes over an array as a parameter's values. Views that are out see them too."""
        state, frozen = self.state, Weights(array)
        loan = _loan_of(state)
        changes = [attribute(self, "filled_at", now()), attribute(self, "filler", None), noting(self.edits)]
        if loan is None or not isinstance(state, InMemory) or len(loan) < array.size:
            return [*changes, attribute(self, "state", frozen)]
        flat = frozen.array.reshape(-1)
        loaded = InMemory(state.block, state.loan, frozen, flat)
        return [*changes, item(loan, slice(array.size), flat), attribute(self, "state", loaded)]

    def room(self, count: int) -> Block:
        """The memory, for someone who will replace what it holds."""
        state = self.state
        if type(state) is InMemory and len(state.block.array) >= count:
            return state.block
        with self.lock:
            return self._writable(count).block

    def fill(self, shape: tuple[int, ...], values: np.ndarray) -> None:
        """The same as writing through a view, but it may spare the next pass a copy."""
        old, count = self.state, math.prod(shape)
        is_shareable = count >= _WORTH_SHARING and self.was_lent and not self.is_lent
        if is_shareable and isinstance(old, InMemory) and len(old.block.array) == count:
            block = Block.allocate(count)
            block.array.reshape(shape)[...] = values
            with self.lock:
                if self.debt is None and self._replace(old, Lasting(block, old.loan, old.frozen, old.baseline)):
                    return
        self.lend(count).reshape(shape)[...] = values

    def snapshot(self, count: int, spare: Block) -> tuple[Block, list[Change]]:
        """A block that keeps the present values once the changes are made: `spare`, unless its own will do."""
        state = self.state
        if isinstance(state, Lasting) and len(state.block.array) >= count and self.debt is None:
            return state.block, []
        return spare, [item(spare.array, slice(count), self.read(count))]

    def read(self, count: int) -> np.ndarray:
        """The values, to look at and not to keep. This neither unfreezes them nor has later passes store them."""
        return self._settled(self._read, count)

    def lend(self, count: int) -> np.ndarray:
        """A view that may be held and written."""
        self.is_watched = True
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
            if isinstance(old, Weights):  # a pass that sees the edit waits for the lock, and so finds the new state
                publish([noting(self.edits)])
            self._replace(old, new)
        return old

    def _writable(self, count: int) -> InMemory:
        while isinstance(old := self._in_memory(count), Lasting):
            self._replace(old, InMemory(Block.copy_of(old.block.array), old.loan, old.frozen, old.baseline))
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
        while (loan := _loan_of(old := self._writable(count))) is None:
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
            if self._replace(old, type(old)(old.block, old.loan, frozen, baseline) if is_lent else frozen):
                break
        return frozen


def _loan_of(state: State) -> np.ndarray | None:
    return state.loan() if isinstance(state, InMemory) and state.loan else None
