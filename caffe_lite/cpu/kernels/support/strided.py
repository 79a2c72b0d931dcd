"""The loops of a kernel whose operands have any strides. `cpu/strided.py` writes their table."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import ExitStack

from caffe_lite.cpu.kernels.support.compiler import Body, Floats, Table
from caffe_lite.cpu.kernels.support.vector import (
    Int,
    Pointer,
    Variable,
    Vector,
    either,
    generated,
    loop,
    vectors,
)


class Cursor:
    """One operand at one vector's start. Along the vector it is "dense", "repeated" or "strided"."""

    def __init__(self, pointer: Pointer, lanes: int, access: str, stride: Int) -> None:
        self.pointer, self.lanes, self.access, self.stride = pointer, lanes, access, stride

    def load(self, offset: Int | int = 0) -> Vector:
        pointer = self.pointer + offset
        if self.access == "strided":
            return pointer.gather(self.lanes, self.stride)
        return pointer.load(self.lanes) if self.access == "dense" else pointer.splat(self.lanes)

    def store(self, values: Vector, offset: Int | int = 0) -> None:
        if self.access == "dense":
            (self.pointer + offset).store(values)
        else:
            (self.pointer + offset).scatter(values, self.stride)


Visit = Callable[[list[Cursor], list[Int]], None]


def strided_kernel(lanes: int, accesses: tuple[str, ...], extras: int, visit: Visit) -> Body:
    """Call `visit` with the operands' cursors and the launch's extra words, for every vector."""
    count = len(accesses)

    @generated
    def walk(table: Pointer, axes: Int, outer: Int, row: Int, rows: Int, start: Int, length: Int) -> None:
        strides = [table[count + i] for i in range(count)]
        words = [table[2 * count + i] for i in range(extras)]
        shape = table + (2 * count + extras)  # for each outer axis, the rows' first: its size, then the strides
        row_strides = [shape[1 + i] for i in range(count)]
        bases = [Variable(table[i].as_pointer() + start * strides[i]) for i in range(count)]
        left = Variable(outer)
        with loop(1, axes) as axis:
            entry = shape + axis * (count + 1)
            index, left.value = left.value % entry[0], left.value // entry[0]
            for i, base in enumerate(bases):
                base.value += index * entry[1 + i]

        def sweep(width: int) -> None:
            with loop(row, row + rows) as r, vectors(length, width) as v:
                steps = [v if access == "dense" else v * stride for access, stride in zip(accesses, strides)]
                pointers = [base.value + r * row_strides[i] + steps[i] for i, base in enumerate(bases)]
                visit(
                    [Cursor(p, width, access, stride) for p, access, stride in zip(pointers, accesses, strides)], words
                )

        with ExitStack() as narrower:
            for width in sorted({lanes, min(lanes, 4)} - {1}, reverse=True):
                then, otherwise = narrower.enter_context(either(length >= width))
                with then:
                    sweep(width)
                narrower.enter_context(otherwise)
            sweep(1)

    def run(
        first: int, last: int, scratch: Floats, length: int, pieces: int, rows: int, axes: int, table: Table
    ) -> None:
        while first < last:
            row, piece, outer = first % rows, first // rows % pieces, first // rows // pieces
            start, taken = piece * length // pieces, min(last - first, rows - row)
            walk(table, axes, outer, row, taken, start, (piece + 1) * length // pieces - start)
            first += taken

    return run
