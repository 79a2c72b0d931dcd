"""Enqueues many kernels in one call of native code. A call from Python for each would keep a GPU waiting."""

import ctypes
import functools
import os
from array import array
from collections.abc import Callable, Sequence
from typing import Any

from caffe_lite.cpu.loader import kernel

_Routine = ctypes.CFUNCTYPE(*[ctypes.c_int64] * 5)


@functools.cache
def _routine(cl: Any) -> Callable[[int, int, int], int]:
    # The OpenCL library must be the one that pyopencl uses, which may be a copy of its own.
    library = ctypes.CDLL("OpenCL.dll" if os.name == "nt" else cl._cl.__file__)
    function = ctypes.cast(library.clEnqueueNDRangeKernel, ctypes.c_void_p)
    return functools.partial(_Routine(kernel("enqueue").code.address), function.value)


class KernelTable:
    def __init__(self, rows: Sequence[tuple[int, int, int] | None]) -> None:
        """Each row is a kernel's handle, its work-items and the size of its groups; or None, to stop there."""
        self._words = array("q", [word for row in (*rows, None) for word in row or (0, 0, 0)])

    def enqueue(self, cl: Any, queue: Any, first: int) -> int:
        """Return the row at which it stopped: a None, a kernel that the driver refused, or the end."""
        return _routine(cl)(queue.int_ptr, self._words.buffer_info()[0], first)
