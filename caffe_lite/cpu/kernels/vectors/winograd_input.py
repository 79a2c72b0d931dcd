"""Winograd's transform of one tile of inputs, for all its channels."""

from typing import Any

from caffe_lite.cpu.kernels.support import quads
from caffe_lite.cpu.kernels.support.control import loop, vectors
from caffe_lite.cpu.kernels.support.narrow import Bytes, typed
from caffe_lite.cpu.kernels.support.signature import Body
from caffe_lite.cpu.kernels.support.transform import Matrix, transform
from caffe_lite.cpu.kernels.support.vector import INT16, Int, Pointer, choose, local_floats, local_words


def build(lanes: int, vertical: Matrix, horizontal: Matrix, dtype: str) -> Body:
    """`dtype` is x's. Bytes have 128 taken off, and become int16, two to a word."""
    rows, columns = len(vertical), len(horizontal)
    are_bytes = dtype == "int8"
    values_a_word = 2 if are_bytes else 1

    def read(pixel: Pointer, channel: Int) -> Any:
        if are_bytes:
            return (Bytes.at(pixel) + channel).load_bytes(2 * lanes).widened(INT16) - 128
        return (pixel + channel).load(lanes)

    def load(place: Pointer) -> Any:
        return quads.lanes_of(INT16, place.load(lanes)) if are_bytes else place.load(lanes)

    def store(place: Pointer, values: Any) -> None:
        place.store(quads.as_words(values) if are_bytes else values)

    def forward(
        x: Pointer, pitch: Int, height: Int, width: Int, channels: Int, zeros: Pointer, row_gap: Int, column_gap: Int,
        image: Int, top: Int, left: Int, target: Pointer, step: Int,
    ) -> None:  # fmt: skip
        addresses, halfway = local_words(rows * columns), local_floats(rows * columns * lanes)
        x, zeros = typed(x, dtype), typed(zeros, dtype)
        with loop(0, rows) as i, loop(0, columns) as j:
            row, column = top + i * row_gap, left + j * column_gap
            pixel = x + ((image * height + row) * width + column) * pitch
            addresses[i * columns + j] = choose(row.is_index(height) & column.is_index(width), pixel, zeros).address
        with vectors(channels, values_a_word * lanes) as channel:
            with loop(0, columns) as j:
                values = [read(addresses[j + i * columns].as_pointer(), channel) for i in range(rows)]
                for k, value in enumerate(transform(vertical, values)):
                    store(halfway + (j + k * columns) * lanes, value)
            with loop(0, rows) as i:
                values = [load(halfway + (i * columns + k) * lanes) for k in range(columns)]
                for k, value in enumerate(transform(horizontal, values)):
                    store(target + (i * columns + k) * step + channel // values_a_word, value)

    return forward
