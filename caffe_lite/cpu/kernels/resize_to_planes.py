"""From 8-bit pixels to a net's planes: grey or colour, resized and rounded as OpenCV does. An item is one output row.

Weights are in 2048ths. `rows` holds two neighbours and their weights for each output row. `columns` holds the left
neighbours of the output's pixels and then the right ones, and `weights` theirs.

Only moving the neighbours side by side cannot run on whole vectors, so a pixel moves as one value: three bytes fit in a
float32 exactly. `mix` makes that value from red, green, blue and 1, with the first plane in its top byte.
"""

from __future__ import annotations

import numpy as np

from caffe_lite.cpu.kernels.support.plain import Floats, Ints, as_bytes, helper
from caffe_lite.cpu.kernels.support.signature import Body


@helper
def _pack(pixels: Floats, start: int, width: int, channels: int, mix: Floats, packed: Floats) -> None:
    red, green, blue, one = mix[0], mix[1], mix[2], mix[3]
    if channels == 1:
        for i in range(width):
            packed[i] = pixels[start + i] * (red + green + blue) + one
    else:
        for i in range(width):
            pixel = start + 3 * i
            packed[i] = pixels[pixel] * red + pixels[pixel + 1] * green + pixels[pixel + 2] * blue + one


@helper
def _across(packed: Floats, start: int, weights: Floats, width: int, i: int, shift: int) -> np.int32:
    """One byte of the left and of the right neighbour, weighted."""
    left = np.int32((np.int32(packed[start + i]) >> shift) & 0xFF)
    right = np.int32((np.int32(packed[start + width + i]) >> shift) & 0xFF)
    return np.int32(np.float32(left) * weights[i] + np.float32(right) * weights[width + i])


def build() -> Body:
    def run(
        first: int, last: int, scratch: Floats, x: Floats, width: int, channels: int, rows: Ints, columns: Ints,
        weights: Floats, y: Floats, planes: int, out_height: int, out_width: int, mix: Floats,
    ) -> None:  # fmt: skip
        pixels = as_bytes(x)
        for row in range(first, last):
            for side in range(2):
                _pack(pixels, rows[4 * row + side] * width * channels, width, channels, mix, scratch)
                for i in range(2 * out_width):
                    scratch[width + 2 * side * out_width + i] = scratch[columns[i]]
            up, down = np.int32(rows[4 * row + 2]), np.int32(rows[4 * row + 3])
            for plane in range(planes):
                shift = (8 * (2 - plane)) & 31  # the mask tells LLVM that 32 bits will do
                for i in range(out_width):
                    upper = _across(scratch, width, weights, out_width, i, shift)
                    lower = _across(scratch, width + 2 * out_width, weights, out_width, i, shift)
                    mixed = (np.int32((upper >> 4) * up) >> 16) + (np.int32((lower >> 4) * down) >> 16)
                    y[(plane * out_height + row) * out_width + i] = np.int32((mixed + 2) >> 2)

    return run
