"""Caffe's N-dimensional array."""

import math
import operator
from collections.abc import Iterable
from typing import Any, SupportsIndex

import numpy as np

from caffe_lite.core import changes
from caffe_lite.core.storage import Storage
from caffe_lite.errors import CaffeError
from caffe_lite.support.limits import MAX_AXES, MAX_BLOB_COUNT

Shape = tuple[int, ...]


def checked_count(shape: Shape) -> int:
    """The number of values in a shape that is within the limits."""
    if len(shape) > MAX_AXES:
        raise CaffeError(f"a blob may have {MAX_AXES} axes at most, found {len(shape)}")
    count = math.prod(shape)
    if shape and min(shape) < 0:
        raise CaffeError(f"a blob's sizes cannot be negative, found {shape}")
    if (count or math.prod(filter(None, shape))) > MAX_BLOB_COUNT:
        raise CaffeError(f"a blob may hold {MAX_BLOB_COUNT:,} values at most, found the shape {shape}")
    return count


class Blob:
    """Values (`data`) and gradients (`diff`) of one shape, as C-ordered float32 arrays that can be held and written."""

    def __init__(self, *shape: Any) -> None:
        self._shape: Shape = ()
        self._count = 0
        self._storage = Storage()
        self._gradient: Storage | None = None
        if shape:
            self.reshape(*shape)

    def reshape(self, *shape: Any) -> None:
        """Take a new shape, as sizes or as one sequence of them. Values that fit are kept."""
        sizes: Iterable[SupportsIndex] = shape[0] if len(shape) == 1 and np.iterable(shape[0]) else shape
        new = tuple(map(operator.index, sizes))
        self._resize(new, checked_count(new))

    def _resize(self, shape: Shape, count: int) -> None:
        self._shape, self._count = shape, count
        self._storage.reserve(count)

    def Reshape(self, *shape: Any) -> None:
        self.reshape(*shape)

    def ReshapeLike(self, other: "Blob") -> None:
        self._resize(other._shape, other._count)

    def ShareData(self, other: "Blob") -> None:
        """Use the other blob's values from now on."""
        if self._storage is not other._storage:
            other._storage.reserve(self._count)
            self._storage = other._storage
            changes.note()

    @property
    def data(self) -> np.ndarray:
        return self._view(self._storage)

    @property
    def diff(self) -> np.ndarray:
        if self._gradient is None:
            self._gradient = Storage()
        self._gradient.reserve(self._count)
        return self._view(self._gradient)

    def _clear_diff(self) -> None:
        if self._gradient is not None and self._gradient.is_lent:
            self.diff[...] = 0
        else:
            self._gradient = None

    def _view(self, storage: Storage) -> np.ndarray:
        if not self._count and not self._shape:  # never given a shape
            return np.zeros((), np.float32)
        return storage.lend()[: self._count].reshape(self._shape)

    @property
    def shape(self) -> Shape:
        return self._shape

    @property
    def count(self) -> int:
        return self._count

    @property
    def num_axes(self) -> int:
        return len(self._shape)

    def _named_size(self, axis: int) -> int:
        if len(self._shape) > 4:
            raise CaffeError(f"num, channels, height and width need 4 axes or fewer; use shape, which is {self._shape}")
        return self._shape[axis] if axis < len(self._shape) else 1

    @property
    def num(self) -> int:
        return self._named_size(0)

    @property
    def channels(self) -> int:
        return self._named_size(1)

    @property
    def height(self) -> int:
        return self._named_size(2)

    @property
    def width(self) -> int:
        return self._named_size(3)

    def __getstate__(self) -> tuple[np.ndarray | None, np.ndarray | None]:
        """A pickled or copied blob has the same values and belongs to no net."""
        shaped = self._count or self._shape
        has_diff = self._gradient is not None and self._gradient.pending is None  # a parameter's may be withheld
        return self.data if shaped else None, self.diff if shaped and has_diff else None

    def __setstate__(self, state: tuple[np.ndarray | None, np.ndarray | None]) -> None:
        Blob.__init__(self)
        for name, values in zip(("data", "diff"), state):
            if values is not None:
                self.reshape(values.shape)
                getattr(self, name)[...] = values

    def __repr__(self) -> str:
        return f"<Blob {self._shape}>"


class BlobVec(list[Blob]):
    """A layer's parameters, bottoms or tops."""

    def add_blob(self, *shape: Any) -> None:
        blob = Blob()
        blob.reshape(*shape)
        self.append(blob)

    def __setitem__(self, index: Any, blob: Any) -> None:
        super().__setitem__(index, blob)
        changes.note()
