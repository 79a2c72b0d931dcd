"""Bilinear sampling at given points. An item is one point; x and y are channels-last.

Outside x lie zeros, or its border's values if `repeats_border`. A point that is NaN, or in no image, gives zeros.
"""

from __future__ import annotations

import numpy as np

from caffe_lite.cpu.kernels.support.plain import Floats, helper
from caffe_lite.cpu.kernels.support.signature import Body

_ZERO, _ONE = np.float32(0), np.float32(1)


@helper
def _clamped(position: np.float32, size: int) -> np.float32:
    """A NaN stays a NaN."""
    last = np.float32(size - 1)
    return _ZERO if position < 0 else last if position > last else position


def build() -> Body:
    def run(
        first: int, last: int, scratch: Floats, x: Floats, pitch: int, count: int, height: int, width: int,
        images: Floats, rows: Floats, columns: Floats, points: int, repeats_border: int, y: Floats, channels: int,
    ) -> None:  # fmt: skip
        for item in range(first, last):
            image, row, column = images[item // points], rows[item], columns[item]
            if repeats_border:
                row, column = _clamped(row, height), _clamped(column, width)
            out = item * channels
            for channel in range(channels):
                y[out + channel] = 0
            if not (0 <= image < count and -1 < row < height and -1 < column < width):
                continue
            top, left = int(np.floor(row)), int(np.floor(column))
            down, across = row - np.float32(top), column - np.float32(left)
            for corner in range(4):
                is_lower, is_right = corner // 2, corner % 2
                if 0 <= top + is_lower < height and 0 <= left + is_right < width:
                    weight = (down if is_lower else _ONE - down) * (across if is_right else _ONE - across)
                    source = ((int(image) * height + top + is_lower) * width + left + is_right) * pitch
                    for channel in range(channels):
                        y[out + channel] += weight * x[source + channel]

    return run
