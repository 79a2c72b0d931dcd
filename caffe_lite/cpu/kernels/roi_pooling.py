"""The maximum over each bin of each region, or the mean over the bin's own channels if `sensitive`.

An item is one bin, with all its outputs. x and y are channels-last, and a region is an image's index and a box.
"""

from __future__ import annotations

import numpy as np

from caffe_lite.cpu.kernels.support.plain import Floats, helper
from caffe_lite.cpu.kernels.support.signature import Body

_LOWEST = np.finfo(np.float32).min
_ZERO, _HALF, _ONE, _THINNEST = np.float32(0), np.float32(0.5), np.float32(1), np.float32(0.1)


@helper
def _rounded(x: np.float32) -> np.float32:
    """Halves go away from zero."""
    whole: np.float32 = np.floor(abs(x))
    whole = whole + _ONE if abs(x) - whole >= _HALF else whole
    return whole if x > 0 else -whole


@helper
def _inside(position: np.float32, size: int) -> int:
    """Cut to 0..size. A NaN gives 0."""
    return (int(position) if position < size else size) if position > 0 else 0


@helper
def _bin(
    sensitive: int, near: np.float32, far: np.float32, scale: float, index: int, bins: int, size: int
) -> tuple[int, int]:
    if sensitive:
        start = _rounded(near) * scale
        step = max((_rounded(far) + _ONE) * scale - start, _THINNEST) / np.float32(bins)
        low, high = np.floor(np.float32(index) * step + start), np.ceil(np.float32(index + 1) * step + start)
    else:
        start = _rounded(near * scale)
        step = max(_rounded(far * scale) - start + _ONE, _ONE) / np.float32(bins)
        low, high = np.floor(np.float32(index) * step) + start, np.ceil(np.float32(index + 1) * step) + start
    return _inside(low, size), _inside(high, size)


def build() -> Body:
    def run(
        first: int, last: int, scratch: Floats, x: Floats, pitch: int, images: int, height: int, width: int,
        regions: Floats, scale: float, sensitive: int, y: Floats, channels: int, out_height: int, out_width: int,
    ) -> None:  # fmt: skip
        bins = out_height * out_width
        for item in range(first, last):
            at, own, out = item // bins * 5, item % bins, item * channels
            top, bottom = _bin(sensitive, regions[at + 2], regions[at + 4], scale, own // out_width, out_height, height)
            left, right = _bin(sensitive, regions[at + 1], regions[at + 3], scale, own % out_width, out_width, width)
            filled = top < bottom and left < right and 0 <= regions[at] < images
            share = _ONE / np.float32((bottom - top) * (right - left))
            for channel in range(channels):
                y[out + channel] = _LOWEST if filled and not sensitive else _ZERO
            for row in range(top, bottom if filled else top):
                for column in range(left, right):
                    source = ((int(regions[at]) * height + row) * width + column) * pitch
                    if sensitive:
                        for channel in range(channels):
                            y[out + channel] += x[source + channel * bins + own] * share
                    else:
                        for channel in range(channels):
                            value, best = x[source + channel], y[out + channel]
                            y[out + channel] = value if value > best else best

    return run
