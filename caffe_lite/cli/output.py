"""What commands print. Results go to stdout; notes and progress go to stderr.

Names and labels come from users' files, so nothing here reads text as markup or lets it steer the terminal.
"""

import json
import math
import re
import sys
from collections.abc import Iterable, Sequence
from typing import Any

import click

# Control characters, line separators, bidirectional overrides, and the surrogates of undecodable file names.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_UNLIMITED_WIDTH = 100_000


def plain(text: object, stream: Any = None) -> str:
    """The text, with whatever a terminal would obey or could not encode spelled out as an escape."""
    encoding = getattr(stream or sys.stdout, "encoding", None) or "utf-8"
    shown = _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], str(text))
    return shown.encode(encoding, "backslashreplace").decode(encoding)


def say(line: object = "", *, bold: bool = False) -> None:
    """One line of the result."""
    click.secho(plain(line), bold=bold or None)


def write(text: str) -> None:
    """Text that is safe already. While a progress bar shows, `sys.stdout` prints above it."""
    click.echo(text, sys.stdout, nl=False)


def note(message: object) -> None:
    """A remark on stderr, which leaves the result fit for a pipe."""
    for line in str(message).splitlines():
        click.echo(plain(line, sys.stderr), sys.stderr)


def table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print rows under their headers. A header that starts with ">" aligns its column to the right."""
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    grid = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for header in headers:
        justify: Any = "right" if header.startswith(">") else "left"
        grid.add_column(Text(plain(header.removeprefix(">"))), justify=justify, overflow="fold")
    for row in rows:
        grid.add_row(*(Text("" if cell is None else plain(cell)) for cell in row))
    # In a pipe a row stays on one line, for grep.
    console = Console(width=None if sys.stdout.isatty() else _UNLIMITED_WIDTH, highlight=False)
    with console.capture() as captured:
        console.print(grid)
    for line in captured.get().splitlines():
        click.echo(line.rstrip())


def print_json(value: Any) -> None:
    click.echo(to_json(value, indent=2))


def to_json(value: Any, indent: int | None = None) -> str:
    """Strict JSON, from dataclasses, named tuples, arrays and paths too. NaN and infinities become null."""
    return json.dumps(_jsonable(value), indent=indent, default=str)


def _jsonable(value: Any) -> Any:
    if hasattr(value, "__dataclass_fields__"):
        value = {name: getattr(value, name) for name in value.__dataclass_fields__}
    elif hasattr(value, "_asdict"):
        value = value._asdict()
    elif hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, dict):
        return {str(key): _jsonable(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_jsonable(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def shape(sizes: Sequence[int] | None) -> str:
    return "?" if sizes is None else "x".join(map(str, sizes)) or "scalar"


def quantity(value: float, unit: str = "") -> str:
    """Three or four digits and a decimal prefix, such as "25.6 M" or "102 MB"."""
    power = min(int(math.log10(value)) // 3, 5) if value >= 1 else 0
    return f"{value / 1000**power:.{3 if value < 999.5 * 1000**power else 4}g} {' kMGTP'[power].strip()}{unit}".strip()


def milliseconds(seconds: float | None) -> str:
    return "" if seconds is None else f"{seconds * 1000:.3f}"
