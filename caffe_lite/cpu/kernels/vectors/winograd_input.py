"""Winograd's transform of one tile of inputs, for all its channels."""

from caffe_lite.cpu.kernels.support.control import loop, vectors
from caffe_lite.cpu.kernels.support.signature import Body
from caffe_lite.cpu.kernels.support.transform import Matrix, transform
from caffe_lite.cpu.kernels.support.vector import Int, Pointer, choose, local_floats, local_words


def build(lanes: int, vertical: Matrix, horizontal: Matrix) -> Body:
    rows, columns = len(vertical), len(horizontal)

    def forward(
        x: Pointer, pitch: Int, height: Int, width: Int, channels: Int, zeros: Pointer, row_gap: Int, column_gap: Int,
        image: Int, top: Int, left: Int, target: Pointer, step: Int,
    ) -> None:  # fmt: skip
        addresses, halfway = local_words(rows * columns), local_floats(rows * columns * lanes)
        with loop(0, rows) as i, loop(0, columns) as j:
            row, column = top + i * row_gap, left + j * column_gap
            pixel = x + ((image * height + row) * width + column) * pitch
            addresses[i * columns + j] = choose(row.is_index(height) & column.is_index(width), pixel, zeros).address
        with vectors(channels, lanes) as channel:
            with loop(0, columns) as j:
                values = [(addresses[j + i * columns].as_pointer() + channel).load(lanes) for i in range(rows)]
                for k, value in enumerate(transform(vertical, values)):
                    (halfway + (j + k * columns) * lanes).store(value)
            with loop(0, rows) as i:
                values = [(halfway + (i * columns + k) * lanes).load(lanes) for k in range(columns)]
                for k, value in enumerate(transform(horizontal, values)):
                    (target + (i * columns + k) * step + channel).store(value)

    return forward
