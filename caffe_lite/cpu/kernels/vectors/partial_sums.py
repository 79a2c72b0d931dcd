"""Adds up the rows that `skipping_product.py` makes, and finishes them. An item is one vector of outputs."""

from caffe_lite.cpu.kernels.support.control import loop
from caffe_lite.cpu.kernels.support.epilogue import Output, finish, zero_sums
from caffe_lite.cpu.kernels.support.signature import Body
from caffe_lite.cpu.kernels.support.vector import Int, Pointer, integer, smaller


def build(lanes: int) -> Body:
    def run(first: Int, last: Int, scratch: Pointer, x: Pointer, rows: Int, width: Int, output: Output) -> None:
        with loop(first * lanes, last * lanes, lanes) as start:
            channel, sums = smaller(start, output.channels - lanes), zero_sums(1, 1, lanes)
            with loop(0, rows) as row:
                sums[0][0].value += (x + row * width + channel).load(lanes)
            finish(sums, [integer(0)], [channel], output)

    return run
