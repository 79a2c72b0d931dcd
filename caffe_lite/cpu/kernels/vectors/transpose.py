"""y[column, row] = x[row, column], in squares that are turned in registers.

An item is a band of rows, in one of several matrices that lie a step apart.
"""

from caffe_lite.cpu.kernels.support.control import loop, vectors
from caffe_lite.cpu.kernels.support.narrow import typed
from caffe_lite.cpu.kernels.support.signature import Body
from caffe_lite.cpu.kernels.support.vector import Int, Pointer, smaller


def build(lanes: int, band: int, dtype: str) -> Body:
    """Both sides are at least one vector long."""
    low, high = ([start + k // 2 + k % 2 * lanes for k in range(lanes)] for start in (0, lanes // 2))

    def turn(x: Pointer, x_pitch: Int, y: Pointer, y_pitch: Int) -> None:
        square = [(x + k * x_pitch).load(lanes) for k in range(lanes)]
        for _ in range(lanes.bit_length() - 1):
            square = [a.shuffle(part, b) for a, b in zip(square, square[lanes // 2 :]) for part in (low, high)]
        for k, values in enumerate(square):
            (y + k * y_pitch).store(values)

    def run(
        first: Int, last: Int, scratch: Pointer, x: Pointer, x_pitch: Int, x_step: Int, y: Pointer, y_pitch: Int,
        y_step: Int, rows: Int, columns: Int,
    ) -> None:  # fmt: skip
        bands = (rows + (band - 1)) // band
        with loop(first, last) as item:
            matrix, first_row = item // bands, item % bands * band
            source, target = typed(x, dtype) + matrix * x_step, typed(y, dtype) + matrix * y_step
            with vectors(columns, lanes) as column, loop(first_row, smaller(first_row + band, rows), lanes) as start:
                row = smaller(start, rows - lanes)
                turn(source + row * x_pitch + column, x_pitch, target + column * y_pitch + row, y_pitch)

    return run
