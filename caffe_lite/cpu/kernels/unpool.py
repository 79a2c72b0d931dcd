"""Writes each value of x to the place in its plane of y that the mask gives. All three are channels-last.

An item is `block` channels of one image. It walks the pixels in order, so that the last write wins.
It sets its entry of `strays` to 1 if a place lies outside the plane; -1, the mark of no maximum, is just skipped.
"""

from __future__ import annotations

from caffe_lite.cpu.kernels.support.plain import Floats
from caffe_lite.cpu.kernels.support.signature import Body


def build() -> Body:
    def run(
        first: int, last: int, scratch: Floats, x: Floats, pitch: int, mask: Floats, mask_pitch: int, pixels: int,
        channels: int, block: int, y: Floats, out_pixels: int, strays: Floats,
    ) -> None:  # fmt: skip
        blocks = (channels + block - 1) // block
        for item in range(first, last):
            image, start, stray = item // blocks, item % blocks * block, False
            for pixel in range(image * pixels, (image + 1) * pixels):
                for channel in range(start, min(start + block, channels)):
                    place = mask[pixel * mask_pitch + channel]
                    if 0 <= place < out_pixels:
                        y[(image * out_pixels + int(place)) * channels + channel] = x[pixel * pitch + channel]
                    elif place != -1:
                        stray = True
            strays[item] = stray

    return run
