"""Depthwise convolution: channels fill the vector, and a strip of neighbouring outputs shares its loads.

An item is one row of outputs. Inputs outside the map are read from `zeros`.
"""

from __future__ import annotations

from caffe_lite.cpu.kernels.support.compiler import Body, Floats
from caffe_lite.cpu.kernels.support.tile import Output, finish, zero_sums
from caffe_lite.cpu.kernels.support.vector import Int, Pointer, choose, generated, loop, smaller


def build(lanes: int, strip: int, kernel: tuple[int, int], stride: int, dilation: tuple[int, int]) -> Body:
    """`stride` is along the row."""
    (rows, columns), (row_gap, column_gap) = kernel, dilation
    reads = sorted({o * stride + j * column_gap for o in range(strip) for j in range(columns)})

    @generated
    def convolve(
        source: tuple[Pointer, Int, Int, Int, Int, Int, Pointer], top: Int, left: Int, weights: Pointer,
        pixel: Int, row_end: Int, output: Output,
    ) -> None:  # fmt: skip
        (x, x_pitch, first_line, row_mask, height, width, zeros), channels = source, output[-1]
        pixels = [smaller(pixel + o, row_end - 1) for o in reversed(range(strip))]  # the true last pixel is stored last
        inside = [(left + read >= 0) & (left + read < width) for read in reads]
        inputs = []
        for line in (top + i * row_gap for i in range(rows)):
            start, valid = (
                x + (((first_line + line) & row_mask) * width + left) * x_pitch,
                (line >= 0) & (line < height),
            )
            inputs.append([choose(valid & ok, start + read * x_pitch, zeros) for read, ok in zip(reads, inside)])
        with loop(0, channels, lanes) as block:
            channel, taps = smaller(block, channels - lanes), weights + block * (rows * columns)
            sums = zero_sums(strip, 1, lanes)
            for i in range(rows):
                factors = [(taps + (i * columns + j) * lanes).load(lanes) for j in range(columns)]
                for read, pointer in zip(reads, inputs[i]):
                    value = (pointer + channel).load(lanes)
                    for j, factor in enumerate(factors):
                        o, between = divmod(read - j * column_gap, stride)
                        if 0 <= o < strip and not between:
                            sums[o][0].value = value.multiply_add(factor, sums[o][0].value)
            finish(sums[::-1], pixels, [channel], output)

    def run(
        first: int, last: int, scratch: Floats, x: Floats, x_pitch: int, row_mask: int, height: int, width: int,
        zeros: Floats, weights: Floats, row_stride: int, pad_top: int, pad_left: int, out_height: int, out_width: int,
        y: Floats, pitch: int, residual: Floats, residual_pitch: int, epilogue: Floats, channels: int,
    ) -> None:  # fmt: skip
        output = y, pitch, residual, residual_pitch, epilogue, channels
        for item in range(first, last):
            source = x, x_pitch, item // out_height * height, row_mask, height, width, zeros
            top, column = item % out_height * row_stride - pad_top, 0
            while column < out_width:
                pixel = item * out_width + column
                convolve(source, top, column * stride - pad_left, weights, pixel, (item + 1) * out_width, output)
                column += strip

    return run
