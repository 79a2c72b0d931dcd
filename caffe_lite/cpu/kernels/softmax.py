"""Softmax over a short or strided axis, with each lane at another position: a map's pixels, or a detector's boxes."""

import math

from caffe_lite.cpu.kernels.support.compiler import Body
from caffe_lite.cpu.kernels.support.functions import exp
from caffe_lite.cpu.kernels.support.strided import Cursor, strided_kernel
from caffe_lite.cpu.kernels.support.vector import Int, Variable, Vector, loop


def build(lanes: int, accesses: tuple[str, ...]) -> Body:
    def visit(cursors: list[Cursor], words: list[Int]) -> None:
        (out, x), (count, out_stride, stride) = cursors, words
        largest, total = Variable(Vector.full(out.lanes, -math.inf)), Variable(Vector.full(out.lanes, 0))
        with loop(0, count) as i:
            largest.value = largest.value.at_least(x.load(i * stride))
        with loop(0, count) as i:
            total.value += exp(x.load(i * stride) - largest.value)
        factor = 1 / total.value
        with loop(0, count) as i:
            out.store(exp(x.load(i * stride) - largest.value) * factor, i * out_stride)

    return strided_kernel(lanes, accesses, 3, visit)
