"""Caffe's N-dimensional array."""

import operator
from collections.abc import Iterable
from typing import Any, NoReturn, SupportsIndex

import numpy as np

from caffe_lite.core.ledger import Ledger
from caffe_lite.core.moments import noting, now
from caffe_lite.core.storage import Storage
from caffe_lite.errors import CaffeError, WrongKindOfBlob
from caffe_lite.ops import Value
from caffe_lite.support.interrupts import Change, attribute, publish
from caffe_lite.support.shapes import Shape, Size, checked_count


class Blob:
    """Values (`data`) and gradients (`diff`) of one shape, as C-ordered float32 arrays that can be held and written."""

    ledger: Ledger | None = None  # its net's

    def __init__(self, *shape: Any) -> None:
        self._given: tuple[Size, int] = ((), 0), 0  # a size, and the moment at which it was given
        self.storage = Storage()
        self.gradient: Storage | None = None
        if shape:
            self.reshape(*shape)

    @property
    def sized(self) -> Size:
        """As it was given, unless a pass has run its layer since."""
        size, moment = self._given
        return (self.ledger and self.ledger.size_of(self, moment)) or size

    @sized.setter
    def sized(self, size: Size) -> None:
        self._given = size, now()

    def reshape(self, *shape: Any) -> None:
        """Take a new shape, as sizes or as one sequence of them. Values that fit are kept."""
        sizes: Iterable[SupportsIndex] = shape[0] if len(shape) == 1 and np.iterable(shape[0]) else shape
        new = tuple(map(operator.index, sizes))
        self.resize(new, checked_count(new))

    def resize(self, shape: Shape, count: int) -> None:
        """`reshape`, for a size that has been checked."""
        if (shape, count) != self.sized:
            with self.storage.lock:
                given = (shape, count), now()
                publish([*self.storage.reserving(count, self.count), attribute(self, "_given", given)])

    def Reshape(self, *shape: Any) -> None:
        """Caffe's spelling of `reshape`."""
        self.reshape(*shape)

    def ReshapeLike(self, other: "Blob") -> None:
        """Take the other blob's shape."""
        self.resize(other.shape, other.count)

    def ShareData(self, other: "Blob") -> None:
        """Use the other blob's values from now on."""
        if self.storage.is_activation:
            self.storage.read(0)  # for the blobs that stay behind: no later pass will owe them anything
        publish([*other.storage.reserving(self.count, other.count), *self.sharing(other)])

    def sharing(self, other: "Blob") -> list[Change]:
        return [attribute(self, "storage", other.storage), noting(self.storage.edits)]

    @property
    def data(self) -> np.ndarray:
        """A view of the values, to read or write. A later pass may overwrite them."""
        while True:
            sized = self.sized
            view = _view(self.storage, sized)
            if self.sized is sized:  # else a pass in another thread has changed the shape meanwhile
                return view

    @property
    def diff(self) -> np.ndarray:
        """A view of the gradients, which are zeros at first."""
        sized = self.sized
        with self.storage.lock:
            gradient = self.gradient = self.gradient or Storage()
            publish(gradient.reserving(sized[1], 0))
        return _view(gradient, sized)

    @property
    def value(self) -> Value:
        """What a layer that is written in operations reads from its bottoms, and gives to its tops."""
        self._refuse_value()

    @value.setter
    def value(self, value: Value) -> None:
        self._refuse_value()

    def _refuse_value(self) -> NoReturn:
        raise WrongKindOfBlob(
            "only the bottoms and tops of a layer that is written in operations have a .value: "
            "list caffe_lite.OpsLayer among the bases of the class that defines Forward_cpu, or use .data"
        )

    def read(self) -> np.ndarray:
        """The values, to look at and not to keep. Unlike `.data`, this does not have later passes store the blob."""
        shape, count = self.sized
        return self.storage.read(count).reshape(shape) if count or shape else self.data

    def clear_diff(self) -> None:
        if self.gradient is not None and self.gradient.is_lent:
            self.diff[...] = 0
        else:
            self.gradient = None

    @property
    def shape(self) -> Shape:
        """A tuple of sizes."""
        return self.sized[0]

    @property
    def count(self) -> int:
        """How many values it holds."""
        return self.sized[1]

    @property
    def num_axes(self) -> int:
        """The length of `shape`."""
        return len(self.shape)

    def _named_size(self, axis: int) -> int:
        shape = self.shape
        if len(shape) > 4:
            raise CaffeError(f"num, channels, height and width need 4 axes or fewer; use shape, which is {shape}")
        return shape[axis] if axis < len(shape) else 1

    @property
    def num(self) -> int:
        """The size of axis 0, or 1 if there is none."""
        return self._named_size(0)

    @property
    def channels(self) -> int:
        """The size of axis 1, or 1 if there is none."""
        return self._named_size(1)

    @property
    def height(self) -> int:
        """The size of axis 2, or 1 if there is none."""
        return self._named_size(2)

    @property
    def width(self) -> int:
        """The size of axis 3, or 1 if there is none."""
        return self._named_size(3)

    def __getstate__(self) -> tuple[np.ndarray | None, np.ndarray | None]:
        """A pickled or copied blob has the same values and belongs to no net."""
        shaped = self.count or self.shape
        has_diff = self.gradient is not None and self.gradient.debt is None  # a parameter's may be withheld
        return self.data if shaped else None, self.diff if shaped and has_diff else None

    def __setstate__(self, state: tuple[np.ndarray | None, np.ndarray | None]) -> None:
        Blob.__init__(self)
        for name, values in zip(("data", "diff"), state):
            if values is not None:
                self.reshape(values.shape)
                getattr(self, name)[...] = values

    def __repr__(self) -> str:
        return f"<Blob {self.shape}>"


def _view(storage: Storage, sized: Size) -> np.ndarray:
    shape, count = sized
    return storage.lend(count).reshape(shape) if count or shape else np.zeros((), np.float32)


class StandIn(Blob):
    """A blob without memory, which a layer is given while it is recorded: a shape, and the value that it stands for."""

    # Plain attributes in the place of Blob's properties.
    shape: Shape = ()
    count = 0
    value: Value = None  # type: ignore[assignment]

    def __init__(self, shape: Shape | None = None) -> None:
        if shape is not None:
            self.resize(shape, checked_count(shape))

    def resize(self, shape: Shape, count: int) -> None:
        self.shape = shape
        self.count = count

    @property
    def data(self) -> np.ndarray:
        raise CaffeError("it is written in operations, so its bottoms and tops have a .value and no .data")


class BlobVec(list[Blob]):
    """A layer's parameters, bottoms or tops."""

    def add_blob(self, *shape: Any) -> None:
        blob = Blob()
        blob.reshape(*shape)
        self.append(blob)
