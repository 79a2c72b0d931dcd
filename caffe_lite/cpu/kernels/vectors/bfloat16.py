"""Rounds pairs of vectors to bfloat16, into the words of one. An item is one pair."""

from caffe_lite.cpu.kernels.support.control import loop
from caffe_lite.cpu.kernels.support.halves import pair
from caffe_lite.cpu.kernels.support.signature import Body
from caffe_lite.cpu.kernels.support.vector import Int, Pointer


def build(lanes: int) -> Body:
    def run(first: Int, last: Int, scratch: Pointer, values: Pointer, halves: Pointer) -> None:
        with loop(first * lanes, last * lanes, lanes) as k:
            (halves + k).store(pair((values + 2 * k).load(lanes), (values + 2 * k + lanes).load(lanes)))

    return run
