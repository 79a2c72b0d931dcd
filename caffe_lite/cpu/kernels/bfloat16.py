"""Rounds pairs of vectors to bfloat16, into the words of one. An item is one pair."""

from __future__ import annotations

from caffe_lite.cpu.kernels.support.compiler import Body, Floats
from caffe_lite.cpu.kernels.support.vector import Int, Pointer, Vector, choose, generated, loop


def _rounded(values: Vector) -> Int:
    """To the nearest, ties to even, in the high half. Rounding must not carry a NaN into another value."""
    bits = values.as_bits()
    return choose(values <= values, bits + ((bits >> 16) & 1) + 0x7FFF, bits | (1 << 22))


def build(lanes: int) -> Body:
    @generated
    def convert(values: Pointer, halves: Pointer, first: Int, last: Int) -> None:
        with loop(first * lanes, last * lanes, lanes) as k:
            low, high = (_rounded((values + 2 * k + offset).load(lanes)) for offset in (0, lanes))
            (halves + k).store((((low >> 16) & 0xFFFF) | (high & -(1 << 16))).as_floats())

    def run(first: int, last: int, scratch: Floats, values: Floats, halves: Floats) -> None:
        convert(values, halves, first, last)

    return run
