"""The memory behind a blob: filled on demand, lent to users, and frozen for kernels."""

import weakref
from collections.abc import Callable

import numpy as np

from caffe_lite.core import changes
from caffe_lite.core.weights import Weights
from caffe_lite.support.memory import Block, same_bits


class Storage:
    """Flat values in Caffe's order. Blobs that share their data share one Storage."""

    __slots__ = ("__weakref__", "_baseline", "_block", "_frozen", "_loan", "capacity", "on_lend", "pending")

    def __init__(self) -> None:
        self.capacity = 0
        # Set while the values have yet to be made: by a filler, or by settling a fused pass.
        self.pending: Callable[[Storage], None] | None = None
        self.on_lend: Callable[[], None] | None = None
        self._block: Block | None = None
        self._loan: weakref.ref[np.ndarray] | None = None
        self._frozen: Weights | None = None
        self._baseline: np.ndarray | None = None  # the frozen values, kept unpacked while edits must be looked for

    def reserve(self, count: int) -> None:
        """As in Caffe, growing starts afresh with zeros and leaves earlier views behind."""
        if count > self.capacity:
            if self._frozen is not None:
                changes.note()
            self.capacity = count
            self.pending = self._block = self._loan = self._frozen = self._baseline = None

    def overwrite(self) -> Block:
        """The memory, for someone who will replace what it holds."""
        self.pending = None
        if self._block is None:
            self._block = Block.allocate(self.capacity, zeroed=True)
            if self._frozen is not None:
                self._baseline = self._frozen.array.reshape(-1)
                self._block.array[: len(self._baseline)] = self._baseline
                changes.note()
        return self._block

    def values(self) -> np.ndarray:
        pending = self.pending
        if pending is not None:
            pending(self)
        return self.overwrite().array

    def peek(self, count: int) -> np.ndarray:
        """The values, to read at once. A frozen parameter stays frozen."""
        return (self._frozen.array.reshape(-1) if self._frozen and self._block is None else self.values())[:count]

    def lend(self) -> np.ndarray:
        """The values, as an array that is the base of every view made from it."""
        values = self.values()
        loan = self._loan() if self._loan else None
        if loan is None:
            # NumPy's views skip over other arrays to reach their base, but stop at a memoryview.
            loan = np.asarray(values.data)
            self._loan = weakref.ref(loan)
        if self.on_lend is not None:
            self.on_lend()
        return loan

    @property
    def is_lent(self) -> bool:
        return self._loan is not None and self._loan() is not None

    @property
    def may_be_edited(self) -> bool:
        """Whether `freeze` has anything to compare."""
        return self._block is not None

    def freeze(self, shape: tuple[int, ...], count: int) -> Weights:
        """The current values for kernels: the same object for as long as they stay the same."""
        frozen = self._frozen
        if frozen is None or self._block is not None:
            lent = self.is_lent  # asked first: a view that dies meanwhile may have written last
            values = self.values()[:count]
            if frozen is None or self._baseline is None or not same_bits(values, self._baseline):
                self._baseline = values.copy() if lent else values
                frozen = self._frozen = Weights(self._baseline.reshape(shape))
                changes.note()
            if not lent:
                self._block = self._loan = self._baseline = None
        return frozen.reshaped(shape)

    def assign(self, array: np.ndarray) -> None:
        """Take over an array as a parameter's values. Views that are out see them too."""
        if self.is_lent:
            self.overwrite().array[: array.size] = self._baseline = array.reshape(-1)
        else:
            self.pending = self._block = self._loan = self._baseline = None
        self._frozen = Weights(array)
        changes.note()
