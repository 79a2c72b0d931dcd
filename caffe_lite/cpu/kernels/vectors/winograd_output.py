"""Winograd's transform of one tile's products into outputs, for a band of channels."""

from caffe_lite.cpu.kernels.support.control import loop, when
from caffe_lite.cpu.kernels.support.epilogue import Maps, Output, finish
from caffe_lite.cpu.kernels.support.signature import Body
from caffe_lite.cpu.kernels.support.transform import Matrix, transform
from caffe_lite.cpu.kernels.support.vector import Int, Pointer, Variable, choose, local_floats, smaller


def build(lanes: int, vertical: Matrix, horizontal: Matrix, maps: Maps) -> Body:
    rows, columns = len(vertical[0]), len(horizontal[0])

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
                for k, value in enumerate(transform(vertical, values)):
                    (halfway + (j + k * columns) * lanes).store(value)
            channel = smaller(first_channel + offset, output.channels - lanes)
            with loop(0, len(vertical)) as i, when(top + i * row_gap < height):
                values = transform(
                    horizontal, [(halfway + (i * columns + k) * lanes).load(lanes) for k in range(columns)]
                )
                line = (image * height + top + i * row_gap) * width
                finish([[Variable(value)] for value in values[::-1]], [line + p for p in places], [channel], output)

    return inverse
