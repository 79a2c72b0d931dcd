"""Panels (panel, tap, input, output) to Winograd's (band, position, panel, input, output). An item is one panel."""

from __future__ import annotations

from caffe_lite.cpu.kernels.support.compiler import Body, Floats
from caffe_lite.cpu.kernels.support.vector import Int, Pointer, at, generated, local_floats, loop


def build(lanes: int, kernel: int) -> Body:
    @generated
    def spread(taps: Pointer, count: Int, matrix: Pointer, side: Int, target: Pointer, step: Int) -> None:
        halfway = local_floats(kernel * lanes)
        with loop(0, side) as i, loop(0, count, lanes) as k:
            for column in range(kernel):
                terms = [
                    (matrix + i * kernel + row).splat(lanes) * (taps + (row * kernel + column) * count + k).load(lanes)
                    for row in range(kernel)
                ]
                (halfway + column * lanes).store(sum(terms[1:], terms[0]))
            with loop(0, side) as j:
                terms = [
                    (matrix + j * kernel + c).splat(lanes) * (halfway + c * lanes).load(lanes) for c in range(kernel)
                ]
                (target + (i * side + j) * step + k).store(sum(terms[1:], terms[0]))

    def run(
        first: int, last: int, scratch: Floats, packed: Floats, transformed: Floats, matrix: Floats, side: int,
        count: int, panels: int, band: int,
    ) -> None:  # fmt: skip
        for panel in range(first, last):
            start = panel // band * band
            target = at(transformed, (start * side * side + panel - start) * count)
            spread(
                at(packed, panel * kernel * kernel * count),
                count,
                matrix,
                side,
                target,
                min(band, panels - start) * count,
            )

    return run
