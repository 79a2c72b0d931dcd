"""Maximum and average pooling of channels-last maps. An item is one row of outputs."""

from caffe_lite.cpu.kernels.support.control import loop
from caffe_lite.cpu.kernels.support.signature import Body
from caffe_lite.cpu.kernels.support.vector import Int, Pointer, Variable, Vector, larger, smaller

_LOWEST = -(2 - 2**-23) * 2.0**127  # of float32


def _overlap(start: Int, size: Int, low: Int | int, high: Int) -> Int:
    return smaller(start + size, high) - larger(start, low)


def build(lanes: int, vectors: int, average: bool) -> Body:
    def run(
        first: Int, last: Int, scratch: Pointer, x: Pointer, x_pitch: Int, row_mask: Int, height: Int, width: Int,
        channels: Int, y: Pointer, pitch: Int, out_height: Int, out_width: Int, kernel_height: Int, kernel_width: Int,
        row_stride: Int, column_stride: Int, pad_top: Int, pad_left: Int,
        counted_top: Int, counted_bottom: Int, counted_left: Int, counted_right: Int,
    ) -> None:  # fmt: skip
        def pool(source: Pointer, line: Int, rows: Int, columns: Int, counted: Int, target: Pointer) -> None:
            factor = (1 / counted.as_number()).splat(lanes)
            with loop(0, channels, lanes * vectors) as block:
                starts = [smaller(block + v * lanes, channels - lanes) for v in range(vectors)]
                results = [Variable(Vector.full(lanes, 0 if average else _LOWEST)) for _ in starts]
                with loop(line, line + rows) as row, loop(0, columns) as column:
                    for result, start in zip(results, starts):
                        value = (source + ((row & row_mask) * width + column) * x_pitch + start).load(lanes)
                        result.value = result.value + value if average else result.value.at_least(value)
                for result, start in zip(results, starts):
                    (target + start).store(result.value * factor if average else result.value)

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
