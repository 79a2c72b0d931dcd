"""Sums and maxima. Vectors run across outputs, or, for one output at a time, along a dense reduced axis."""

import math
import operator
from collections.abc import Callable

from caffe_lite.cpu.kernels.support.control import loop
from caffe_lite.cpu.kernels.support.signature import Body
from caffe_lite.cpu.kernels.support.strided import Cursor, Sweep, strided_kernel
from caffe_lite.cpu.kernels.support.vector import Int, Variable, Vector, choose, smaller

_PARTIAL = 256  # terms in a partial sum; one long sum would lose its small terms


def build(lanes: int, kind: str) -> Body:
    combine: Callable[[Vector, Vector], Vector] = operator.add if kind == "sum" else Vector.at_least
    neutral = 0 if kind == "sum" else -math.inf

    def fold(width: int, start: Int | int, stop: Int, term: Callable[[Int], Vector]) -> Vector:
        total = Variable(Vector.full(width, neutral))
        with loop(start, stop, _PARTIAL) as first:
            partial = Variable(Vector.full(width, neutral))
            with loop(first, smaller(first + _PARTIAL, stop)) as i:
                partial.value = combine(partial.value, term(i))
            total.value = combine(total.value, partial.value)
        return total.value

    def visit(cursors: list[Cursor], words: list[Int]) -> None:
        (out, x), (count, stride, factor) = cursors, words
        if out.lanes == 1:
            along = choose(stride.equals(1), count // lanes, 0)
            whole = fold(lanes, 0, along, lambda i: (x.pointer + i * lanes).load(lanes))
            result = combine(whole.fold(combine), fold(1, along * lanes, count, lambda i: x.load(i * stride)))
        else:
            result = fold(out.lanes, 0, count, lambda i: x.load(i * stride))
        out.store(result * factor.as_floats().splat(out.lanes))

    sweeps = Sweep(4 * lanes, "dense", "dense"), Sweep(lanes, "dense", "dense"), Sweep(4, "strided", "strided")
    return strided_kernel(["float32"] * 2, 3, sweeps, visit)
