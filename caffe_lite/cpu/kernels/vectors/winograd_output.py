"""Winograd's transform of one tile's products into outputs, for a band of channels."""

from caffe_lite.cpu.kernels.support import quads
from caffe_lite.cpu.kernels.support.control import loop, when
from caffe_lite.cpu.kernels.support.epilogue import Maps, Output, finish, finish_integers, starting_sums
from caffe_lite.cpu.kernels.support.signature import Body
from caffe_lite.cpu.kernels.support.transform import Matrix, transform
from caffe_lite.cpu.kernels.support.vector import Int, Pointer, Variable, Vector, choose, local_floats, smaller


def build(lanes: int, vertical: Matrix, horizontal: Matrix, excess: int, maps: Maps) -> Body:
    """If `excess` is not 0, the products are int32, and the matrices make so many times each sum."""
    rows, columns = len(vertical[0]), len(horizontal[0])

    def transformed(matrix: Matrix, words: list[Vector]) -> list[Vector]:
        if excess:
            return [value.as_floats() for value in transform(matrix, [each.as_bits() for each in words])]
        return transform(matrix, words)

    def divided(multiple: Vector) -> Vector:
        """Exact although it has wrapped round, since an odd factor has an inverse."""
        twos = (excess & -excess).bit_length() - 1
        return (multiple.as_bits() * pow(excess >> twos, -1, 1 << 32) >> twos).as_floats()

    def finish_row(values: list[Vector], pixels: list[Int], channel: Int, output: Output) -> None:
        if not excess:
            return finish([[Variable(value)] for value in values], pixels, [channel], output)
        sums = starting_sums(len(values), [channel], lanes, output)
        for (total,), value in zip(sums, values):
            total.value = quads.add(total.value, divided(value))
        finish_integers(sums, pixels, [channel], output)

    def inverse(
        products: Pointer, step: Int, first_channel: Int, channel_count: Int,
        image: Int, top: Int, left: Int, height: Int, width: Int, row_gap: Int, column_gap: Int, output: Output,
    ) -> None:  # fmt: skip
        output = output.typed(maps)
        halfway = local_floats(len(vertical) * columns * lanes)
        # Columns past the map land on the tile's first, whose own value is stored after theirs.
        places = [left + column_gap * j for j in reversed(range(len(horizontal)))]
        places = [choose(place < width, place, left) for place in places]
        with when(left < width), loop(0, channel_count, lanes) as offset:
            with loop(0, columns) as j:
                values = [(products + (j + i * columns) * step + offset).load(lanes) for i in range(rows)]
                for k, value in enumerate(transformed(vertical, values)):
                    (halfway + (j + k * columns) * lanes).store(value)
            channel = smaller(first_channel + offset, output.channels - lanes)
            with loop(0, len(vertical)) as i, when(top + i * row_gap < height):
                values = [(halfway + (i * columns + k) * lanes).load(lanes) for k in range(columns)]
                line = (image * height + top + i * row_gap) * width
                finish_row(transformed(horizontal, values)[::-1], [line + place for place in places], channel, output)

    return inverse
