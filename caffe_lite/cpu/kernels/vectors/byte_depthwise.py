"""Depthwise convolution of bytes. A word takes one channel from four rows, so a dot product does a column of taps.

The columns slide through the registers. An item is one row of outputs. Inputs outside the map are read from `zeros`.
"""

import functools
from collections.abc import Callable

from caffe_lite.cpu.kernels.support.control import loop
from caffe_lite.cpu.kernels.support.epilogue import Maps, Output, Sums, finish_integers, starting_sums
from caffe_lite.cpu.kernels.support.narrow import Bytes
from caffe_lite.cpu.kernels.support.quads import Dot, words_of
from caffe_lite.cpu.kernels.support.signature import Body
from caffe_lite.cpu.kernels.support.vector import FLOAT, Int, Pointer, Variable, Vector, choose, smaller


def build(
    lanes: int, strip: int, kernel: tuple[int, int], stride: int, dilation: tuple[int, int], dot: str, maps: Maps
) -> Body:  # fmt: skip
    """`stride` is along the row. Weights are (block of four vectors, kernel column, four rows, channel, row)."""
    (rows, columns), (row_gap, column_gap) = kernel, dilation
    reads = sorted({o * stride + j * column_gap for o in range(strip) for j in range(columns)})
    kept = [read for read in reads if read + strip * stride in reads]  # which the strip before has loaded
    block, column_vectors = 4 * lanes, 4 * len(range(0, rows, 4))

    def add_products(sums: Sums, read: int, column: list[Vector], factors: Callable[[int], Vector]) -> None:
        for j in range(columns):
            o, between = divmod(read - j * column_gap, stride)
            for index, words in enumerate(column if 0 <= o < strip and not between else ()):
                total = sums[o][index % 4]
                total.value = Dot(dot)(words, factors(j * column_vectors + index), total.value)

    def run(
        first: Int, last: Int, scratch: Pointer, x: Pointer, x_pitch: Int, row_mask: Int, height: Int, width: Int,
        zeros: Pointer, weights: Pointer, row_stride: Int, pad_top: Int, pad_left: Int, out_height: Int,
        out_width: Int, output: Output,
    ) -> None:  # fmt: skip
        output = output.typed(maps)

        def convolve_row(item: Int, lines: list[tuple[Bytes, Int]], channel: Int, taps: Pointer) -> None:
            channels = [channel + v * lanes for v in range(4)]

            def load_column(column: Int) -> list[Vector]:
                places = [choose(column.is_index(reach), start + column * x_pitch, zeros_at) for start, reach in starts]
                parts = [place.to(FLOAT).load(lanes) for place in places]
                return [words for i in range(0, rows, 4) for words in words_of(parts[i : i + 4])]

            zeros_at = Bytes.at(zeros) + channel
            starts = [(start + channel, reach) for start, reach in lines]
            window = {read: [Variable(words) for words in load_column(read - pad_left)] for read in kept}
            with loop(0, out_width, strip) as column:
                sums = starting_sums(strip, channels, lanes, output)
                factors = functools.cache(lambda index: (taps + index * lanes).load(lanes))
                for read in reads:
                    if read in kept:
                        inputs = [words.value for words in window[read]]
                    else:
                        inputs = load_column(column * stride - pad_left + read)
                    add_products(sums, read, inputs, factors)
                    for variable, words in zip(window.get(read - strip * stride, ()), inputs):
                        variable.value = words
                # The true last pixel is stored last.
                pixels = [item * out_width + smaller(column + o, out_width - 1) for o in range(strip)]
                finish_integers(sums[::-1], pixels[::-1], channels, output)

        with loop(first, last) as item:
            first_line, top = item // out_height * height, item % out_height * row_stride - pad_top
            lines = []  # where each starts, and how many of its pixels lie in the map
            for line in (top + i * row_gap for i in range(rows)):
                start = Bytes.at(x) + ((first_line + line) & row_mask) * width * x_pitch
                lines.append((start, choose(line.is_index(height), width, 0)))
            with loop(0, output.channels, block) as start_channel:
                taps = weights + start_channel * (columns * column_vectors // 4)
                convolve_row(item, lines, smaller(start_channel, output.channels - block), taps)

    return run
