"""Device memory: constants that are uploaded once, and slots that a net's temporaries take turns in."""

import weakref
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np

from caffe_lite.acl.opencl.device import Device
from caffe_lite.acl.opencl.driver import Owner, calling
from caffe_lite.backend.arena import Spans
from caffe_lite.backend.counters import counters
from caffe_lite.backend.tensor import Buffer
from caffe_lite.core.dtypes import BYTES, FLOAT32, DType
from caffe_lite.core.weights import Weights
from caffe_lite.errors import DeviceError
from caffe_lite.support.memory import Block, address_of, aligned_empty, whole_lines
from caffe_lite.support.shapes import ceil_div

_SMALL = 1 << 16  # values; constants up to this size are recognised by their content


def bytes_of(buffer: Buffer) -> int:
    return max(buffer.nbytes, 4)


class Memory(Owner):
    """One OpenCL buffer. Given `over`, it is that host array itself."""

    def __init__(self, device: Device, size: int, dtype: DType = FLOAT32, over: np.ndarray | None = None) -> None:
        super().__init__()
        if size > device.largest_buffer:
            limit = f"{device.name} allows {device.largest_buffer / 2**20:.0f} MiB"
            raise DeviceError(f"it needs a buffer of {size / 2**20:.0f} MiB, and {limit}")
        self.nbytes = size
        self.dtype = dtype
        with calling(f"allocate {size / 2**20:.1f} MiB") as cl:
            flags = cl.mem_flags.READ_WRITE | (0 if over is None else cl.mem_flags.USE_HOST_PTR)
            self.handle: Any = cl.Buffer(device.context, flags, size, over)
        counters.allocations += 1


def _host_array(count: int, dtype: DType) -> np.ndarray:
    try:
        return aligned_empty(ceil_div(count * BYTES[dtype], 4)).view(dtype)[:count]
    except MemoryError as error:
        raise DeviceError(str(error)) from error


def over_host(device: Device, array: np.ndarray, dtype: DType = FLOAT32) -> Memory:
    """The one buffer over an aligned array. OpenCL leaves two undefined; Intel copies one of part of a line."""
    with device.lock:
        memory = device.over_host.get(address_of(array))
        if memory is None:
            lines = whole_lines(array)
            if lines is None:
                raise DeviceError("it cannot share memory that another library has allocated")
            memory = device.over_host.add(address_of(array), Memory(device, lines.nbytes, dtype, lines))
        return memory


@counters.timing("allocate_seconds")
def scratch(device: Device, size: int) -> Memory:
    # PoCL aborts the process if an allocation of its own fails, so shared memory is allocated here.
    if not device.shares_memory or size > device.largest_buffer:
        return Memory(device, size)
    return over_host(device, _host_array(size // 4 + 1, FLOAT32))


def upload(device: Device, values: np.ndarray, dtype: DType = FLOAT32) -> Memory:
    """Values that never change. Where memory is shared, an aligned array is used where it lies."""
    if dtype != FLOAT32 or values.dtype != np.float32 or not values.size or whole_lines(values) is None:
        copy = _host_array(max(values.size, 1), dtype)
        with np.errstate(over="ignore"):
            copy[: values.size].reshape(values.shape)[...] = values
        values = copy
    with counters.timing("allocate_seconds"):
        memory = over_host(device, values, dtype) if device.shares_memory else Memory(device, values.nbytes, dtype)
    if not device.shares_memory:
        with calling("upload weights") as cl:
            cl.enqueue_copy(device.queue, memory.handle, values)
    counters.uploads += 1
    counters.upload_bytes += values.nbytes
    return memory


def upload_weights(
    weights: Weights, device: Device, dtype: DType, arrange: Callable[..., np.ndarray], *arguments: Hashable
) -> Memory:
    return upload(device, arrange(weights.array, *arguments), dtype)


def constant(device: Device, values: Weights | np.ndarray) -> Memory:
    """Tables are made anew for each plan, so equal small ones share their memory."""
    weights = values if isinstance(values, Weights) else Weights(values)
    return weights.derive(_find_or_upload, device)


def _find_or_upload(weights: Weights, device: Device) -> Memory:
    array = weights.array
    if array.size > _SMALL:
        return upload(device, array)
    with device.lock:
        content = array.tobytes()
        return device.constants.get(content) or device.constants.add(content, upload(device, array))


def assign_slots(spans: Spans) -> list[Buffer]:
    """Number each buffer's slot in its `start`. Return the largest tenant of each slot, the largest first."""
    largest: list[Buffer] = []
    busy: list[int] = []  # a bit for each step
    for buffer in sorted(spans, key=bytes_of, reverse=True):
        first, last = spans[buffer]
        steps = (2 << last) - (1 << first)
        buffer.start = next((slot for slot, taken in enumerate(busy) if not taken & steps), len(busy))
        if buffer.start == len(busy):
            largest.append(buffer)
            busy.append(0)
        busy[buffer.start] |= steps
    return largest


class Slots:
    """The device memory of all of a net's programs. `generation` tells kernels to look again.

    Slots only grow. A buffer over a host's block lasts for as long as someone else holds that block.
    """

    def __init__(self, device: Device) -> None:
        self.device, self.generation = device, 0
        self.slots: list[Memory] = []
        self._mapped: dict[int, tuple[weakref.ref[np.ndarray], Memory]] = {}  # by address, each with its block's array

    def reserve(self, slot: int, size: int) -> None:
        if slot == len(self.slots) or self.slots[slot].nbytes < size:
            larger = scratch(self.device, size)
            self.generation += 1  # first: kernels must never go on with a slot that has been freed
            self.slots[slot : slot + 1] = [larger]

    def find(self, buffer: Buffer, blocks: Sequence[Block]) -> Memory:
        """A buffer's slot, or the host block that it is mapped onto."""
        if not buffer.block:
            return self.slots[buffer.start]
        array, address = blocks[buffer.block]
        if address not in self._mapped:
            self._mapped[address] = weakref.ref(array), over_host(self.device, array)
        return self._mapped[address][1]

    def release_unheld_blocks(self) -> None:
        unheld = [address for address, (array, _) in self._mapped.items() if array() is None]
        self.generation += bool(unheld)  # first, as in `reserve`
        for address in unheld:
            del self._mapped[address]
