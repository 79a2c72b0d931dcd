"""Depthwise convolution: channels fill the vector, and a strip of neighbouring outputs shares its loads.

It also serves groups that are narrower than a vector: each input then visits every lane of its group in turn.
An item is one row of outputs. Inputs outside the map are read from `zeros`.
"""

from caffe_lite.cpu.kernels.support.control import loop
from caffe_lite.cpu.kernels.support.epilogue import Maps, Output, Sums, finish, zero_sums
from caffe_lite.cpu.kernels.support.narrow import typed
from caffe_lite.cpu.kernels.support.signature import Body
from caffe_lite.cpu.kernels.support.vector import Int, Pointer, Variable, Vector, choose, smaller


def build(
    lanes: int, strip: int, kernel: tuple[int, int], stride: int, dilation: tuple[int, int], group: int, dtype: str,
    maps: Maps,
) -> Body:  # fmt: skip
    """`stride` is along the row, and `dtype` is x's. Weights are (vector, kernel row, turn, kernel column, lane)."""
    (rows, columns), (row_gap, column_gap) = kernel, dilation
    reads = sorted({o * stride + j * column_gap for o in range(strip) for j in range(columns)})
    turned = [lane - lane % group + (lane + 1) % group for lane in range(lanes)]

    def add_products(sums: Sums, values: list[Vector], taps: Pointer) -> None:
        factors = [(taps + j * lanes).load(lanes) for j in range(columns)]
        for read, value in zip(reads, values):
            for j, factor in enumerate(factors):
                o, between = divmod(read - j * column_gap, stride)
                if 0 <= o < strip and not between:
                    sums[o][0].value = value.multiply_add(factor, sums[o][0].value)

    def add_row(sums: Sums, inputs: list[Pointer], taps: Pointer) -> None:
        if group == 1:
            return add_products(sums, [pointer.load(lanes) for pointer in inputs], taps)
        values = [Variable(pointer.load(lanes)) for pointer in inputs]
        with loop(0, group * columns * lanes, columns * lanes) as turn:
            add_products(sums, [value.value for value in values], taps + turn)
            for value in values:
                value.value = value.value.shuffle(turned)

    def run(
        first: Int, last: Int, scratch: Pointer, x: Pointer, x_pitch: Int, row_mask: Int, height: Int, width: Int,
        zeros: Pointer, weights: Pointer, row_stride: Int, pad_top: Int, pad_left: Int, out_height: Int,
        out_width: Int, output: Output,
    ) -> None:  # fmt: skip
        x, zeros, output = typed(x, dtype), typed(zeros, dtype), output.typed(maps)
        channels = output.channels
        with loop(first, last) as item:
            first_line, top = item // out_height * height, item % out_height * row_stride - pad_top
            with loop(0, out_width, strip) as column:
                left = column * stride - pad_left
                # The true last pixel is stored last.
                pixels = [item * out_width + smaller(column + o, out_width - 1) for o in reversed(range(strip))]
                inside = [(left + read).is_index(width) for read in reads]
                inputs = []
                for line in (top + i * row_gap for i in range(rows)):
                    start = x + (((first_line + line) & row_mask) * width + left) * x_pitch
                    valid = line.is_index(height)
                    inputs.append(
                        [choose(valid & ok, start + read * x_pitch, zeros) for read, ok in zip(reads, inside)]
                    )
                with loop(0, channels, lanes) as block:
                    channel, sums = smaller(block, channels - lanes), zero_sums(strip, 1, lanes)
                    for i in range(rows):
                        taps = weights + block * (rows * group * columns) + i * group * columns * lanes
                        add_row(sums, [pointer + channel for pointer in inputs[i]], taps)
                    finish(sums[::-1], pixels, [channel], output)

    return run
