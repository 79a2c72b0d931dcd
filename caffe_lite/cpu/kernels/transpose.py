"""y[column, row] = x[row, column], in squares that are turned in registers. An item is a band of rows."""

from __future__ import annotations

from caffe_lite.cpu.kernels.support.compiler import Body, Floats
from caffe_lite.cpu.kernels.support.vector import Int, Pointer, generated, loop, smaller, vectors


def build(lanes: int, band: int) -> Body:
    """Both sides are at least one vector long."""
    low, high = ([start + k // 2 + k % 2 * lanes for k in range(lanes)] for start in (0, lanes // 2))

    @generated
    def turn(x: Pointer, x_pitch: Int, y: Pointer, y_pitch: Int, rows: Int, columns: Int, first_row: Int) -> None:
        with vectors(columns, lanes) as column, loop(first_row, smaller(first_row + band, rows), lanes) as start:
            row = smaller(start, rows - lanes)
            square = [(x + (row + k) * x_pitch + column).load(lanes) for k in range(lanes)]
            for _ in range(lanes.bit_length() - 1):
                square = [a.shuffle(part, b) for a, b in zip(square, square[lanes // 2 :]) for part in (low, high)]
            for k, values in enumerate(square):
                (y + (column + k) * y_pitch + row).store(values)

    def run(
        first: int,
        last: int,
        scratch: Floats,
        x: Floats,
        x_pitch: int,
        y: Floats,
        y_pitch: int,
        rows: int,
        columns: int,
    ) -> None:
        for item in range(first, last):
            turn(x, x_pitch, y, y_pitch, rows, columns, item * band)

    return run
