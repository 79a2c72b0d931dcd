"""The operations on the CPU."""

from collections.abc import Sequence
from typing import Any, Literal

from caffe_lite.core.weights import Weights
from caffe_lite.cpu import chain, convolution, direct, inner_product, pooling
from caffe_lite.cpu.loader import load_kernel
from caffe_lite.cpu.recording import Launch, Recording
from caffe_lite.cpu.strided import strided_launch
from caffe_lite.cpu.target import target
from caffe_lite.ops import Epilogue, Ops, Tensor, Window
from caffe_lite.ops.base import CHANNELS_LAST, Reduction
from caffe_lite.ops.formula import Steps, power
from caffe_lite.ops.program import Runner, Step
from caffe_lite.ops.window import Pair
from caffe_lite.support.memory import GrowingBlock


def _as_map(rows: Tensor) -> Tensor:
    return rows.unsqueeze(2).unsqueeze(2)


class CpuOps(Ops):
    side = "cpu"

    def _add(self, launch: Launch, flops: float = 0) -> None:
        values = [*launch.arguments.values(), *launch.arguments.get("table", ())]
        self.record(
            launch.label or launch.kernel.name, launch, [value for value in values if type(value) is Tensor], flops
        )

    def elementwise(self, steps: Steps, numbers: list[float], operands: Sequence[Tensor], out: Tensor) -> None:
        launch = strided_launch("elementwise", [out, *operands], numbers, 8 + 2 * len(steps), steps=steps)
        self._add(launch._replace(label="copy") if len(steps) == 1 else launch)

    def reduce_into(self, kind: Reduction, x: Tensor, out: Tensor, factor: float) -> None:
        count, stride, lanes = x.shape[-1], x.strides[-1], target().lanes
        starts = Tensor(x.buffer, out.shape, x.strides[:-1], x.offset)
        along = lanes if stride == 1 and count >= lanes else 0
        piece = max(4096 // (count + 1), 1 if along else 2 * lanes)
        extras = count, stride, float(factor)
        self._add(strided_launch("reduce", [out, starts], extras, 8 * count, piece, kind=kind, along=along))

    def softmax(self, x: Tensor, axis: int) -> Tensor:
        count = x.shape[axis]
        if x.strides[axis] == 1 and count >= target().lanes:
            return super().softmax(x, axis)
        out = self.empty(x.shape, x.order)
        starts, extras = [y.narrow(axis, 0, 1) for y in (out, x)], (count, out.strides[axis], x.strides[axis])
        self._add(strided_launch("softmax", starts, extras, 128 * count))
        return out

    def convolve(self, x: Tensor, weights: Weights, window: Window, epilogue: Epilogue, out: Tensor) -> None:
        launches = convolution.launches(self, x, weights, window, epilogue, out)
        for launch in launches:
            self._add(launch, 2 * out.count * weights.shape[1] * window.kernel[0] * window.kernel[1] / len(launches))

    def inner_product(self, x: Tensor, weights: Weights, epilogue: Epilogue, out: Tensor) -> None:
        flops = 2 * out.count * x.shape[1]
        if inner_product.can_skip(x, weights):
            launch, sums = inner_product.skipping(self, x, weights)
            self._add(launch, flops)
            self.apply(self.reduce("sum", sums, [0]), epilogue, out)
            return
        epilogue = epilogue._replace(residual=epilogue.residual and _as_map(epilogue.residual))
        if x.shape[0] <= inner_product.FEW_ROWS:
            launch = inner_product.streamed(self, x, weights, epilogue, _as_map(out))
        else:
            launch = direct.direct(self, _as_map(x), weights, Window((1, 1)), epilogue, _as_map(out))
        self._add(launch, flops)

    def pool(
        self, kind: Literal["max", "average"], x: Tensor, window: Window, counted: Sequence[Pair], out: Tensor
    ) -> None:
        self._add(pooling.pooling(kind, self.channels_last(x), window, counted, out))

    def normalise_across_channels(self, x: Tensor, reach: int, k: float, alpha: float, beta: float) -> Tensor:
        if reach > pooling.LRN_REACH:
            return super().normalise_across_channels(x, reach, k, alpha, beta)
        out = self.empty(x.shape, CHANNELS_LAST)
        self._add(pooling.lrn(self.channels_last(x), reach, lambda x, total: x * power(k + alpha * total, -beta), out))
        return out

    def launch(self, kernel: str, items: int, cost: float, **arguments: Any) -> None:
        if items:
            self._add(Launch(load_kernel(kernel), items, 16 * (cost + 1), arguments))

    def receive(self, x: Tensor) -> Tensor:
        return x

    def send(self, x: Tensor, out: Tensor | None = None) -> Tensor:
        return x if out is None else self.copy(x, out)

    def rewrite(self, steps: list[Step]) -> list[Step]:
        return chain.join_steps(steps, self.program.threads)

    def prepare(self, steps: Sequence[Step]) -> None:
        """The program itself lays out host memory."""

    def link(self, steps: Sequence[Step]) -> Runner:
        scratch = self.program.workspace.shared("scratch", GrowingBlock)
        return Recording([step.launch for step in steps], self.program.threads, scratch)
