"""Depthwise convolution of bytes. A word takes one channel from four rows, so a dot product does a column of taps.

The columns slide through the registers. An item is one row of outputs. Inputs outside the map are read from `zeros`.
"""

from caffe_lite.cpu.kernels.support.control import loop
from caffe_lite.cpu.kernels.support.epilogue import Maps, Output, finish_integers, starting_sums
from caffe_lite.cpu.kernels.support.narrow import Bytes
from caffe_lite.cpu.kernels.support.quads import Dot, words_of
from caffe_lite.cpu.kernels.support.signature import Body
from caffe_lite.cpu.kernels.support.vector import Int, Pointer, Variable, Vector, choose, smaller


def build(lanes: int, kernel: tuple[int, int], stride: int, dilation: tuple[int, int], dot: str, maps: Maps) -> Body:
    """`stride` is along the row. Weights are (block of four vectors, kernel column, four rows, channel, row)."""
    (rows, columns), (row_gap, column_gap) = kernel, dilation
    kept = max(columns - stride, 0) if column_gap == 1 else 0  # columns that the next output reads too
    block = 4 * lanes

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
                parts = [place.load_bytes(block) for place in places]
                return [words for i in range(0, rows, 4) for words in words_of(parts[i : i + 4])]

            zeros_at = Bytes.at(zeros) + channel
            starts = [(start + channel, reach) for start, reach in lines]
            window = [[Variable(words) for words in load_column(j - pad_left)] for j in range(kept)]
            with loop(0, out_width) as column:
                left = column * stride - pad_left
                inputs = [[words.value for words in held] for held in window]
                inputs += [load_column(left + j * column_gap) for j in range(kept, columns)]
                sums = starting_sums(1, channels, lanes, output)
                for index, words in enumerate(words for loaded in inputs for words in loaded):
                    total = sums[0][index % 4]
                    total.value = Dot(dot)(words, (taps + index * lanes).load(lanes), total.value)
                for held, later in zip(window, inputs[stride:]):
                    for variable, words in zip(held, later):
                        variable.value = words
                finish_integers(sums, [item * out_width + column], channels, output)

        with loop(first, last) as item:
            first_line, top = item // out_height * height, item % out_height * row_stride - pad_top
            lines = []  # where each starts, and how many of its pixels lie in the map
            for line in (top + i * row_gap for i in range(rows)):
                start = Bytes.at(x) + ((first_line + line) & row_mask) * width * x_pitch
                lines.append((start, choose(line.is_index(height), width, 0)))
            with loop(0, output.channels, block) as start_channel:
                taps = weights + start_channel * (columns * len(range(0, rows, 4)))
                convolve_row(item, lines, smaller(start_channel, output.channels - block), taps)

    return run
