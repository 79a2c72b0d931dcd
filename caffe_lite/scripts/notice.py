"""The lines on stderr that say what was done for an old script."""

import sys

_said: set[str] = set()


def translated(filename: str) -> None:
    _say(
        "translated",
        f"{filename} is Python 2. It and its like are translated in memory, and removed library names are back; "
        "no file is changed",
    )


def restored(name: str) -> None:
    if "translated" not in _said:
        _say("restored", f"{name} is gone from today's Python or its libraries. It and its like are back for this run")


def question_division(filename: str, line: int) -> None:
    """Workers ask too, since their parent may never divide."""
    _said.add("division")
    print(
        f"caffe-lite: {filename}, line {line}: this division keeps its fraction, as in Python 3, but Python 2 dropped "
        "it, and the file could be either. If it is Python 2, add --python2; if not, --python3 silences this",
        file=sys.stderr,
    )


def has_questioned_division() -> bool:
    return "division" in _said


def _say(subject: str, line: str) -> None:
    is_worker = "--multiprocessing-fork" in sys.orig_argv  # whose parent has said the same
    if subject not in _said and not is_worker:
        print(f"caffe-lite: {line}", file=sys.stderr)
    _said.add(subject)
