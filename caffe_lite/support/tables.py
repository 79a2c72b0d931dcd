"""Columns of text, for a terminal or a notebook. The first row holds the headers."""

from collections.abc import Sequence


def printable(text: str) -> str:
    """A name must not break its row or steer the terminal."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def aligned(rows: Sequence[Sequence[str]], numeric: Sequence[int] = ()) -> list[str]:
    """A line for each row. The `numeric` columns are aligned to the right."""
    rows = [list(map(printable, row)) for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows)]
    return [
        "  ".join((cell.rjust if i in numeric else cell.ljust)(widths[i]) for i, cell in enumerate(row)).rstrip()
        for row in rows
    ]


def html_table(rows: Sequence[Sequence[str]], numeric: Sequence[int] = (), notes: Sequence[str] = ()) -> str:
    """With a paragraph for each note. The classes keep MathJax from reading dollar signs in names as formulas."""
    import html

    def element(tag: str, text: str, side: str = "left") -> str:
        return f'<{tag} style="text-align: {side}">{html.escape(printable(text))}</{tag}>'

    def line(tag: str, row: Sequence[str]) -> str:
        cells = (element(tag, cell, "right" if i in numeric else "left") for i, cell in enumerate(row))
        return f"<tr>{''.join(cells)}</tr>"

    body = "\n".join(line("td", row) for row in rows[1:])
    table = f"<table><thead>{line('th', rows[0])}</thead><tbody>\n{body}\n</tbody></table>"
    return f'<div class="tex2jax_ignore mathjax_ignore">{table}{"".join(element("p", note) for note in notes)}</div>'
