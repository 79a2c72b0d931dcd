"""Bilinear sampling at output position times step. An item is one output pixel; x and y are channels-last."""

from __future__ import annotations

import numpy as np

from caffe_lite.cpu.kernels.support.plain import Floats, helper
from caffe_lite.cpu.kernels.support.signature import Body

_ONE = np.float32(1)


@helper
def _neighbours(index: int, step: float, size: int) -> tuple[int, int, np.float32]:
    position = np.float32(index) * step
    near = min(int(position), size - 1)
    return near, min(near + 1, size - 1), position - np.float32(near)


def build() -> Body:
    def run(
        first: int, last: int, scratch: Floats, x: Floats, image_stride: int, row_stride: int, pitch: int,
        height: int, width: int, row_step: float, column_step: float,
        y: Floats, channels: int, out_height: int, out_width: int,
    ) -> None:  # fmt: skip
        for line in range(first // out_width, (last + out_width - 1) // out_width):
            top, bottom, down = _neighbours(line % out_height, row_step, height)
            image = line // out_height * image_stride
            top, bottom = image + top * row_stride, image + bottom * row_stride
            for column in range(max(first - line * out_width, 0), min(last - line * out_width, out_width)):
                left, right, across = _neighbours(column, column_step, width)
                left, right, out = left * pitch, right * pitch, (line * out_width + column) * channels
                for channel in range(channels):
                    upper = (_ONE - across) * x[top + left + channel] + across * x[top + right + channel]
                    lower = (_ONE - across) * x[bottom + left + channel] + across * x[bottom + right + channel]
                    y[out + channel] = (_ONE - down) * upper + down * lower

    return run
