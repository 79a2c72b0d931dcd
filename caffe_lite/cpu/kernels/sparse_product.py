"""y[row] = the sum of weights[k] * x[sources[k]], for k from starts[row] up to starts[row + 1]. An item is one row."""

from __future__ import annotations

from caffe_lite.cpu.kernels.support.plain import Floats
from caffe_lite.cpu.kernels.support.signature import Body


def build() -> Body:
    def run(
        first: int, last: int, scratch: Floats, x: Floats, available: int, length: int,
        starts: Floats, sources: Floats, weights: Floats, terms: int, y: Floats,
    ) -> None:  # fmt: skip
        for row in range(first, last):
            for i in range(length):
                y[row * length + i] = 0
            if not 0 <= starts[row] <= starts[row + 1] <= terms:
                continue
            for k in range(int(starts[row]), int(starts[row + 1])):
                if 0 <= sources[k] < available:
                    source, weight = int(sources[k]) * length, weights[k]
                    for i in range(length):
                        y[row * length + i] += weight * x[source + i]

    return run
