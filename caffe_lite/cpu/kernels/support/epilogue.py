"""What every kernel with weights does to its sums before their only store. `cpu/epilogue.py` writes the table."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from caffe_lite.cpu.kernels.support.control import call_routine, either, loop, when
from caffe_lite.cpu.kernels.support.vector import Int, Pointer, Variable, Vector, choose, local_floats, local_words

Sums = list[list[Variable[Vector]]]  # by row, then by vector of channels

_HEADER = 16  # low, high, and an int64 of the flags below; then rows of scales, shifts, slopes and the tail's constants
_SLOPE, _HIGH, _RESIDUAL = 1, 2, 4
TAIL_SLOT = 16  # floats for each vector that a tail is given: the widest there is


class Output(NamedTuple):
    y: Pointer
    pitch: Int
    residual: Pointer
    residual_pitch: Int  # 0 if there is none
    epilogue: Pointer  # null if the sums are to be stored as they are
    tail: Int  # the routine that applies the epilogue's formula and stores in y's dtype; 0 for none and float32
    channels: Int


def zero_sums(rows: int, vectors: int, lanes: int) -> Sums:
    return [[Variable(Vector.full(lanes, 0)) for _ in range(vectors)] for _ in range(rows)]


def fetch_residual(first: Int, count: int, channels: Sequence[Int], output: Output) -> None:
    """For so many pixels, start bringing in what `finish` will add, so that it arrives while the sums are made."""
    with when(output.residual_pitch > 0), loop(first, first + count) as pixel:
        for channel in channels:
            (output.residual + pixel * output.residual_pitch + channel).prefetch(level=2)


def finish(sums: Sums, pixels: Sequence[Int], channels: Sequence[Int], output: Output) -> None:
    """Apply the epilogue, and store each sum at its pixel and channel. Rows are stored in order."""
    with when(output.epilogue.address.differs(0)):
        _apply_steps(sums, pixels, channels, output)
    with either(output.tail.equals(0), likely=True) as (plain, with_tail):
        with plain:
            for pixel, row in zip(pixels, sums):
                place = output.y + pixel * output.pitch
                for channel, total in zip(channels, row):
                    (place + channel).store(total.value)
        with with_tail:
            _store_through_tail(sums, pixels, channels, output)


def _apply_steps(sums: Sums, pixels: Sequence[Int], channels: Sequence[Int], output: Output) -> None:
    lanes, table = sums[0][0].value.lanes, output.epilogue
    flags = (table + 2).as_words()[0]

    def update(change: Callable[[Vector, int, int], Vector]) -> None:
        for v in range(len(channels)):
            for r, row in enumerate(sums):
                row[v].value = change(row[v].value, r, v)

    def per_channel(row: int) -> list[Vector]:
        return [(table + _HEADER + output.channels * row + channel).load(lanes) for channel in channels]

    scales, shifts = per_channel(0), per_channel(1)
    update(lambda total, r, v: total.multiply_add(scales[v], shifts[v]))
    with when((flags & _RESIDUAL) > 0):
        residuals = [output.residual + pixel * output.residual_pitch for pixel in pixels]
        update(lambda total, r, v: total + (residuals[r] + channels[v]).load(lanes))
    with when((flags & _SLOPE) > 0):
        slopes = per_channel(2)
        update(lambda total, r, v: choose(total < 0, total * slopes[v], total))
    with when((flags & _HIGH) > 0):
        high = (table + 1).splat(lanes)
        update(lambda total, r, v: total.at_most(high))
    low = table.splat(lanes)
    update(lambda total, r, v: total.at_least(low))


def _store_through_tail(sums: Sums, pixels: Sequence[Int], channels: Sequence[Int], output: Output) -> None:
    """By way of the stack, and not of y, where another thread may be storing an overlapping vector."""
    lanes, rows = sums[0][0].value.lanes, len(sums)
    values, residuals = local_floats(len(channels) * rows * TAIL_SLOT), local_floats(rows * TAIL_SLOT)
    places = local_words(rows + len(channels))
    for index, place in enumerate([*pixels, *channels]):
        places[index] = place
    for index, total in enumerate(total for column in zip(*sums) for total in column):
        (values + index * TAIL_SLOT).store(total.value)
    with loop(0, len(channels)) as v:
        channel, column = places[rows + v], values + v * (rows * TAIL_SLOT)
        with when(output.residual_pitch > 0), loop(0, rows) as r:
            residual = output.residual + places[r] * output.residual_pitch + channel
            (residuals + r * TAIL_SLOT).store(residual.load(lanes))
        constants = output.epilogue + _HEADER + 3 * output.channels + channel
        target = output.y, output.pitch, output.channels
        call_routine(output.tail, column, residuals, constants, places, rows, channel, lanes, *target)
