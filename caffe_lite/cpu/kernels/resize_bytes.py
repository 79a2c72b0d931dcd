"""Bilinear resizing of 8-bit pixels, rounded as OpenCV rounds. An item is one output row.

Weights are in 2048ths. `rows` holds two neighbours and their weights for each output row, and `columns` where the two
neighbours start for each output pixel. `near` and `far` hold their weights for each value of a row.

The neighbours are first copied side by side, so that the arithmetic can run on whole vectors.
"""

from __future__ import annotations

import numpy as np

from caffe_lite.cpu.kernels.support.plain import Floats, Ints, as_bytes, helper
from caffe_lite.cpu.kernels.support.signature import Body


@helper
def _gather(pixels: Floats, row: int, columns: Ints, width: int, channels: int, into: Floats, start: int) -> None:
    """The left neighbours from `start` on, and then the right ones."""
    for side in range(2):
        for column in range(width):
            source, place = row + columns[side * width + column], start + (side * width + column) * channels
            into[place] = pixels[source]
            if channels == 3:  # a loop so short would cost more than its work
                into[place + 1] = pixels[source + 1]
                into[place + 2] = pixels[source + 2]
            elif channels > 1:
                for channel in range(1, channels):
                    into[place + channel] = pixels[source + channel]


def build() -> Body:
    def run(
        first: int, last: int, scratch: Floats, x: Floats, pitch: int, channels: int,
        rows: Ints, columns: Ints, near: Floats, far: Floats, y: Floats, out_width: int,
    ) -> None:  # fmt: skip
        pixels, out, copies = as_bytes(x), as_bytes(y), as_bytes(scratch)
        length = out_width * channels
        for row in range(first, last):
            for side in range(2):
                _gather(pixels, rows[4 * row + side] * pitch, columns, out_width, channels, copies, 2 * side * length)
            up, down = np.int32(rows[4 * row + 2]), np.int32(rows[4 * row + 3])
            for i in range(length):
                upper = np.int32(np.float32(copies[i]) * near[i] + np.float32(copies[length + i]) * far[i])
                lower = np.int32(
                    np.float32(copies[2 * length + i]) * near[i] + np.float32(copies[3 * length + i]) * far[i]
                )
                mixed = (np.int32((upper >> 4) * up) >> 16) + (np.int32((lower >> 4) * down) >> 16)
                out[row * length + i] = (mixed + 2) >> 2

    return run
