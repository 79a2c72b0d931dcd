"""Records on stdout as they come, so that none is held: as a table, as JSON, or as JSON Lines."""

import textwrap
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import Any

from caffe_lite.cli import output

Record = dict[str, Any]
Rows = Sequence[Sequence[object]]
Show = Callable[[Record], None]
Printer = AbstractContextManager[Show]

_FIRST_ROWS, _FIRST_SECONDS = 200, 1.0  # for which a table is held back, to learn the widths of its columns
_COLUMN_GAP = "  "


@contextmanager
def json_lines() -> Iterator[Show]:
    yield lambda record: output.write(output.to_json(record) + "\n")


@contextmanager
def json_list() -> Iterator[Show]:
    """The list is closed after an error too."""
    is_open = False

    def show(record: Record) -> None:
        nonlocal is_open
        output.write((",\n" if is_open else "[\n") + textwrap.indent(output.to_json(record, indent=2), "  "))
        is_open = True

    try:
        yield show
        if not is_open:
            output.write("[]\n")
    finally:
        if is_open:
            output.write("\n]\n")


@contextmanager
def running_table(headers: Sequence[str], rows_of: Callable[[Record], Rows]) -> Iterator[Show]:
    """Like `output.table`, but a column widens when a later cell needs it."""
    table = _RunningTable(headers)
    try:
        yield lambda record: table.add(rows_of(record))
    finally:
        table.flush()


class _RunningTable:
    def __init__(self, headers: Sequence[str]) -> None:
        from rich.cells import cell_len

        self._width_of = cell_len
        self._headers = [header.removeprefix(">") for header in headers]
        self._is_numeric = [header.startswith(">") for header in headers]
        self._widths = list(map(len, self._headers))
        self._held: list[list[str]] = []
        self._held_since: float | None = None
        self._has_begun = False

    def add(self, rows: Rows) -> None:
        for row in rows:
            cells = ["" if cell is None else output.plain(cell) for cell in row]
            self._widths[: len(cells)] = map(max, self._widths, map(self._width_of, cells))
            self._held.append(cells)
        self._held_since = self._held_since or time.monotonic()
        if self._has_begun or len(self._held) >= _FIRST_ROWS or time.monotonic() - self._held_since > _FIRST_SECONDS:
            self.flush()

    def flush(self) -> None:
        lines = list(map(self._line, self._held))
        if lines and not self._has_begun:
            rule = "─" if output.plain("─") == "─" else "-"
            lines[:0] = self._line(self._headers), rule * (sum(self._widths) + len(_COLUMN_GAP) * len(self._widths[1:]))
            self._has_begun = True
        self._held.clear()
        output.write("".join(f"{line}\n" for line in lines))

    def _line(self, cells: Sequence[str]) -> str:
        padded = []
        for cell, width, is_numeric in zip(cells, self._widths, self._is_numeric):
            space = " " * (width - self._width_of(cell))
            padded.append(space + cell if is_numeric else cell + space)
        return _COLUMN_GAP.join(padded).rstrip()
