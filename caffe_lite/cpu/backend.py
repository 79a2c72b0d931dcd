"""The operations on the CPU, and the factory that picks each convolution's algorithm."""

from collections.abc import Sequence
from operator import itemgetter
from typing import Any, Literal

import numpy as np

from caffe_lite.cpu import depthwise, direct, winograd
from caffe_lite.cpu.loader import load_kernel
from caffe_lite.cpu.packing import output_arguments, to_bfloat16
from caffe_lite.cpu.recording import Launch, Recording
from caffe_lite.cpu.strided import strided_launch
from caffe_lite.cpu.target import target
from caffe_lite.memory import GrowingBlock
from caffe_lite.ops import Epilogue, Ops, Tensor, Window
from caffe_lite.ops.base import Reduction
from caffe_lite.ops.formula import Steps
from caffe_lite.ops.program import Runner, Step
from caffe_lite.ops.window import Pair
from caffe_lite.weights import Weights

_STREAMED_ROWS = 3  # up to this many samples, a product is bound by reading its weights, and packing gains nothing
_STREAMS = 4
_WINOGRAD_GROUPS = 4  # each group is a launch of its own


def _as_map(rows: Tensor) -> Tensor:
    return rows.unsqueeze(2).unsqueeze(2)


class CpuOps(Ops):
    side = "cpu"

    def _add(self, label: str, launch: Launch, flops: float = 0) -> None:
        values = [*launch.arguments.values(), *launch.arguments.get("table", ())]
        self.record(label, launch, [value for value in values if type(value) is Tensor], flops)

    def elementwise(self, steps: Steps, numbers: list[float], operands: Sequence[Tensor], out: Tensor) -> None:
        launch = strided_launch("elementwise", [out, *operands], numbers, 8 + 2 * len(steps), steps=steps)
        self._add("copy" if len(steps) == 1 else "elementwise", launch)

    def reduce_into(self, kind: Reduction, x: Tensor, out: Tensor, factor: float) -> None:
        count, stride, lanes = x.shape[-1], x.strides[-1], target().lanes
        starts = Tensor(x.buffer, out.shape, x.strides[:-1], x.offset)
        along = lanes if stride == 1 and count >= lanes else 0
        piece = max(4096 // (count + 1), 1 if along else 2 * lanes)
        extras = count, stride, float(factor)
        self._add(kind, strided_launch("reduce", [out, starts], extras, 8 * count, piece, kind=kind, along=along))

    def convolve(self, x: Tensor, weights: Weights, window: Window, epilogue: Epilogue, out: Tensor) -> None:
        (channels, inputs, kh, kw), groups = weights.shape, x.shape[1] // weights.shape[1]
        flops, group_channels = 2 * out.count * inputs * kh * kw, channels // groups
        whole_map = groups == 1 and out.shape[2:] == (1, 1) and x.shape[2:] == window.kernel == window.extent
        if whole_map and window.pad == (0, 0) and x.shape[0] <= _STREAMED_ROWS:
            self._stream(self.contiguous(x), weights, epilogue, out)
        elif inputs == 1 and groups > 1 and group_channels < target().lanes and kh * kw <= depthwise.MOST_TAPS:
            self._add(*depthwise.depthwise(self, x, weights, window, epilogue, out), flops)
        elif groups <= _WINOGRAD_GROUPS and (
            side := winograd.best_side(inputs, window, (out.shape[0], group_channels, *out.shape[2:]))
        ):
            x = self.channels_last(x)
            for group in range(groups):
                share = slice(group * group_channels, (group + 1) * group_channels)
                part = weights if groups == 1 else weights.rearranged((group, groups, "group"), itemgetter(share))
                residual = epilogue.residual and epilogue.residual.narrow(1, share.start, group_channels)
                launches = winograd.winograd(
                    self, x.narrow(1, group * inputs, inputs), part, window,
                    epilogue.select(share)._replace(residual=residual), out.narrow(1, share.start, group_channels), side,
                )  # fmt: skip
                for launch in launches:
                    self._add(f"winograd F({side},{kh})", launch, flops / groups / len(launches))
        else:
            self._add(*direct.direct(self, x, weights, window, epilogue, out), flops)

    def inner_product(self, x: Tensor, weights: Weights, epilogue: Epilogue, out: Tensor) -> None:
        epilogue = epilogue._replace(residual=epilogue.residual and _as_map(epilogue.residual))
        if x.shape[0] <= _STREAMED_ROWS:
            self._stream(self.contiguous(x), weights, epilogue, _as_map(out))
        else:
            _, launch = direct.direct(self, _as_map(x), weights, Window((1, 1)), epilogue, _as_map(out))
            self._add("matrix product", launch, 2 * out.count * x.shape[1])

    def _stream(self, x: Tensor, weights: Weights, epilogue: Epilogue, out: Tensor) -> None:
        (samples, channels), lanes = out.shape[:2], target().lanes
        inputs = x.count // samples
        half = self.program.precision == "bfloat16" and inputs % (2 * lanes) == 0
        rows = weights.derive(("rows", half), lambda array: to_bfloat16(array, lanes) if half else array)
        arguments = output_arguments(self, epilogue, out) | {
            "x": x,
            "weights": rows,
            "samples": samples,
            "inputs": inputs,
        }
        kernel = load_kernel("inner_product", lanes=lanes, outputs=_STREAMS, half=half)
        launch = Launch(kernel, -(-channels // _STREAMS), 16 * _STREAMS * (x.count + 16), arguments)
        self._add("streamed product", launch, 2 * out.count * inputs)

    def pool(
        self, kind: Literal["max", "average"], x: Tensor, window: Window, counted: Sequence[Pair], out: Tensor
    ) -> None:
        x, (n, channels, out_height, out_width) = self.channels_last(x), out.shape
        lanes = target().lanes_for(channels)
        arguments = {
            "x": x, "x_pitch": x.pitch, "height": x.shape[2], "width": x.shape[3], "channels": channels,
            "y": out, "pitch": out.pitch, "out_height": out_height, "out_width": out_width,
            "kernel_height": window.kernel[0], "kernel_width": window.kernel[1],
            "row_stride": window.stride[0], "column_stride": window.stride[1],
            "pad_top": window.pad[0], "pad_left": window.pad[1],
            "counted_top": counted[0][0], "counted_bottom": counted[0][1],
            "counted_left": counted[1][0], "counted_right": counted[1][1],
        }  # fmt: skip
        kernel = load_kernel(
            "pooling", lanes=lanes, vectors=4 if channels > 2 * lanes else 2, average=kind == "average"
        )
        cost = 6 * out_width * (channels + 16) * int(np.prod(np.minimum(window.kernel, x.shape[2:])))
        self._add(f"{kind} pooling", Launch(kernel, n * out_height, cost + 1, arguments))

    def launch(self, kernel: str, items: int, cost: float, **arguments: Any) -> None:
        if items:
            self._add(kernel, Launch(load_kernel(kernel), items, 16 * (cost + 1), arguments))

    def receive(self, x: Tensor) -> Tensor:
        return x

    def send(self, x: Tensor, out: Tensor | None = None) -> Tensor:
        return x if out is None else self.copy(x, out)

    def prepare(self, steps: Sequence[Step]) -> None:
        """The program itself lays out host memory."""

    def link(self, steps: Sequence[Step]) -> Runner:
        scratch = self.program.workspace.shared("scratch", GrowingBlock)
        return Recording([step.launch for step in steps], self.program.threads, scratch)
