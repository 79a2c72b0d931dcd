"""Maximum and average pooling of channels-last maps. An item is one row of outputs."""

import operator

from caffe_lite.cpu.kernels.support import quads
from caffe_lite.cpu.kernels.support.control import loop
from caffe_lite.cpu.kernels.support.narrow import typed
from caffe_lite.cpu.kernels.support.signature import Body
from caffe_lite.cpu.kernels.support.vector import FLOAT, Int, Pointer, Variable, Vector, larger, smaller


def _overlap(start: Int, size: Int, low: Int | int, high: Int) -> Int:
    return smaller(start + size, high) - larger(start, low)


def build(lanes: int, vectors: int, average: bool, dtypes: tuple[str, str], keeps_bytes: bool) -> Body:
    """`dtypes` are x's and y's. `codes` has four rows: a factor and an offset for x's bytes, and then for y's.

    With `keeps_bytes` the maximum is taken of the bytes themselves, four to a lane.
    """
    span = 4 * lanes if keeps_bytes else lanes  # channels in a vector
    combine = operator.add if average else quads.largest if keeps_bytes else Vector.at_least

    def run(
        first: Int, last: Int, scratch: Pointer, x: Pointer, x_pitch: Int, row_mask: Int, height: Int, width: Int,
        channels: Int, y: Pointer, pitch: Int, out_height: Int, out_width: Int, kernel_height: Int, kernel_width: Int,
        row_stride: Int, column_stride: Int, pad_top: Int, pad_left: Int,
        counted_top: Int, counted_bottom: Int, counted_left: Int, counted_right: Int, floor: Vector, codes: Pointer,
    ) -> None:  # fmt: skip
        x, y = typed(x, dtypes[0]), typed(y, dtypes[1])
        neutral = Vector.full(lanes, 0) if average or keeps_bytes else floor.splat(lanes)

        def recoded(values: Vector, side: int, channel: Int) -> Vector:
            if dtypes[side] != "int8":
                return values
            factors, offsets = ((codes + channels * (2 * side + row) + channel).load(lanes) for row in range(2))
            return values.multiply_add(factors, offsets)

        def load(pixel: Pointer, channel: Int) -> Vector:
            if keeps_bytes:
                return (pixel + channel).to(FLOAT).load(lanes)
            return recoded((pixel + channel).load(lanes), 0, channel)

        def store(pixel: Pointer, channel: Int, values: Vector) -> None:
            if keeps_bytes:
                return (pixel + channel).to(FLOAT).store(values)
            (pixel + channel).store(recoded(values, 1, channel))

        def pool(source: Pointer, line: Int, rows: Int, columns: Int, counted: Int, target: Pointer) -> None:
            factor = (1 / counted.as_number()).splat(lanes)
            with loop(0, channels, span * vectors) as block:
                starts = [smaller(block + v * span, channels - span) for v in range(vectors)]
                results = [Variable(neutral) for _ in starts]
                with loop(line, line + rows) as row, loop(0, columns) as column:
                    pixel = source + ((row & row_mask) * width + column) * x_pitch
                    for result, start in zip(results, starts):
                        result.value = combine(result.value, load(pixel, start))
                for result, start in zip(results, starts):
                    store(target, start, result.value * factor if average else result.value)

        with loop(first, last) as item:
            top = item % out_height * row_stride - pad_top
            rows = _overlap(top, kernel_height, 0, height)
            counted_rows = _overlap(top, kernel_height, counted_top, counted_bottom)
            line = item // out_height * height + larger(top, 0)
            with loop(0, out_width) as column:
                left = column * column_stride - pad_left
                columns = _overlap(left, kernel_width, 0, width)
                counted = counted_rows * _overlap(left, kernel_width, counted_left, counted_right)
                target = y + (item * out_width + column) * pitch
                pool(x + larger(left, 0) * x_pitch, line, rows, columns, counted, target)

    return run
