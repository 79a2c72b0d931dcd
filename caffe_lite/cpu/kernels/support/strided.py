"""The loops of a kernel whose operands have any strides. `cpu/strided.py` writes their table."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Literal, NamedTuple

from caffe_lite.cpu.kernels.support.control import as_long_as, first_that_holds, loop, vectors
from caffe_lite.cpu.kernels.support.narrow import typed
from caffe_lite.cpu.kernels.support.signature import Body
from caffe_lite.cpu.kernels.support.vector import Int, Pointer, Table, Variable, Vector, choose, local_floats, smaller

# An operand's stride along a vector: 1; 1 or 0, for one that is only read where it stands; or any.
Access = Literal["dense", "broadcast", "strided"]


class Sweep(NamedTuple):
    """One way to walk a row. A kernel holds several, so that no shape or layout needs another kernel."""

    lanes: int
    result: Access
    operands: Access


class Cursor(NamedTuple):
    """One operand at one vector's start."""

    pointer: Pointer
    lanes: int
    stride: Int | None  # None if its lanes lie together

    def load(self, offset: Int | int = 0) -> Vector:
        pointer = self.pointer + offset
        return pointer.load(self.lanes) if self.stride is None else pointer.gather(self.lanes, self.stride)

    def store(self, values: Vector, offset: Int | int = 0) -> None:
        if self.stride is None:
            (self.pointer + offset).store(values)
        else:
            (self.pointer + offset).scatter(values, self.stride)


Visit = Callable[[list[Cursor], list[Int]], None]


def _fits(sweep: Sweep, length: Int, strides: Sequence[Int]) -> Int:
    fits = length >= sweep.lanes
    for index, stride in enumerate(strides):
        access = sweep.operands if index else sweep.result
        if access != "strided":
            fits &= stride.equals(1) if access == "dense" else (stride | 1).equals(1)
    return fits


def _whole_vector(pointer: Pointer, stride: Int, dtype: str, lanes: int) -> Pointer:
    """A value that is repeated is first spread over a vector on the stack."""
    spread = typed(local_floats(lanes), dtype)
    spread.store(pointer.splat(lanes))
    return choose(stride.equals(0), spread, pointer)


def strided_kernel(dtypes: Sequence[str], extras: int, sweeps: Sequence[Sweep], visit: Visit) -> Body:
    """Call `visit` for every vector, with a cursor for a tensor of each dtype and with the launch's extra words.

    The first sweep that fits is used, and else one value at a time.
    """
    count = len(dtypes)

    def walk(table: Table, axes: Int, widest: Int, outer: Int, row: Int, rows: Int, start: Int, length: Int) -> None:
        strides = [table[count + i] for i in range(count)]
        words = [table[2 * count + i] for i in range(extras)]
        shape = table + (2 * count + extras)  # for each outer axis, the rows' first: its size, then the strides
        row_strides = [shape[1 + i] for i in range(count)]
        bases = [Variable(typed(table[i].as_pointer(), dtypes[i]) + start * strides[i]) for i in range(count)]
        left = Variable(outer)
        with loop(1, axes) as axis:
            entry = shape + axis * (count + 1)
            index, left.value = left.value % entry[0], left.value // entry[0]
            for i, base in enumerate(bases):
                base.value += index * entry[1 + i]

        def run_sweep(lanes: int, result: Access, operands: Access) -> None:
            accesses = [result] + [operands] * (count - 1)
            with loop(row, row + rows) as r:
                starts = [base.value + r * step for base, step in zip(bases, row_strides)]
                if operands == "broadcast":
                    read = zip(starts[1:], strides[1:], dtypes[1:])
                    starts[1:] = [_whole_vector(*operand, lanes) for operand in read]
                with vectors(length, lanes) as v:
                    cursors = [
                        Cursor(
                            at + (v if access == "dense" else v * step), lanes, step if access == "strided" else None
                        )
                        for at, access, step in zip(starts, accesses, strides)
                    ]
                    visit(cursors, words)

        cases = [(_fits(sweep, smaller(length, widest), strides), partial(run_sweep, *sweep)) for sweep in sweeps]
        first_that_holds(*cases, otherwise=partial(run_sweep, 1, "strided", "strided"))

    def run(
        first: Int, last: Int, scratch: Pointer, length: Int, pieces: Int, rows: Int, axes: Int, widest: Int,
        table: Table,
    ) -> None:  # fmt: skip
        item = Variable(first)
        with as_long_as(lambda: item.value < last):
            row, piece, outer = item.value % rows, item.value // rows % pieces, item.value // rows // pieces
            start, taken = piece * length // pieces, smaller(last - item.value, rows - row)
            walk(table, axes, widest, outer, row, taken, start, (piece + 1) * length // pieces - start)
            item.value += taken

    return run
