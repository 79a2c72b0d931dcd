"""Sums and maxima. Vectors run across outputs, or, if `along` gives their width, along a dense reduced axis."""

import math
import operator
from collections.abc import Callable

from caffe_lite.cpu.kernels.support.compiler import Body
from caffe_lite.cpu.kernels.support.strided import Cursor, strided_kernel
from caffe_lite.cpu.kernels.support.vector import Int, Variable, Vector, loop, smaller

_PARTIAL = 256  # terms in a partial sum; one long sum would lose its small terms


def build(lanes: int, accesses: tuple[str, ...], kind: str, along: int) -> Body:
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
        if along:
            whole = fold(along, 0, count // along, lambda i: (x.pointer + i * along).load(along))
            result = combine(whole.fold(combine), fold(1, count // along * along, count, x.load))
        else:
            result = fold(out.lanes, 0, count, lambda i: x.load(i * stride))
        out.store(result * factor.as_floats().splat(out.lanes))

    return strided_kernel(1 if along else lanes, accesses, 3, visit)
