"""Launches with their arguments set once, and transfers, enqueued in order with one wait at the end."""

import struct
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from caffe_lite.acl.opencl import memory
from caffe_lite.acl.opencl.device import Device
from caffe_lite.acl.opencl.driver import Owner, calling, kernel_of
from caffe_lite.acl.opencl.enqueueing import KernelTable
from caffe_lite.acl.opencl.memory import Memory, Slots
from caffe_lite.acl.opencl.sources import Source
from caffe_lite.backend.counters import counters
from caffe_lite.backend.tensor import ARENA, Buffer, Tensor
from caffe_lite.errors import DeviceError, PlanAgain
from caffe_lite.support.memory import Block
from caffe_lite.support.shapes import ceil_div

_TENSORS = ("INPUT", "OUTPUT")
_C_TYPES = {"float32": "float", "float16": "half"}


class Launch(NamedTuple):
    source: Source
    items: int
    arguments: dict[str, Any]  # by name: tensors, Memory, numbers, and lists of up to eight integers
    defines: dict[str, Any]
    group: int  # work-items in a work-group
    team: bool = False  # whether an item is a whole group, whose size the kernel relies on

    def tensors(self, kind: str) -> list[Tensor]:
        values = [self.arguments[name] for name, declared in self.source.parameters.items() if declared == kind]
        return [value for value in values if isinstance(value, Tensor)]


class Transfer(NamedTuple):
    """All of a device buffer, to or from consecutive values of a host buffer."""

    upward: bool
    device: Buffer
    host: Buffer
    host_offset: int


def _encode(name: str, kind: str, value: Any) -> bytes:
    if kind == "float":
        with np.errstate(over="ignore"):
            return np.float32(value).tobytes()
    try:
        return struct.pack("8i", *value, *[0] * (8 - len(value))) if kind == "int8" else struct.pack("i", value)
    except struct.error as error:
        raise DeviceError(f"its {name}, {value}, does not fit the kernel's 32-bit integers") from error


class Kernel(Owner):
    """A launch that is ready to be enqueued."""

    def __init__(self, device: Device, launch: Launch) -> None:
        super().__init__()
        source, arguments, defines = launch.source, launch.arguments | {"items": launch.items}, dict(launch.defines)
        if unknown := arguments.keys() ^ source.parameters.keys():
            raise TypeError(f"the kernel {source.name} and its launch differ in the arguments {sorted(unknown)}")
        self._constants: list[Memory] = []  # a kernel does not keep its arguments alive
        self.movable: list[tuple[int, Buffer]] = []
        values: list[Any] = []
        for name, kind in source.parameters.items():
            value = arguments[name]
            if kind not in _TENSORS:
                values.append(_encode(name, kind, value))
                continue
            place: Any = value.buffer if isinstance(value, Tensor) else value
            if isinstance(place, Buffer) and place.constant is not None:
                place = memory.constant(device, place.constant)
            if isinstance(place, Memory):
                self._constants.append(place)
            else:
                self.movable.append((len(values), place))
            values += [getattr(place, "handle", None), _encode(name, "int", getattr(value, "offset", 0))]
            defines[f"{name}_TYPE"] = _C_TYPES[place.dtype]

        header = "".join(f"#define {name} {int(v) if isinstance(v, bool) else v}\n" for name, v in defines.items())
        program = device.program(source.name, header + source.text)
        with calling(f"set up the kernel {source.name}") as cl:
            self.handle = kernel_of(cl, program, source.name)
            set_bytes = getattr(self.handle, "_set_arg_buf", self.handle.set_arg)  # a hundred times as fast
            for index, value in enumerate(values):
                if value is not None:  # else the replay will set it
                    (set_bytes if isinstance(value, bytes) else self.handle.set_arg)(index, value)
            limit = self.handle.get_work_group_info(cl.kernel_work_group_info.WORK_GROUP_SIZE, device.handle)
        group = min(launch.group, limit, device.largest_group)
        if launch.team and group < launch.group:
            device.largest_group = max(group, 1)
            raise PlanAgain(f"the kernel {source.name} needs groups of {launch.group}, and the device allows {group}")
        self.items = (launch.items if launch.team else ceil_div(launch.items, group)) * group
        self.group = group


def _check_status(events: Sequence[Any]) -> None:
    """A queue may finish without complaint after a command has failed. Those that waited for it fail with it."""
    for event in events:
        if (status := event.command_execution_status) < 0:
            raise DeviceError(f"could not run a kernel: the driver ended it with the status {status}")


class Replay:
    def __init__(self, slots: Slots, commands: Sequence[tuple[Kernel | Transfer, int]]) -> None:
        """Commands come with their layers."""
        self._slots = slots
        self._commands = commands
        self._table = KernelTable(
            [(c.handle.int_ptr, c.items, c.group) if isinstance(c, Kernel) else None for c, _ in commands]
        )
        self._movable: dict[int, list[tuple[Kernel, int, Buffer]]] = {}  # arguments, by the block that they lie in
        for kernel in (command for command, _ in commands if isinstance(command, Kernel)):
            for index, buffer in kernel.movable:
                self._movable.setdefault(buffer.block, []).append((kernel, index, buffer))
        self._bound: dict[int, object] = {}

    def _bind(self, blocks: Sequence[Block]) -> None:
        self._slots.release_unheld_blocks()
        for block, arguments in self._movable.items():
            place = self._slots.generation, block != ARENA and blocks[block].address
            if place != self._bound.get(block):
                self._bound[block] = None  # in case of an interrupt
                for kernel, index, buffer in arguments:
                    kernel.handle.set_arg(index, self._slots.find(buffer, blocks).handle)
                self._bound[block] = place

    def __call__(self, blocks: Sequence[Block]) -> None:
        queue, layer = self._slots.device.queue, None
        try:
            with calling("run a kernel") as cl:
                self._bind(blocks)
                events = []  # letting go of a transfer's event would wait for it
                try:
                    index = self._table.enqueue(cl, queue, 0)
                    while index < len(self._commands):
                        command, layer = self._commands[index]
                        if isinstance(command, Transfer):
                            events.append(self._transfer(cl, command, blocks))
                        else:  # the driver refused it, and pyopencl can say why
                            cl.enqueue_nd_range_kernel(queue, command.handle, (command.items,), (command.group,))
                        index = self._table.enqueue(cl, queue, index + 1)
                    layer = None
                    if not isinstance(self._commands[-1][0], Transfer):
                        events.append(cl.enqueue_marker(queue))
                finally:
                    queue.finish()
                _check_status(events)
        except DeviceError as error:
            error.layer = layer
            raise

    def _transfer(self, cl: Any, transfer: Transfer, blocks: Sequence[Block]) -> Any:
        """For a mapped buffer both ends are the same memory, and the driver copies nothing."""
        start, queue = transfer.host.start + transfer.host_offset, self._slots.device.queue
        host = blocks[transfer.host.block].array[start : start + transfer.device.count]
        handle = self._slots.find(transfer.device, blocks).handle
        if transfer.upward:
            counters.uploads += 1
            counters.upload_bytes += host.nbytes
            return cl.enqueue_copy(queue, handle, host, is_blocking=False)
        counters.downloads += 1
        counters.download_bytes += host.nbytes
        return cl.enqueue_copy(queue, host, handle, is_blocking=False)
