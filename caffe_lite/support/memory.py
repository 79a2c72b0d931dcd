"""Host memory for kernels: float32, aligned to cache lines."""

import ctypes
import math
from typing import NamedTuple

import numpy as np

from caffe_lite.errors import CaffeError

LINE = 16  # floats in a cache line
_ALIGNMENT = 128  # bytes; OpenCL devices that share host memory ask for this much


class OutOfMemoryError(CaffeError, MemoryError):
    """The system refused an allocation."""


def address_of(array: np.ndarray) -> int:
    try:  # several times faster than asking NumPy, which matters when recording small nets
        return ctypes.addressof(ctypes.c_char.from_buffer(array.data))
    except (TypeError, ValueError):  # read-only, strided or empty
        return array.ctypes.data


def aligned_empty(count: int, zeroed: bool = False) -> np.ndarray:
    try:
        room = (np.zeros if zeroed else np.empty)(count + LINE + _ALIGNMENT // 4, np.float32)
    except (MemoryError, ValueError) as error:
        raise OutOfMemoryError(f"not enough memory for {4 * count / 2**30:.1f} GiB of values") from error
    skip = -address_of(room) % _ALIGNMENT // 4
    return room[skip : skip + count]


def aligned_bytes(shape: tuple[int, ...]) -> np.ndarray:
    count = math.prod(shape)
    return aligned_empty(count // 4 + 1).view(np.int8)[:count].reshape(shape)


def keep_freed_memory() -> None:
    """glibc gives freed blocks back to the system unless it has seen a larger one freed.

    Faulting the pages of every frame of a video in again would cost as much as decoding it.
    """
    np.empty(16 << 20, np.uint8)


def whole_lines(array: np.ndarray) -> np.ndarray | None:
    """For the start of an `aligned_empty` array, all of that up to the end of a cache line; else None."""
    room = array.base
    if not isinstance(room, np.ndarray) or room.ndim != 1 or room.dtype != np.float32 or not room.flags.writeable:
        return None
    skip = -address_of(room) % _ALIGNMENT // 4
    lines = room[skip : skip + (len(room) - skip) // LINE * LINE]
    is_start = array.flags.c_contiguous and address_of(array) == address_of(lines)
    return lines if is_start and array.nbytes <= lines.nbytes else None


def same_bits(a: np.ndarray, b: np.ndarray) -> bool:
    """Compare two flat float32 arrays, NaNs included, in pieces that stay in the cache."""
    piece = 1 << 16
    a, b = a.view(np.int32), b.view(np.int32)
    return len(a) == len(b) and all((a[i : i + piece] == b[i : i + piece]).all() for i in range(0, len(a), piece))


class Block(NamedTuple):
    """A flat array with its address, which is slow to ask NumPy for."""

    array: np.ndarray
    address: int

    @classmethod
    def allocate(cls, count: int, zeroed: bool = False) -> "Block":
        array = aligned_empty(count, zeroed)
        return cls(array, address_of(array))

    @classmethod
    def over(cls, values: np.ndarray) -> "Block":
        """To be read. The values are copied only if they are not consecutive float32."""
        array = np.ascontiguousarray(values, np.float32).reshape(-1)
        return cls(array, address_of(array))

    @classmethod
    def copy_of(cls, values: np.ndarray) -> "Block":
        block = cls.allocate(values.size)
        block.array.reshape(values.shape)[...] = values
        return block
