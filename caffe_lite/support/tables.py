"""Columns of text."""

from collections.abc import Sequence


def aligned(rows: Sequence[Sequence[str]], numeric: Sequence[int] = ()) -> list[str]:
    """A line for each row. The `numeric` columns are aligned to the right."""
    # A name must not break its row or steer the terminal.
    rows = [["".join(c if c.isprintable() else repr(c)[1:-1] for c in cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows)]
    return [
        "  ".join((cell.rjust if i in numeric else cell.ljust)(widths[i]) for i, cell in enumerate(row)).rstrip()
        for row in rows
    ]
