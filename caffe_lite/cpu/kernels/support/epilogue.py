"""What every kernel with weights does to its sums before their only store. `cpu/epilogue.py` writes the table."""

import operator
from collections.abc import Callable, Sequence
from typing import NamedTuple

from caffe_lite.cpu.kernels.support import quads
from caffe_lite.cpu.kernels.support.control import call_routine, either, loop, when
from caffe_lite.cpu.kernels.support.narrow import Bytes, typed
from caffe_lite.cpu.kernels.support.vector import Int, Pointer, Variable, Vector, choose, local_floats, local_words

Sums = list[list[Variable[Vector]]]  # by row, then by vector of channels
Maps = tuple[str, str]  # the dtypes of the result and of the residual

_HEADER = 16  # low and high; then as int64, the flags below and the row at which the tail's constants start
_SLOPE, _HIGH, _RESIDUAL, _CLAMP = 1, 2, 4, 8
# The rows, which have a value for each channel. Those after _SLOPES are there only for bytes.
_SCALES, _SHIFTS, _SLOPES, _STARTS, _RESIDUAL_SCALES, _OFFSETS, _LOWS, _HIGHS = range(8)
TAIL_SLOT = 16  # floats for each vector that a tail is given: the widest there is


class Output(NamedTuple):
    y: Pointer
    pitch: Int
    residual: Pointer
    residual_pitch: Int  # 0 if there is none
    epilogue: Pointer  # null if float32 sums are to be stored as they are
    tail: Int  # the routine that applies the epilogue's formula and stores; 0 for none
    channels: Int

    def typed(self, maps: Maps) -> "Output":
        return self._replace(y=typed(self.y, maps[0]), residual=typed(self.residual, maps[1]))

    def row(self, index: Int | int, channel: Int) -> Pointer:
        return self.epilogue + _HEADER + self.channels * index + channel


class Neighbours(list[Int]):
    """So many pixels from the first on. Their addresses then take an addition each, and no product."""

    def __init__(self, first: Int, count: int) -> None:
        super().__init__(first + index for index in range(count))


def starts_of(pixels: Sequence[Int], base: Pointer, pitch: Int | int) -> list[Pointer]:
    if not isinstance(pixels, Neighbours):
        return [base + pixel * pitch for pixel in pixels]
    starts = [base + pixels[0] * pitch]
    for _ in pixels[1:]:
        starts.append(starts[-1] + pitch)
    return starts


def zero_sums(rows: int, vectors: int, lanes: int) -> Sums:
    return [[Variable(Vector.full(lanes, 0)) for _ in range(vectors)] for _ in range(rows)]


def starting_sums(rows: int, channels: Sequence[Int], lanes: int, output: Output) -> Sums:
    """For products of bytes: the int32 that cancel what the inputs' zero points will add."""
    starts = [output.row(_STARTS, channel).load(lanes) for channel in channels]
    return [[Variable(start) for start in starts] for _ in range(rows)]


def fetch_residual(first: Int, count: int, channels: Sequence[Int], output: Output) -> None:
    """For so many pixels, start bringing in what `finish` will add, so that it arrives while the sums are made."""
    with when(output.residual_pitch > 0), loop(first, first + count) as pixel:
        for channel in channels[::4] if isinstance(output.residual, Bytes) else channels:
            (output.residual + pixel * output.residual_pitch + channel).prefetch(level=2)


def finish_integers(sums: Sums, pixels: Sequence[Int], channels: Sequence[Int], output: Output) -> None:
    """`finish`, for sums of products of bytes."""
    numbers = [[Variable(quads.as_numbers(total.value)) for total in row] for row in sums]
    finish(numbers, pixels, channels, output)


def finish_lanes(
    sums: Sums, pixels: Sequence[Int], channels: Sequence[Int], output: Output, are_integers: bool
) -> None:  # fmt: skip
    """`finish`, for sums that each have their parts in the lanes of a vector."""
    if not are_integers:
        return finish(
            [[Variable(each.value.fold(operator.add)) for each in row] for row in sums], pixels, channels, output
        )
    totals = starting_sums(len(pixels), channels, 1, output)
    for row, row_totals in zip(sums, totals):
        for parts, total in zip(row, row_totals):
            total.value = quads.add(total.value, parts.value.fold(quads.add))
    finish_integers(totals, pixels, channels, output)


def finish(sums: Sums, pixels: Sequence[Int], channels: Sequence[Int], output: Output) -> None:
    """Apply the epilogue, and store each sum at its pixel and channel. Rows are stored in order."""
    steps = _Steps(sums, pixels, channels, output)
    if isinstance(output.y, Bytes) or isinstance(output.residual, Bytes):
        steps.apply_for_bytes()
    else:
        with when(output.epilogue.address.differs(0)):
            steps.apply_for_floats()
    with either(output.tail.equals(0), likely=True) as (plain, with_tail):
        with plain:
            store(sums, pixels, channels, output)
        with with_tail:
            _store_through_tail(sums, pixels, channels, output)


class _Steps(NamedTuple):
    sums: Sums
    pixels: Sequence[Int]
    channels: Sequence[Int]
    output: Output

    @property
    def lanes(self) -> int:
        return self.sums[0][0].value.lanes

    def apply_for_floats(self) -> None:
        table = self.output.epilogue
        flags = (table + 2).as_words()[0]
        self._scale_and_shift()
        with when((flags & _RESIDUAL) > 0):
            residual = self._residual()
            self._update(lambda total, r, v: total + residual(r, v))
        with when((flags & _SLOPE) > 0):
            self._leak()
        with when((flags & _HIGH) > 0):
            high = (table + 1).splat(self.lanes)
            self._update(lambda total, r, v: total.at_most(high))
        low = table.splat(self.lanes)
        self._update(lambda total, r, v: total.at_least(low))

    def apply_for_bytes(self) -> None:
        """In the units of the result. A store of bytes saturates, which is all that most activations need."""
        flags = (self.output.epilogue + 2).as_words()[0]
        self._scale_and_shift()
        with when((flags & _RESIDUAL) > 0):
            residual, scales = self._residual(), self._row(_RESIDUAL_SCALES)
            self._update(lambda total, r, v: residual(r, v).multiply_add(scales[v], total))
        with when((flags & _SLOPE) > 0):
            self._leak()
            offsets = self._row(_OFFSETS)
            self._update(lambda total, r, v: total + offsets[v])
        with when((flags & _CLAMP) > 0):
            lows, highs = self._row(_LOWS), self._row(_HIGHS)
            self._update(lambda total, r, v: total.at_most(highs[v]).at_least(lows[v]))

    def _scale_and_shift(self) -> None:
        scales, shifts = self._row(_SCALES), self._row(_SHIFTS)
        self._update(lambda total, r, v: total.multiply_add(scales[v], shifts[v]))

    def _leak(self) -> None:
        slopes = self._row(_SLOPES)
        self._update(lambda total, r, v: choose(total < 0, total * slopes[v], total))

    def _residual(self) -> Callable[[int, int], Vector]:
        places = starts_of(self.pixels, self.output.residual, self.output.residual_pitch)
        return lambda r, v: (places[r] + self.channels[v]).load(self.lanes)

    def _row(self, index: int) -> list[Vector]:
        return [self.output.row(index, channel).load(self.lanes) for channel in self.channels]

    def _update(self, change: Callable[[Vector, int, int], Vector]) -> None:
        for v in range(len(self.channels)):
            for r, row in enumerate(self.sums):
                row[v].value = change(row[v].value, r, v)


def store(sums: Sums, pixels: Sequence[Int], channels: Sequence[Int], output: Output) -> None:
    places = [start + channel for start in starts_of(pixels, output.y, output.pitch) for channel in channels]
    values = [total.value for row in sums for total in row]
    if not isinstance(output.y, Bytes):
        for place, value in zip(places, values):
            place.store(value)
        return
    for first in range(0, len(values), 4):
        for place, bits in zip(places[first:], quads.narrowed(values[first : first + 4])):
            Bytes.at(place).store_bits(bits)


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
        constants = output.row((output.epilogue + 4).as_words()[0], channel)
        target = output.y, output.pitch, output.channels
        call_routine(output.tail, column, residuals, constants, places, rows, channel, lanes, *target)
