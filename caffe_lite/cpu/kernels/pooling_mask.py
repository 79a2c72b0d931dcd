"""Where in its plane each window has its first maximum; -1 if it has none. An item is one channels-last output."""

from __future__ import annotations

import numpy as np

from caffe_lite.cpu.kernels.support.plain import Floats
from caffe_lite.cpu.kernels.support.signature import Body

_LOWEST = np.finfo(np.float32).min


def build() -> Body:
    def run(
        first: int, last: int, scratch: Floats, x: Floats, pitch: int, height: int, width: int, channels: int,
        y: Floats, out_height: int, out_width: int, kernel_height: int, kernel_width: int,
        row_stride: int, column_stride: int, pad_top: int, pad_left: int,
    ) -> None:  # fmt: skip
        for pixel in range(first // channels, (last + channels - 1) // channels):
            top = pixel // out_width % out_height * row_stride - pad_top
            left, image = pixel % out_width * column_stride - pad_left, pixel // out_width // out_height
            for channel in range(max(first - pixel * channels, 0), min(last - pixel * channels, channels)):
                best, where = _LOWEST, -1
                for row in range(max(top, 0), min(top + kernel_height, height)):
                    for position in range(row * width + max(left, 0), row * width + min(left + kernel_width, width)):
                        value = x[(image * height * width + position) * pitch + channel]
                        where = position if value > best else where
                        best = value if value > best else best
                y[pixel * channels + channel] = where

    return run
