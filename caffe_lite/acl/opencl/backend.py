"""The operations on an OpenCL device."""

import contextlib
import math
from collections.abc import Iterator, Sequence
from typing import Any

from caffe_lite.acl.opencl import depthwise, direct, streamed, strided, tiles, tuning, winograd
from caffe_lite.acl.opencl.launcher import Launcher
from caffe_lite.acl.opencl.memory import Slots, assign_slots, bytes_of
from caffe_lite.acl.opencl.replay import Kernel, Launch, Replay, Transfer
from caffe_lite.acl.opencl.sources import source
from caffe_lite.acl.opencl.variant import CPU_PATCH_CHANNELS, vector_defines
from caffe_lite.backend.algorithms import Convolution
from caffe_lite.backend.arena import lifetimes
from caffe_lite.backend.counters import counters
from caffe_lite.backend.program import Runner, Step
from caffe_lite.backend.tensor import ARENA, Buffer, Tensor, dense_strides
from caffe_lite.core.dtypes import FLOAT16
from caffe_lite.errors import DeviceError
from caffe_lite.ops.formula import Steps
from caffe_lite.ops.nodes import (
    Convolve,
    Copy,
    Join,
    NormaliseAcrossChannels,
    Pad,
    Pool,
    Product,
    Reduce,
    Reduction,
    Softmax,
)
from caffe_lite.ops.value import Map
from caffe_lite.ops.window import Window
from caffe_lite.support.shapes import ceil_div

_POOLING_PAIRS = (
    ("height", "width"), ("kernel_height", "kernel_width"), ("row_stride", "column_stride"), ("pad_top", "pad_left"),
    ("counted_top", "counted_bottom"), ("counted_left", "counted_right"),
)  # fmt: skip
_WIDEST_REACH = 8  # lrn.cl unrolls its window
_LONGEST_REDUCTION, _PIECE = 1 << 14, 1 << 10  # values
_WORTH_A_GROUP = 256  # operations; on a CPU device, an item this costly is scheduled on its own


@contextlib.contextmanager
def _blaming(step: Step[Any]) -> Iterator[None]:
    try:
        yield
    except DeviceError as error:
        error.layer = step.origin.layer
        raise


def _require_countable(window: Window) -> None:
    """Kernels add and multiply these in 32 bits, and a position that wrapped would lie outside its array."""
    if max(*window.extent, *window.stride, *window.pad) > 1 << 24:
        raise DeviceError(f"its {window} does not fit the kernel's 32-bit integers")


class OpenCLBackend(Launcher):
    algorithms = streamed.SKIPPING, streamed.STREAMED, depthwise.DEPTHWISE, direct.DIRECT, winograd.WINOGRAD
    narrow_dtypes = (FLOAT16,)
    reads_narrow = Map, Convolve, Product, Pool, NormaliseAcrossChannels, Reduce, Softmax, Pad
    writes_narrow = Map, Convolve, Pool, NormaliseAcrossChannels, Join, Copy
    narrow_allowance = 2  # Winograd's smallest tile, beside its largest

    # Kernels.

    def elementwise(self, steps: Steps, numbers: list[float], operands: Sequence[Tensor], out: Tensor) -> None:
        for launch in strided.elementwise(self.variant, steps, numbers, operands, out):
            self.add("copy" if len(steps) == 1 else "elementwise", launch)

    def reduce_into(self, kind: Reduction, x: Tensor, out: Tensor, factor: float) -> None:
        if x.shape[-1] > _LONGEST_REDUCTION:
            x = self._reduced_in_pieces(kind, x)
        for launch in strided.reduce(self.variant, kind == "max", x, out, factor):
            self.add(kind, launch)

    def _reduced_in_pieces(self, kind: Reduction, x: Tensor) -> Tensor:
        """One value for each piece of the last axis, so that no item or team has a whole plane."""
        last = len(x.shape) - 1
        pieces, rest = divmod(x.shape[last], _PIECE)
        parts = self.empty((*x.shape[:last], pieces + bool(rest)))
        self.reduce_into(kind, x.windows(last, _PIECE, _PIECE), parts.narrow(last, 0, pieces), 1)
        if rest:
            remainder = x.narrow(last, pieces * _PIECE, rest).unsqueeze(last)
            self.reduce_into(kind, remainder, parts.narrow(last, pieces, 1), 1)
        return parts

    def convolve(self, convolution: Convolution) -> None:
        _require_countable(convolution.problem.window)
        _, algorithm, variant = tuning.choose(self, convolution, self.choices(convolution.problem))
        algorithm.lower(self, convolution, variant)

    def folding_cost(self, count: int) -> float:
        return tiles.copy_estimate(self.device, self.variant, count)

    def pool(self, work: Pool, x: Tensor, out: Tensor, encodings: object) -> None:
        kind, window, counted, floor = work
        _require_countable(window)
        self.require_short_loops(math.prod(map(min, window.kernel, x.shape[2:])))
        x, channels = self.channels_last(x), out.shape[1]
        lanes = self.variant.lanes_for(channels)
        vectors = 1 if self.variant.is_gpu or channels % lanes else 4
        items, arguments = self.variant.patches(out.shape, 1, lanes * vectors)
        arguments |= {"channels": channels, "x_pitch": x.pitch, "pitch": out.pitch}
        pairs = x.shape[2:], window.kernel, window.stride, window.pad, *counted
        for names, pair in zip(_POOLING_PAIRS, pairs, strict=True):
            arguments |= dict(zip(names, pair))
        defines = vector_defines(lanes, [channels, x.offset, x.pitch, out.offset, out.pitch])
        defines |= {"VECTORS": vectors, "AVERAGE": kind == "average"}
        launch = Launch(
            source("pooling"), items, {"x": x, "y": out, "least": floor, **arguments}, defines, self.variant.group
        )
        self.add(f"{kind} pooling", launch)

    def normalise_across_channels(self, work: NormaliseAcrossChannels, x: Tensor, out: Tensor) -> None:
        reach, k, alpha, beta = work
        if reach > _WIDEST_REACH:
            return super().normalise_across_channels(work, x, out)
        x, is_gpu = self.channels_last(x), self.variant.is_gpu
        items, patches = self.variant.patches(x.shape, 1, 1)
        arguments = {"x": x, "x_pitch": x.pitch, "channels": x.shape[1], "y": out, "k": k, "alpha": alpha, "beta": beta}
        defines = vector_defines(1 if is_gpu else self.variant.lanes, [x.shape[1], x.offset, x.pitch])
        defines |= {"REACH": reach, "SPAN": 1 if is_gpu else CPU_PATCH_CHANNELS, "THREE_QUARTERS": beta == 0.75}
        self.add("lrn", Launch(source("lrn"), items, arguments | patches, defines, self.variant.group))

    def launch(self, name: str, items: int, cost: float, **arguments: Any) -> None:
        if items:
            self.require_short_loops(cost)
            group = self.variant.group if cost >= _WORTH_A_GROUP else self.variant.fine_group
            launch = Launch(source(name), items, arguments, {}, group)
            self.add(name, launch)

    def launch_rows(self, name: str, rows: int, values: int, cost: float, **arguments: Any) -> None:
        run = 1 if self.variant.is_gpu else min(max(values, 1), _PIECE)
        self.launch(name, rows * ceil_div(values, run), run * cost, run=run, **arguments)

    # Crossings.

    def _transfer(self, upward: bool, device: Buffer, host: Buffer, host_offset: int) -> None:
        mappable = self.device.shares_memory and bytes_of(device) <= self.device.largest_buffer
        if mappable and host.block != ARENA and not host_offset and device.block == ARENA:
            device.block = host.block  # it lies in the host's own block, and nothing is copied
        self.add_step("upload" if upward else "download", Transfer(upward, device, host, host_offset), [device, host])

    def receive(self, x: Tensor) -> Tensor:
        if x.buffer.constant is not None:
            return x
        if not x.count:
            return self.empty(x.shape)
        reaches = [(size - 1) * stride for size, stride in zip(x.shape, x.strides)]
        before, buffer = -sum(min(reach, 0) for reach in reaches), Buffer(self.name, sum(map(abs, reaches)) + 1)
        self._transfer(True, buffer, x.buffer, x.offset - before)
        return Tensor(buffer, x.shape, x.strides, before)

    def send(self, x: Tensor, out: Tensor | None = None) -> Tensor:
        if out is None:
            out = Tensor(Buffer("cpu", x.count), x.shape, dense_strides(x.shape, x.order))
        if out.count:
            whole = x.buffer.side == self.name and x.buffer.count == x.count and not x.offset
            if not whole or not x.has_strides(out.strides):
                x = self.copy(x, Tensor(Buffer(self.name, x.count), out.shape, out.strides))
            self._transfer(False, x.buffer, out.buffer, out.offset)
        return out

    # Linking.

    def _slots(self) -> Slots:
        return self.program.workspace.device_memory.setdefault(self.device, Slots(self.device))

    def prepare(self, steps: Sequence[Step[Launch | Transfer]]) -> None:
        spans = lifetimes([step.buffers for step in steps], lambda b: b.side == self.name and b.block == ARENA)
        largest = assign_slots(spans)
        if sum(map(bytes_of, largest)) > self.device.memory_bytes:
            with _blaming(steps[spans[largest[0]][0]]):
                raise DeviceError(
                    f"its maps need more than the {self.device.memory_bytes / 2**30:.1f} GiB on the device"
                )
        for slot, buffer in enumerate(largest):
            with self.program.workspace.device_lock, _blaming(steps[spans[buffer][0]]):
                self._slots().reserve(slot, bytes_of(buffer))

    def link(self, steps: Sequence[Step[Launch | Transfer]]) -> Runner:
        commands: list[tuple[Kernel | Transfer, int]] = []
        with counters.timing("configure_seconds"):
            for step in steps:
                with _blaming(step):
                    command = Kernel(self.device, step.launch) if isinstance(step.launch, Launch) else step.launch
                    commands.append((command, step.origin.layer))
        return Replay(self._slots(), commands)
