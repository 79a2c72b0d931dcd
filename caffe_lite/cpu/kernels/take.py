"""y[outer, i, :] = x[outer, indices[i], :], or zeros. An item is one (outer, i)."""

from __future__ import annotations

from caffe_lite.cpu.kernels.support.plain import Floats
from caffe_lite.cpu.kernels.support.signature import Body


def build() -> Body:
    def run(
        first: int, last: int, scratch: Floats, x: Floats, indices: Floats, y: Floats,
        available: int, length: int, inner: int,
    ) -> None:  # fmt: skip
        outer, position = first // length, first % length
        for item in range(first, last):
            index = indices[position]
            if 0 <= index < available:
                source = (outer * available + int(index)) * inner
                for k in range(inner):
                    y[item * inner + k] = x[source + k]
            else:
                for k in range(inner):
                    y[item * inner + k] = 0
            position += 1
            if position == length:
                outer, position = outer + 1, 0

    return run
