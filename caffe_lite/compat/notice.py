"""The line on stderr that says what was done for an old script."""

import sys

_said: set[str] = set()


def translated(filename: str) -> None:
    _say(
        "translated",
        f"{filename} is Python 2. It and its like are translated in memory, and removed library names are back; "
        "no file is changed",
    )


def restored(name: str) -> None:
    if not _said:
        _say("restored", f"{name} is gone from today's Python or its libraries. It and its like are back for this run")


def _say(subject: str, line: str) -> None:
    is_worker = "--multiprocessing-fork" in sys.orig_argv  # whose parent has said the same
    if subject not in _said and not is_worker:
        print(f"caffe-lite: {line}", file=sys.stderr)
    _said.add(subject)
