"""Maximum and average pooling of channels-last maps. An item is one row of outputs."""

from __future__ import annotations

import numpy as np

from caffe_lite.cpu.kernels.support.compiler import Body, Floats
from caffe_lite.cpu.kernels.support.vector import Int, Pointer, Variable, Vector, at, generated, loop, smaller

_LOWEST = float(np.finfo(np.float32).min)


def build(lanes: int, vectors: int, average: bool) -> Body:
    @generated
    def pool(
        source: tuple[Pointer, Int, Int, Int], line: Int, rows: Int, columns: Int, factor: Vector,
        y: Pointer, channels: Int,
    ) -> None:  # fmt: skip
        x, row_mask, row_step, step = source
        with loop(0, channels, lanes * vectors) as block:
            starts = [smaller(block + v * lanes, channels - lanes) for v in range(vectors)]
            results = [Variable(Vector.full(lanes, 0 if average else _LOWEST)) for _ in starts]
            with loop(line, line + rows) as row, loop(0, columns) as column:
                for result, start in zip(results, starts):
                    value = (x + ((row & row_mask) * row_step + column * step) + start).load(lanes)
                    result.value = result.value + value if average else result.value.at_least(value)
            for result, start in zip(results, starts):
                (y + start).store(result.value * factor.splat(lanes) if average else result.value)

    def run(
        first: int, last: int, scratch: Floats, x: Floats, x_pitch: int, row_mask: int, height: int, width: int,
        channels: int, y: Floats, pitch: int, out_height: int, out_width: int, kernel_height: int, kernel_width: int,
        row_stride: int, column_stride: int, pad_top: int, pad_left: int,
        counted_top: int, counted_bottom: int, counted_left: int, counted_right: int,
    ) -> None:  # fmt: skip
        for item in range(first, last):
            top = item % out_height * row_stride - pad_top
            rows = min(top + kernel_height, height) - max(top, 0)
            counted_rows = min(top + kernel_height, counted_bottom) - max(top, counted_top)
            line = item // out_height * height + max(top, 0)
            for column in range(out_width):
                left = column * column_stride - pad_left
                columns = min(left + kernel_width, width) - max(left, 0)
                counted = counted_rows * (min(left + kernel_width, counted_right) - max(left, counted_left))
                source = at(x, max(left, 0) * x_pitch), row_mask, width * x_pitch, x_pitch
                factor, target = np.float32(1) / np.float32(counted), at(y, (item * out_width + column) * pitch)
                pool(source, line, rows, columns, factor, target, channels)

    return run
