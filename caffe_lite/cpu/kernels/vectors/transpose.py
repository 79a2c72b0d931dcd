"""y[column, row] = x[row, column], in squares that are turned in registers. An item is a band of rows."""

from caffe_lite.cpu.kernels.support.control import loop, vectors
from caffe_lite.cpu.kernels.support.narrow import typed
from caffe_lite.cpu.kernels.support.signature import Body
from caffe_lite.cpu.kernels.support.vector import Int, Pointer, smaller


def build(lanes: int, band: int, dtype: str) -> Body:
    """Both sides are at least one vector long."""
    low, high = ([start + k // 2 + k % 2 * lanes for k in range(lanes)] for start in (0, lanes // 2))

    def run(
        first: Int, last: Int, scratch: Pointer, x: Pointer, x_pitch: Int, y: Pointer, y_pitch: Int, rows: Int,
        columns: Int,
    ) -> None:  # fmt: skip
        x, y = typed(x, dtype), typed(y, dtype)
        with (
            loop(first * band, last * band, band) as first_row,
            vectors(columns, lanes) as column,
            loop(first_row, smaller(first_row + band, rows), lanes) as start,
        ):
            row = smaller(start, rows - lanes)
            square = [(x + (row + k) * x_pitch + column).load(lanes) for k in range(lanes)]
            for _ in range(lanes.bit_length() - 1):
                square = [a.shuffle(part, b) for a, b in zip(square, square[lanes // 2 :]) for part in (low, high)]
            for k, values in enumerate(square):
                (y + (column + k) * y_pitch + row).store(values)

    return run
