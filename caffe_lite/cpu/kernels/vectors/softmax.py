"""Softmax. Each lane is at another position, such as a map's pixels, or else vectors run along a long, dense axis."""

import math
import operator
from collections.abc import Callable

from caffe_lite.cpu.kernels.support.control import either, loop, vectors
from caffe_lite.cpu.kernels.support.functions import exp
from caffe_lite.cpu.kernels.support.signature import Body
from caffe_lite.cpu.kernels.support.strided import Cursor, Sweep, strided_kernel
from caffe_lite.cpu.kernels.support.vector import Int, Pointer, Variable, Vector, choose, smaller

_PARTIAL = 256  # terms in a partial sum; one long sum would lose its small terms


def _total(lanes: int, count: Int, term: Callable[[Int], Vector]) -> Vector:
    total = Variable(Vector.full(lanes, 0))
    with loop(0, count, _PARTIAL) as first:
        partial = Variable(Vector.full(lanes, 0))
        with loop(first, smaller(first + _PARTIAL, count)) as i:
            partial.value += term(i)
        total.value += partial.value
    return total.value


def _across(out: Cursor, x: Cursor, count: Int, out_stride: Int, stride: Int) -> None:
    largest = Variable(Vector.full(out.lanes, -math.inf))
    with loop(0, count) as i:
        largest.value = largest.value.at_least(x.load(i * stride))
    factor = 1 / _total(out.lanes, count, lambda i: exp(x.load(i * stride) - largest.value))
    with loop(0, count) as i:
        out.store(exp(x.load(i * stride) - largest.value) * factor, i * out_stride)


def _along(lanes: int, out: Pointer, x: Pointer, count: Int, out_stride: Int) -> None:
    maxima = Variable(Vector.full(lanes, -math.inf))
    with vectors(count, lanes) as start:
        maxima.value = maxima.value.at_least((x + start).load(lanes))
    largest = maxima.value.fold(Vector.at_least).splat(lanes)

    def powers(i: Int) -> Vector:
        start = smaller(i * lanes, count - lanes)
        repeated = Vector.counting(lanes) < (i * lanes - start).as_number().splat(lanes)
        return choose(repeated, Vector.full(lanes, 0), exp((x + start).load(lanes) - largest))

    factor = (1 / _total(lanes, (count + (lanes - 1)) // lanes, powers).fold(operator.add)).splat(lanes)
    with vectors(count, lanes) as start:
        shares = exp((x + start).load(lanes) - largest) * factor
        with either(out_stride.equals(1)) as (dense, strided):
            with dense:
                (out + start).store(shares)
            with strided:
                (out + start * out_stride).scatter(shares, out_stride)


def build(lanes: int) -> Body:
    def visit(cursors: list[Cursor], words: list[Int]) -> None:
        (out, x), (count, out_stride, stride) = cursors, words
        if out.lanes > 1:
            return _across(out, x, count, out_stride, stride)
        with either(stride.equals(1) & (count >= lanes)) as (along, across):
            with along:
                _along(lanes, out.pointer, x.pointer, count, out_stride)
            with across:
                _across(out, x, count, out_stride, stride)

    sweeps = [Sweep(lanes, "dense", "dense"), Sweep(min(lanes, 8), "strided", "strided")]
    return strided_kernel(["float32"] * 2, 3, sweeps, visit)
