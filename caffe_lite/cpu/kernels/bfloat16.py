"""Rounds pairs of vectors to bfloat16, into the words of one. An item is one pair."""

from __future__ import annotations

from caffe_lite.cpu.kernels.support.compiler import Body, Floats
from caffe_lite.cpu.kernels.support.halves import pair
from caffe_lite.cpu.kernels.support.vector import Int, Pointer, generated, loop


def build(lanes: int) -> Body:
    @generated
    def convert(values: Pointer, halves: Pointer, first: Int, last: Int) -> None:
        with loop(first * lanes, last * lanes, lanes) as k:
            (halves + k).store(pair((values + 2 * k).load(lanes), (values + 2 * k + lanes).load(lanes)))

    def run(first: int, last: int, scratch: Floats, values: Floats, halves: Floats) -> None:
        convert(values, halves, first, last)

    return run
