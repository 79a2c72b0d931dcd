"""Weights (outputs, inputs, taps) to panels (panel, step, output), or back. An item is one panel of one group.

Vectors past the group's last output overlap the one before, as the tile's stores do.
"""

from __future__ import annotations

from caffe_lite.cpu.kernels.support.compiler import Body, Floats

_CHUNK = 64  # inputs whose steps stay in the cache while every output passes over them


def build() -> Body:
    def run(
        first: int, last: int, scratch: Floats, original: Floats, packed: Floats, unpack: int, lanes: int, width: int,
        panels: int, outputs: int, inputs: int, taps: int, input_step: int, tap_step: int,
    ) -> None:  # fmt: skip
        for item in range(first, last):
            for chunk in range((inputs + _CHUNK - 1) // _CHUNK):
                start, stop = chunk * _CHUNK, min((chunk + 1) * _CHUNK, inputs)
                for column in range(width):
                    output = min(item % panels * width + column // lanes * lanes, outputs - lanes) + column % lanes
                    for tap in range(taps):
                        source = ((item // panels * outputs + output) * inputs + start) * taps + tap
                        target = (item * inputs * taps + start * input_step + tap * tap_step) * width + column
                        for _ in range(stop - start):
                            if unpack:
                                original[source] = packed[target]
                            else:
                                packed[target] = original[source]
                            source, target = source + taps, target + input_step * width

    return run
