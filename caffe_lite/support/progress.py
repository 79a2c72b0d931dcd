"""Progress bars, which only a terminal shows."""

import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

_shown: list[Any] = []  # the display that is on the screen; a bar within another joins it


@contextmanager
def progress(description: str, total: int | None = None) -> Iterator[Callable[..., None]]:
    """Yield `advance(steps=1)`, which moves a bar on stderr."""
    is_terminal = sys.stderr is not None and sys.stderr.isatty()
    if not is_terminal and not _shown:  # while a bar is shown, rich has put a proxy in stderr's place
        yield lambda steps=1: None
        return
    with ExitStack() as cleanup:
        if not _shown:
            _shown.append(cleanup.enter_context(_display()))
            cleanup.callback(_shown.clear)
        display = _shown[0]
        task = display.add_task(description, total=total)
        cleanup.callback(display.remove_task, task)
        yield lambda steps=1: display.advance(task, steps)


def _display() -> Any:
    from rich import progress as bars
    from rich.console import Console

    label = bars.TextColumn("{task.description}", markup=False)
    columns = label, bars.BarColumn(), bars.MofNCompleteColumn(), bars.TimeRemainingColumn()
    shares_screen = sys.stdout is not None and sys.stdout.isatty()
    return bars.Progress(
        *columns, console=Console(stderr=True, soft_wrap=True), transient=True, redirect_stdout=shares_screen
    )
