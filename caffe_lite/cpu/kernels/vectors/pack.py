"""Weights (outputs, inputs, taps) to panels (panel, tap, input, output), or back. An item is one panel of one group.

Vectors past the group's last output overlap the one before, as the tile's stores do.
`flaws` is set to a NaN if some weight is not finite.
"""

import operator

from caffe_lite.cpu.kernels.support.control import either, loop, when
from caffe_lite.cpu.kernels.support.signature import Body
from caffe_lite.cpu.kernels.support.vector import Int, Pointer, Variable, Vector, smaller


def build(lanes: int) -> Body:
    def run(
        first: Int, last: Int, scratch: Pointer, original: Pointer, packed: Pointer, flaws: Pointer, unpack: Int,
        width: Int, panels: Int, outputs: Int, inputs: Int, taps: Int,
    ) -> None:  # fmt: skip
        steps, zeros = inputs * taps, Variable(Vector.full(lanes, 0))
        with loop(first, last) as item, loop(0, width, lanes) as column:
            output = item // panels * outputs + smaller(item % panels * width + column, outputs - lanes)
            with loop(0, inputs) as channel, loop(0, taps) as tap:
                source = original + output * steps + channel * taps + tap
                target = packed + (item * steps + tap * inputs + channel) * width + column
                with either(unpack > 0) as (back, forth):
                    with back:
                        source.scatter(target.load(lanes), steps)
                    with forth:
                        values = source.gather(lanes, steps)
                        target.store(values)
                        zeros.value += values - values
        flaw = zeros.value.fold(operator.add)
        with when(flaw.nonzero_lanes() > 0):
            flaws.store(flaw)

    return run
