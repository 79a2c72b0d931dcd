"""Adds up the rows that `skipping_product.py` makes, and finishes them. An item is one vector of outputs."""

import operator

from caffe_lite.cpu.kernels.support import quads
from caffe_lite.cpu.kernels.support.control import loop
from caffe_lite.cpu.kernels.support.epilogue import Maps, Output, finish, finish_integers, starting_sums, zero_sums
from caffe_lite.cpu.kernels.support.signature import Body
from caffe_lite.cpu.kernels.support.vector import Int, Pointer, integer, smaller


def build(lanes: int, are_integers: bool, maps: Maps) -> Body:
    add = quads.add if are_integers else operator.add

    def run(first: Int, last: Int, scratch: Pointer, x: Pointer, rows: Int, width: Int, output: Output) -> None:
        with loop(first * lanes, last * lanes, lanes) as start:
            channel = smaller(start, output.channels - lanes)
            sums = starting_sums(1, [channel], lanes, output) if are_integers else zero_sums(1, 1, lanes)
            with loop(0, rows) as row:
                sums[0][0].value = add(sums[0][0].value, (x + row * width + channel).load(lanes))
            (finish_integers if are_integers else finish)(sums, [integer(0)], [channel], output.typed(maps))

    return run
