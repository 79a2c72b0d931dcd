"""A few planes of float32 as pixels of bytes, with their padding: what a first layer in int8 reads.

An item is one row of the result. `table` has each channel's factor, and then its offset.
"""

from caffe_lite.cpu.kernels.support.control import either, loop, vectors, when
from caffe_lite.cpu.kernels.support.narrow import Bytes, saturated
from caffe_lite.cpu.kernels.support.quads import interleaved
from caffe_lite.cpu.kernels.support.signature import Body
from caffe_lite.cpu.kernels.support.vector import Int, Pointer, Table, Vector, choose, larger, smaller


def build(lanes: int, channels: int) -> Body:
    def run(
        first: Int, last: Int, scratch: Pointer, x: Pointer, height: Int, width: Int, y: Pointer, out_height: Int,
        out_width: Int, pad_top: Int, pad_left: Int, table: Table,
    ) -> None:  # fmt: skip
        numbers = [table[index].as_floats() for index in range(2 * channels)]

        def store(place: Bytes, planes: list[Vector]) -> None:
            count = planes[0].lanes
            spread = [number.splat(count) for number in numbers]
            encoded = map(Vector.multiply_add, planes, spread[:channels], spread[channels:])
            place.store_bits(interleaved([saturated(values) for values in encoded]))

        def convert(source: Pointer, target: Bytes, count: Int, step: int) -> None:
            with vectors(count, step) as k:
                store(target + k * channels, [(source + c * height * width + k).load(step) for c in range(channels)])

        with loop(first, last) as item:
            row, target = item % out_height - pad_top, Bytes.at(y) + item * out_width * channels
            left = smaller(pad_left, out_width)
            count = choose(row.is_index(height), larger(smaller(width, out_width - left), 0), 0)
            for start, stop in (0, left), (left + count, out_width):
                with loop(start, stop) as column:
                    store(target + column * channels, [Vector.full(1, 0)] * channels)
            source = x + (item // out_height * channels * height + row) * width
            with when(count > 0), either(count >= lanes) as (wide, narrow):
                with wide:
                    convert(source, target + left * channels, count, lanes)
                with narrow:
                    convert(source, target + left * channels, count, 1)

    return run
