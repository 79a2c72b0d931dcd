"""Panels (panel, tap, input, output) to Winograd's (band, position, panel, input, output). An item is one panel."""

from caffe_lite.cpu.kernels.support import quads
from caffe_lite.cpu.kernels.support.control import loop
from caffe_lite.cpu.kernels.support.signature import Body
from caffe_lite.cpu.kernels.support.vector import INT16, Int, Pointer, Variable, Vector, local_floats, smaller

_WIDEST_KERNEL = 7


def _multiply_add_shorts(*operands: Vector) -> Vector:
    a, b, total = (quads.lanes_of(INT16, words) for words in operands)
    return quads.as_words(a * b + total)


def build(lanes: int, are_shorts: bool) -> Body:
    """With `are_shorts`, each word of the weights and of the matrices holds two int16."""
    multiply_add = _multiply_add_shorts if are_shorts else Vector.multiply_add

    def weighted_sum(factors: Pointer, values: Pointer, step: Int | int, count: Int) -> Vector:
        total = Variable(Vector.full(lanes, 0))
        with loop(0, count) as k:
            total.value = multiply_add((factors + k).splat(lanes), (values + k * step).load(lanes), total.value)
        return total.value

    def run(
        first: Int, last: Int, scratch: Pointer, packed: Pointer, transformed: Pointer, count: Int, panels: Int,
        band: Int, vertical: Pointer, rows: Int, kernel_height: Int, horizontal: Pointer, columns: Int,
        kernel_width: Int,
    ) -> None:  # fmt: skip
        halfway = local_floats(_WIDEST_KERNEL * lanes)
        with loop(first, last) as panel, loop(0, rows) as i, loop(0, count, lanes) as k:
            start = panel // band * band
            taps = packed + panel * kernel_height * kernel_width * count + k
            target = transformed + (start * rows * columns + panel - start) * count + k
            step = smaller(panels - start, band) * count
            with loop(0, kernel_width) as j:
                column = weighted_sum(
                    vertical + i * kernel_height, taps + j * count, kernel_width * count, kernel_height
                )
                (halfway + j * lanes).store(column)
            with loop(0, columns) as j:
                value = weighted_sum(horizontal + j * kernel_width, halfway, lanes, kernel_width)
                (target + (i * columns + j) * step).store(value)

    return run
