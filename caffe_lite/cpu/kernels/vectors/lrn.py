"""LRN across channels. A window is a few unaligned loads from a pixel's zero-padded squares. An item is one pixel."""

from caffe_lite.cpu.kernels.support.control import loop, vectors
from caffe_lite.cpu.kernels.support.functions import Steps, evaluate, number_count
from caffe_lite.cpu.kernels.support.signature import Body
from caffe_lite.cpu.kernels.support.vector import Int, Pointer, Table, Vector, smaller


def build(lanes: int, reach: int, steps: Steps, pixels: int) -> Body:
    """`steps` make the result from a value and its window's sum. Squares are made for several `pixels` ahead,
    since a load that spans two recent stores would wait for both."""

    def normalise(
        x: Pointer, pitch: Int, y: Pointer, channels: Int, count: Int, squares: Pointer, numbers: Table
    ) -> None:
        constants = [numbers[i].as_floats().splat(lanes) for i in range(number_count(steps))]
        with loop(0, count + 1) as p:
            for k in range(reach):
                (squares + p * (channels + reach) + k).store(Vector.full(1, 0))
        with loop(0, count) as p, vectors(channels, lanes) as c:
            value = (x + p * pitch + c).load(lanes)
            (squares + p * (channels + reach) + reach + c).store(value * value)
        with loop(0, count) as p, vectors(channels, lanes) as c:
            window = [(squares + p * (channels + reach) + c + k).load(lanes) for k in range(2 * reach + 1)]
            operands = [(x + p * pitch + c).load(lanes), sum(window[1:], window[0])]
            (y + p * channels + c).store(evaluate(steps, operands, constants))

    def run(
        first: Int, last: Int, scratch: Pointer, x: Pointer, pitch: Int, y: Pointer, channels: Int, table: Table
    ) -> None:
        with loop(first, last, pixels) as start:
            count = smaller(last - start, pixels)
            normalise(x + start * pitch, pitch, y + start * channels, channels, count, scratch, table)

    return run
