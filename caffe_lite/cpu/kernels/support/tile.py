"""The register tile that every matrix product is made of, and the epilogue before its only store."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import ExitStack

from caffe_lite.cpu.kernels.support import halves
from caffe_lite.cpu.kernels.support.vector import (
    WORD,
    Int,
    Pointer,
    Variable,
    Vector,
    choose,
    either,
    loop,
    smaller,
    when,
)

Sums = list[list[Variable[Vector]]]  # by row, then by vector of channels
Output = tuple[Pointer, Int, Pointer, Int, Pointer, Int]  # y, its pitch, the residual, its pitch, epilogue, channels

EPILOGUE_HEADER = 16  # low, high, and an int64 of the flags below; then rows of scales, shifts and slopes
_SLOPE, _HIGH = 1, 2


def zero_sums(rows: int, vectors: int, lanes: int) -> Sums:
    return [[Variable(Vector.full(lanes, 0)) for _ in range(vectors)] for _ in range(rows)]


def load_weights(panel: Pointer, lanes: int, vectors: int, half: bool) -> list[Vector]:
    """One step's weights. In bfloat16, two vectors share the words of one."""
    if not half:
        return [(panel + v * lanes).load(lanes) for v in range(vectors)]
    return [vector for v in range(vectors // 2) for vector in halves.unpair((panel + v * lanes).load(lanes))]


class PanelReader:
    """Walks a panel of packed weights, while it fetches this tile's share of the next panel from memory."""

    def __init__(self, panel: Pointer, ahead: Pointer, ahead_bytes: Int, half: bool, dot: str = "") -> None:
        """`dot` names a function in `halves`, if inputs and weights are both pairs of bfloat16."""
        self.multiply_add = getattr(halves, dot) if dot else Vector.multiply_add
        self.panel, self.ahead = Variable(panel), Variable(ahead.address)
        self.ahead_bytes, self.half = ahead_bytes, half

    def steps(self, sums: Sums, rows: Sequence[Pointer], start: Int, count: int) -> None:
        """So many steps, unrolled."""
        lanes, vectors = sums[0][0].value.lanes, len(sums[0])
        for step in range(count):
            weights = load_weights(self.panel.value, lanes, vectors, self.half)
            self.panel.value += lanes * vectors // (2 if self.half else 1)
            if step % steps_a_fetch(lanes * vectors) == 0:
                self.ahead.value.as_pointer().prefetch(level=2)
                self.ahead.value += self.ahead_bytes
            for row, row_sums in zip(rows, sums):
                x = (row + start + step).splat(lanes)
                for total, w in zip(row_sums, weights):
                    total.value = self.multiply_add(x, w, total.value)

    def accumulate(self, sums: Sums, rows: Sequence[Pointer], start: Int | int, stop: Int, unroll: int) -> None:
        """The number of steps is a multiple of `unroll`."""
        with loop(start, stop, unroll) as k:
            self.steps(sums, rows, k, unroll)


def steps_a_fetch(width: int) -> int:
    return 2 if width < 32 else 1


def next_tile(heights: Sequence[int], left: Int, write: Callable[[int], None]) -> Int:
    """Write a tile for each height, and run the one that spreads the rows that are left most evenly.

    Return the rows done. Only the lowest tile can be given fewer rows than it has.
    """
    tiles = (left + (heights[0] - 1)) // heights[0]
    done = Variable(smaller(left, heights[-1]))
    with ExitStack() as lower:
        for height, below in zip(heights, heights[1:]):
            then, otherwise = lower.enter_context(either((left > tiles * below) & (left >= height)))
            with then:
                write(height)
                done.value = smaller(left, height)
            lower.enter_context(otherwise)
        write(heights[-1])
    return done.value


def finish(sums: Sums, pixels: Sequence[Int], channels: Sequence[Int], output: Output) -> None:
    """Apply the epilogue, and store each sum at its pixel and channel. Sums are stored in order."""
    y, pitch, residual, residual_pitch, epilogue, width = output
    lanes = sums[0][0].value.lanes

    def update(change: Callable[[Vector, int, int], Vector]) -> None:
        for r, row in enumerate(sums):
            for v, total in enumerate(row):
                total.value = change(total.value, r, v)

    def per_channel(row: int) -> list[Vector]:
        return [(epilogue + EPILOGUE_HEADER + width * row + channel).load(lanes) for channel in channels]

    scales, shifts = per_channel(0), per_channel(1)
    update(lambda total, r, v: total.multiply_add(scales[v], shifts[v]))
    with when(residual_pitch > 0):
        update(lambda total, r, v: total + (residual + pixels[r] * residual_pitch + channels[v]).load(lanes))
    activation = (epilogue + 2).to(WORD)[0]
    with when((activation & _SLOPE) > 0):
        slopes = per_channel(2)
        update(lambda total, r, v: choose(total < 0, total * slopes[v], total))
    with when((activation & _HIGH) > 0):
        high = (epilogue + 1).splat(lanes)
        update(lambda total, r, v: total.at_most(high))
    low = epilogue.splat(lanes)
    for pixel, row in zip(pixels, sums):
        for channel, total in zip(channels, row):
            (y + pixel * pitch + channel).store(total.value.at_least(low))
