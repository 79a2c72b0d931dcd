"""The operations on the CPU."""

from collections.abc import Sequence
from typing import Any

from caffe_lite.cpu import chain, depthwise, direct, inner_product, pooling, winograd
from caffe_lite.cpu.loader import load_kernel
from caffe_lite.cpu.replay import Launch, Replay, add_launch, scratch_count
from caffe_lite.cpu.strided import strided_launch
from caffe_lite.cpu.target import target
from caffe_lite.ops.backend import CHANNELS_LAST, Backend, Pooling, Reduction
from caffe_lite.ops.formula import Steps, power
from caffe_lite.ops.program import Program, Runner, Step
from caffe_lite.ops.tensor import Tensor
from caffe_lite.ops.window import Pair, Window

_FOLDING = 4  # the cost of moving one value, in vector multiply-adds


class CpuBackend(Backend):
    name = "cpu"
    algorithms = inner_product.SKIPPING, inner_product.STREAMED, depthwise.DEPTHWISE, direct.DIRECT, winograd.WINOGRAD

    def __init__(self, program: Program) -> None:
        super().__init__(program)
        self.lanes = target().lanes
        self.cache_floats = program.options.threads * target().cache_floats
        self._scratch_start = 0

    def elementwise(self, steps: Steps, numbers: list[float], operands: Sequence[Tensor], out: Tensor) -> None:
        launch = strided_launch("elementwise", [out, *operands], numbers, 8 + 2 * len(steps), steps=steps)
        add_launch(self, launch._replace(label="copy") if len(steps) == 1 else launch)

    def reduce_into(self, kind: Reduction, x: Tensor, out: Tensor, factor: float) -> None:
        count, stride, lanes = x.shape[-1], x.strides[-1], target().lanes
        starts = Tensor(x.buffer, out.shape, x.strides[:-1], x.offset)
        along = lanes if stride == 1 and count >= lanes else 0
        piece = max(4096 // (count + 1), 1 if along else 2 * lanes)
        extras = count, stride, float(factor)
        add_launch(self, strided_launch("reduce", [out, starts], extras, 8 * count, piece, kind=kind, along=along))

    def softmax(self, x: Tensor, axis: int, out: Tensor) -> Tensor:
        count = x.shape[axis]
        if x.strides[axis] == 1 and count >= target().lanes:
            return super().softmax(x, axis, out)
        starts, extras = [y.narrow(axis, 0, 1) for y in (out, x)], (count, out.strides[axis], x.strides[axis])
        add_launch(self, strided_launch("softmax", starts, extras, 128 * count))
        return out

    def pool(self, kind: Pooling, x: Tensor, window: Window, counted: Sequence[Pair], out: Tensor) -> None:
        add_launch(self, pooling.pooling(kind, self.channels_last(x), window, counted, out))

    def normalise_across_channels(self, x: Tensor, reach: int, k: float, alpha: float, beta: float) -> Tensor:
        if reach > pooling.LRN_REACH:
            return super().normalise_across_channels(x, reach, k, alpha, beta)
        out = self.empty(x.shape, CHANNELS_LAST)
        add_launch(
            self, pooling.lrn(self.channels_last(x), reach, lambda x, total: x * power(k + alpha * total, -beta), out)
        )
        return out

    def launch(self, kernel: str, items: int, cost: float, **arguments: Any) -> None:
        if items:
            add_launch(self, Launch(load_kernel(kernel), items, 16 * (cost + 1), arguments))

    def folding_cost(self, count: int) -> float:
        return _FOLDING * count

    def receive(self, x: Tensor) -> Tensor:
        return x

    def send(self, x: Tensor, out: Tensor | None = None) -> Tensor:
        return x if out is None else self.copy(x, out)

    def merge(self, steps: list[Step[Any]]) -> list[Step[Any]]:
        return chain.join_steps(steps, self.program.options.threads)

    def prepare(self, steps: Sequence[Step[Launch]]) -> None:
        self._scratch_start = self.program.arena_count
        self.program.arena_count += self.program.options.threads * scratch_count([step.launch for step in steps])

    def link(self, steps: Sequence[Step[Launch]]) -> Runner:
        return Replay([step.launch for step in steps], self.program.options.threads, self._scratch_start)
