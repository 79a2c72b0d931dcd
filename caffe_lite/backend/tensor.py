"""Strided views of memory that does not exist yet: what a value becomes when it is given a layout."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from caffe_lite.core.dtypes import BYTES, FLOAT32, DType
from caffe_lite.core.weights import Weights
from caffe_lite.support.shapes import Shape

SideName = Literal["cpu", "opencl"]

ARENA = 0  # the block of host memory that holds every temporary


@dataclass(eq=False, slots=True)
class Buffer:
    """Room for `count` values on one side. Where it lies is settled when the program is linked."""

    side: SideName | None  # None for a constant, which either side can read
    count: int
    constant: Weights | None = None
    block: int = ARENA  # on the CPU: which of the blocks that a run is given
    start: int = 0  # and how many floats into it
    dtype: DType = FLOAT32
    is_passing: bool = False  # one step writes it for the next, and nothing else looks at it

    @property
    def nbytes(self) -> int:
        return self.count * BYTES[self.dtype]


def dense_strides(shape: Shape, order: Sequence[int] | None = None) -> Shape:
    """Strides without gaps, for axes stored in this order, outermost first."""
    strides, step = [0] * len(shape), 1
    for axis in reversed(range(len(shape)) if order is None else order):
        strides[axis] = step
        step *= shape[axis]
    return tuple(strides)


@dataclass(slots=True)
class Tensor:
    """Axes are always in Caffe's order; the strides, in values, say how they are stored.

    A tensor is written once, so views of it are free and stay valid.
    """

    buffer: Buffer
    shape: Shape
    strides: Shape
    offset: int = 0

    @classmethod
    def over(cls, buffer: Buffer, shape: Shape) -> "Tensor":
        return cls(buffer, shape, dense_strides(shape))

    @property
    def count(self) -> int:
        return math.prod(self.shape)

    @property
    def dtype(self) -> DType:
        return self.buffer.dtype

    @property
    def value_bytes(self) -> int:
        return BYTES[self.buffer.dtype]

    @property
    def order(self) -> list[int]:
        """The axes from the outermost in memory to the innermost."""
        return sorted(range(len(self.shape)), key=self.strides.__getitem__, reverse=True)

    @property
    def is_contiguous(self) -> bool:
        return self.has_strides(dense_strides(self.shape))

    @property
    def is_dense(self) -> bool:
        """Whether it fills `count` consecutive values, in any order of axes."""
        return self.has_strides(dense_strides(self.shape, self.order))

    @property
    def pitch(self) -> int:
        """For a channels-last map, the distance from each pixel to the next; 0 for any other layout."""
        n, c, h, w = self.shape
        sn, _, sh, sw = self.strides
        pitch = sw if w > 1 else sh if h > 1 else sn if n > 1 else c
        return pitch if pitch >= c and self.has_strides((h * w * pitch, 1, w * pitch, pitch)) else 0

    def has_strides(self, strides: Shape) -> bool:
        return strides == self.strides or all(n == 1 or a == b for n, a, b in zip(self.shape, self.strides, strides))

    def permute(self, *order: int) -> "Tensor":
        shape, strides = self.shape, self.strides
        return Tensor(self.buffer, tuple(shape[a] for a in order), tuple(strides[a] for a in order), self.offset)

    def narrow(self, axis: int, start: int, size: int, step: int = 1) -> "Tensor":
        """`size` entries along an axis. A negative step runs backwards from `start`."""
        shape, strides, stride = self.shape, self.strides, self.strides[axis]
        if size and not (0 <= start < shape[axis] and 0 <= start + (size - 1) * step < shape[axis]):
            raise IndexError(f"{size} entries from {start} do not fit axis {axis} of {shape}")
        shape = (*shape[:axis], size, *shape[axis + 1 :])
        strides = (*strides[:axis], stride * step, *strides[axis + 1 :])
        return Tensor(self.buffer, shape, strides, self.offset + start * stride)

    def unsqueeze(self, axis: int) -> "Tensor":
        shape, strides = self.shape, self.strides
        return Tensor(
            self.buffer, (*shape[:axis], 1, *shape[axis:]), (*strides[:axis], 0, *strides[axis:]), self.offset
        )

    def windows(self, axis: int, size: int, step: int = 1) -> "Tensor":
        """Sliding windows along an axis; a new last axis runs through each window."""
        starts = self.narrow(axis, 0, (self.shape[axis] - size) // step + 1, step)
        return Tensor(self.buffer, (*starts.shape, size), (*starts.strides, self.strides[axis]), self.offset)

    def broadcast(self, shape: Shape) -> "Tensor":
        """By NumPy's rules."""
        if shape == self.shape:
            return self
        missing = len(shape) - len(self.shape)
        if missing < 0 or any(own not in (1, size) for own, size in zip(self.shape, shape[missing:])):
            raise ValueError(f"cannot broadcast {self.shape} to {shape}")
        strides = (0,) * missing + tuple(0 if own == 1 else s for own, s in zip(self.shape, self.strides))
        return Tensor(self.buffer, shape, strides, self.offset)

    def view(self, shape: Shape) -> "Tensor | None":
        """The same values, in Caffe's order, under another shape; None if that needs a copy."""
        if shape == self.shape:
            return self
        if math.prod(shape) != self.count:
            raise ValueError(f"cannot reshape {self.shape} to {shape}")
        if not self.count:
            return Tensor.over(self.buffer, shape)
        sizes, (steps,) = merge_axes(self.shape, [self.strides])
        strides, left, step = [], 1, 1
        for size in reversed(shape):
            if left == 1 and size > 1:
                left, step = sizes.pop(), steps.pop()
            if left % size:
                return None
            strides.append(step)
            left, step = left // size, step * size
        return Tensor(self.buffer, shape, tuple(reversed(strides)), self.offset)


def merge_axes(
    shape: Shape, operands: Sequence[Shape], order: Sequence[int] | None = None
) -> tuple[list[int], list[list[int]]]:
    """The fewest nested loops, outermost first, that walk several operands' strides together in this order."""
    sizes: list[int] = []
    merged: list[list[int]] = [[] for _ in operands]
    for axis in range(len(shape)) if order is None else order:
        size = shape[axis]
        if size == 1:
            continue
        if sizes and all(steps[-1] == strides[axis] * size for steps, strides in zip(merged, operands)):
            sizes[-1] *= size
            for steps, strides in zip(merged, operands):
                steps[-1] = strides[axis]
        else:
            sizes.append(size)
            for steps, strides in zip(merged, operands):
                steps.append(strides[axis])
    return sizes, merged
