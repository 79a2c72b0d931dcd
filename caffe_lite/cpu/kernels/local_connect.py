"""A convolution with its own weights for each position. An item is one output pixel; x and y are channels-last.

Weights are (positions, kernel row, kernel column, inputs, outputs), and the bias is (positions, outputs).
"""

from __future__ import annotations

from caffe_lite.cpu.kernels.support.plain import Floats
from caffe_lite.cpu.kernels.support.signature import Body


def build() -> Body:
    def run(
        first: int, last: int, scratch: Floats, x: Floats, pitch: int, inputs: int, height: int, width: int,
        weights: Floats, bias: Floats, side: int, stride: int, pad: int,
        y: Floats, outputs: int, out_height: int, out_width: int,
    ) -> None:  # fmt: skip
        for item in range(first, last):
            image, position, out = item // (out_height * out_width), item % (out_height * out_width), item * outputs
            top, left = position // out_width * stride - pad, position % out_width * stride - pad
            for output in range(outputs):
                y[out + output] = bias[position * outputs + output]
            for row in range(max(top, 0), min(top + side, height)):
                for column in range(max(left, 0), min(left + side, width)):
                    tap = ((position * side + row - top) * side + column - left) * inputs
                    for channel in range(inputs):
                        value = x[((image * height + row) * width + column) * pitch + channel]
                        for output in range(outputs):
                            y[out + output] += value * weights[(tap + channel) * outputs + output]

    return run
