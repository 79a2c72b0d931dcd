"""Weights times their inputs' scales, rounded to signed bytes with a factor for each output. An item is one output.

No byte is beyond `most_weight`, and before the rounding their magnitudes add up to at most `most_total`.
`inputs` has three rows for each group, with a value for each weight: the scale, the zero point and the mean in steps.
`outputs` gets three values for each output: its factor, its starting sum, and what the rounding takes from its mean.
"""

import operator
from collections.abc import Callable

from caffe_lite.cpu.kernels.support import quads
from caffe_lite.cpu.kernels.support.control import loop
from caffe_lite.cpu.kernels.support.narrow import Bytes
from caffe_lite.cpu.kernels.support.signature import Body
from caffe_lite.cpu.kernels.support.vector import BYTE, Int, Pointer, Variable, Vector, choose

_ROUNDER = 1.5 * 2**23  # adding it leaves the nearest integer in the low bits
_TINY = 1e-30


def build(lanes: int) -> Body:
    def total_of(
        count: Int, terms: Callable[[Int, int], list[Vector]], combines: list[Callable[..., Vector]]
    ) -> list[Vector]:
        """Several reductions at once: over whole vectors, and then over the rest."""
        whole = count // lanes * lanes
        totals = [Vector.full(lanes, 0)] * len(combines)
        for start, stop, step in (0, whole, lanes), (whole, count, 1):
            variables = [Variable(total) for total in totals]
            with loop(start, stop, step) as k:
                for variable, term, combine in zip(variables, terms(k, step), combines):
                    variable.value = combine(variable.value, term)
            totals = [variable.value.fold(combine) for variable, combine in zip(variables, combines)]
        return totals

    def run(
        first: Int, last: Int, scratch: Pointer, original: Pointer, rounded: Pointer, count: Int,
        group_outputs: Int, most_weight: Vector, most_total: Vector, inputs: Pointer, outputs: Pointer,
    ) -> None:  # fmt: skip
        with loop(first, last) as output:
            scales, zeros, means = (inputs + (output // group_outputs * 3 + row) * count for row in range(3))

            def scaled(k: Int, step: int) -> Vector:
                return (original + output * count + k).load(step) * (scales + k).load(step)

            def magnitudes(k: Int, step: int) -> list[Vector]:
                return [scaled(k, step).apply("fabs")] * 2

            def round_some(k: Int, step: int) -> list[Vector]:
                exact = scaled(k, step) * inverse.splat(step)
                nearest = (exact + _ROUNDER) - _ROUNDER
                (Bytes.at(rounded) + output * count + k).store_bits(nearest.whole().truncated(BYTE))
                start = -(nearest * (zeros + k).load(step))
                return [start.whole().as_floats(), (exact - nearest) * (means + k).load(step)]

            largest, total = total_of(count, magnitudes, [Vector.at_least, operator.add])
            factor = choose(largest > _TINY, (largest / most_weight).at_least(total / most_total), 1)
            inverse = 1 / factor
            start, lost = total_of(count, round_some, [quads.add, operator.add])
            for index, value in enumerate([factor, start, lost * factor]):
                (outputs + 3 * output + index).store(value)

    return run
