"""Compares each pixel of `a` with the pixels of `b` around it. An item is one pixel; all three are channels-last.

`b` is larger by the reach on each side. A result is the sum over the channels of products, or of absolute differences.
"""

import operator
from collections.abc import Callable

from caffe_lite.cpu.kernels.support.control import either, loop
from caffe_lite.cpu.kernels.support.signature import Body
from caffe_lite.cpu.kernels.support.vector import Int, Pointer, Variable, Vector

_LANES = 16  # LLVM splits this into as many registers as the processor needs

Term = Callable[[Vector, Vector], Vector]


def _total(term: Term, a: Pointer, b: Pointer, channels: Int) -> Vector:
    whole = channels // _LANES * _LANES
    wide = Variable(Vector.full(_LANES, 0))
    with loop(0, whole, _LANES) as channel:
        wide.value = wide.value + term((a + channel).load(_LANES), (b + channel).load(_LANES))
    total = Variable(wide.value.fold(operator.add))
    with loop(whole, channels) as channel:
        total.value = total.value + term((a + channel).load(1), (b + channel).load(1))
    return total.value


def build() -> Body:
    def run(
        first: Int, last: Int, scratch: Pointer, a: Pointer, b: Pointer, channels: Int, height: Int, width: Int,
        side: Int, step: Int, subtracts: Int, y: Pointer,
    ) -> None:  # fmt: skip
        margin = (side - 1) * step
        with loop(first, last) as item, loop(0, side) as down, loop(0, side) as across:
            line = item // width
            row = line + line // height * margin + down * step
            own = a + item * channels
            other = b + (row * (width + margin) + item - line * width + across * step) * channels
            out = y + (item * side + down) * side + across
            with either(subtracts.differs(0)) as (differences, products):
                with differences:
                    out.store(_total(lambda x, y: (x - y).apply("fabs"), own, other, channels))
                with products:
                    out.store(_total(operator.mul, own, other, channels))

    return run
