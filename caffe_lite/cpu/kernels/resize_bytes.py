"""Bilinear resizing of 8-bit pixels, rounded as OpenCV rounds. An item is one output row.

`rows` and `columns` hold four numbers for each output position: two neighbours, and their weights in 2048ths.
"""

from __future__ import annotations

from caffe_lite.cpu.kernels.support.plain import Floats, Ints, as_bytes
from caffe_lite.cpu.kernels.support.signature import Body


def build() -> Body:
    def run(
        first: int, last: int, scratch: Floats, x: Floats, width: int, channels: int,
        rows: Ints, columns: Ints, y: Floats, out_width: int,
    ) -> None:  # fmt: skip
        pixels, out = as_bytes(x), as_bytes(y)
        for row in range(first, last):
            top, bottom = rows[4 * row] * width * channels, rows[4 * row + 1] * width * channels
            up, down = rows[4 * row + 2], rows[4 * row + 3]
            for column in range(out_width):
                left, right = columns[4 * column] * channels, columns[4 * column + 1] * channels
                near, far = columns[4 * column + 2], columns[4 * column + 3]
                place = (row * out_width + column) * channels
                for channel in range(channels):
                    upper = pixels[top + left + channel] * near + pixels[top + right + channel] * far
                    lower = pixels[bottom + left + channel] * near + pixels[bottom + right + channel] * far
                    out[place + channel] = ((((upper >> 4) * up) >> 16) + (((lower >> 4) * down) >> 16) + 2) >> 2

    return run
