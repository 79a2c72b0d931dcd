"""Launches as a table of addresses, which the pool replays without the interpreter."""

import struct
from array import array
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from caffe_lite.backend.base import Backend
from caffe_lite.backend.tensor import ARENA, Tensor
from caffe_lite.core.options import get_num_threads
from caffe_lite.cpu import pool
from caffe_lite.cpu.loader import Kernel
from caffe_lite.support.memory import LINE, Block, address_of

# In operations, of which a core does some tens of billions a second.
_WORTH_A_THREAD = 60_000
_BETWEEN_INTERRUPTS = 2e9  # native code cannot see Ctrl-C, so it returns to Python after this much a thread
_ROW = 5  # words for each launch: kernel, arguments, first item, items and grain
_FLOAT_BITS = struct.Struct("<f")


class ByRows(NamedTuple):
    """How a launch from a map `x` to a map `y` can run one row of y an item. Row r reads from row r * stride - pad."""

    stride: int
    pad: int
    extent: int
    weight_count: int
    arguments: dict[str, Any]  # those that differ
    scratch: int = 0
    wraps: bool = True  # whether it can read x from a ring of several rows, by its `row_mask`


class Launch(NamedTuple):
    kernel: Kernel
    items: int
    cost: float  # of one item
    arguments: dict[str, Any]  # tensors, arrays, bytes, routines, integers and floats; a list of them for a Table
    scratch: int = 0  # floats for each thread
    label: str = ""  # the algorithm, if the kernel's name does not say it
    by_rows: ByRows | None = None

    def words(self) -> list[Any]:
        """The arguments in the kernel's order."""
        code, arguments = self.kernel.code, self.arguments
        if len(arguments) != len(code.parameters):
            raise TypeError(f"{self.kernel.name} takes {code.parameters}, not {list(arguments)}")
        words = list(code.in_order(arguments))
        for index in code.floats:
            words[index] = float(words[index])
        return words[:-1] + words[-1] if code.has_table else words


def add_launch(backend: Backend, launch: Launch, flops: float = 0) -> None:
    values = [*launch.arguments.values(), *launch.arguments.get("table", ())]
    buffers = [value.buffer for value in values if type(value) is Tensor]
    backend.add_step(launch.label or launch.kernel.name, launch, buffers, flops)


def scratch_count(launches: Sequence[Launch]) -> int:
    """The floats that each thread needs."""
    return (max([launch.scratch for launch in launches]) // LINE + 2) * LINE


def _float_word(value: float) -> int:
    try:
        return int.from_bytes(_FLOAT_BITS.pack(value), "little")
    except OverflowError:
        return _float_word(value * np.inf)


class _Table:
    """One caller's copy of a replay's rows and words, which holds the addresses of that caller's memory."""

    def __init__(self, template: "array[int]", words_start: int) -> None:
        self.words = template[:]
        self.address = self.words.buffer_info()[0]
        for position in range(1, words_start, _ROW):
            self.words[position] += self.address + 8 * words_start
        self.bases: dict[int, int] = {}  # the address of each block that the words point into


class Replay:
    """The threads' scratch lies in the arena, from `scratch_start` on."""

    def __init__(self, launches: Sequence[Launch], threads: int, scratch_start: int) -> None:
        self._scratch_start = scratch_start
        self._scratch_count = scratch_count(launches)
        self._threads = 1  # unless some row is worth sharing
        self._stops: list[int] = []  # the rows after which the interpreter gets a turn
        self._constants: list[object] = []  # kept alive for their addresses
        self._movable: dict[int, list[tuple[int, int]]] = {}  # by block: a word, and how many bytes in it points
        self._idle: list[_Table] = []
        rows, arguments = self._rows_of(launches, threads)
        self._words_start = len(rows)
        self._template = array("q", rows + self._words_of(arguments))  # for so few values, NumPy is slower

    def _rows_of(self, launches: Sequence[Launch], threads: int) -> tuple[list[int], list[Any]]:
        """A row for each launch, or for each piece of a long one; and the arguments that the rows point to."""
        rows: list[int] = []
        arguments: list[Any] = []
        budget = _BETWEEN_INTERRUPTS * threads
        spent = 0.0
        for launch in launches:
            grain = int(_WORTH_A_THREAD / launch.cost) + 1
            piece = max(int(budget / launch.cost), 16 * threads)
            for first in range(0, launch.items, piece):
                items = min(piece, launch.items - first)
                rows += launch.kernel.code.address, 8 * len(arguments), first, items, grain
                if items > grain:
                    self._threads = threads
                spent += items * launch.cost
                if spent > budget:
                    self._stops.append(len(rows) // _ROW)
                    spent = 0
            arguments += launch.words()
        if spent:
            self._stops.append(len(rows) // _ROW)
        return rows, arguments

    def _words_of(self, arguments: list[Any]) -> list[int]:
        words = arguments.copy()
        for index, value in enumerate(arguments):
            if type(value) is Tensor and value.buffer.constant is None:
                offset = 4 * value.buffer.start + value.offset * value.value_bytes
                self._movable.setdefault(value.buffer.block, []).append((self._words_start + index, offset))
                words[index] = 0
            elif type(value) is not int:
                words[index] = self._word(value)
        return words

    def _word(self, value: Any) -> int:
        if isinstance(value, Kernel):
            return value.code.address
        if isinstance(value, Tensor) and value.buffer.constant is not None:
            value = value.buffer.constant.array.reshape(-1)[value.offset :]
        if isinstance(value, np.ndarray):
            self._constants.append(value)
            return address_of(value)
        if isinstance(value, bytes):
            self._constants.append(copy := array("B", value))
            return copy.buffer_info()[0]
        return _float_word(value) if isinstance(value, float) else int(value)

    def __call__(self, blocks: Sequence[Block]) -> None:
        try:
            table = self._idle.pop()
        except IndexError:
            table = _Table(self._template, self._words_start)
        for block, words in self._movable.items():
            base = blocks[block].address
            if table.bases.get(block) != base:
                for position, offset in words:
                    table.words[position] = base + offset
                table.bases[block] = base
        scratch = blocks[ARENA].address + 4 * self._scratch_start
        first = 0
        for stop in self._stops:
            pool.run(table.address, first, stop, scratch, 4 * self._scratch_count, self._threads)
            first = stop
        self._idle.append(table)


def run_now(launch: Launch, alone: bool = False) -> None:
    """For work on plain arrays, such as packing. `alone` leaves the pool to a pass that may be running."""
    threads = 1 if alone else get_num_threads()
    Replay([launch], threads, 0)([Block.allocate(threads * scratch_count([launch]))])
