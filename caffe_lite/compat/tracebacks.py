"""Tracebacks as `python` would print them, without the frames that only load or translate the user's code."""

import sys
from collections.abc import Container
from types import TracebackType

_MACHINERY = "caffe_lite.compat.", "runpy", "pkgutil", "importlib", "_frozen_importlib"
_SIGNS_OF_PYTHON_2 = (
    "indices must be integers", "only integers, slices", "cannot be interpreted as an integer", "'dict_keys'",
    "'dict_values'", "'dict_items'", "'map'", "'zip'", "'range'", "bytes-like object", "codec can't decode", "'cmp'",
)  # fmt: skip


def _frames(traceback: TracebackType | None) -> list[TracebackType]:
    frames = []
    while traceback is not None:
        frames.append(traceback)
        traceback = traceback.tb_next
    return frames


def _is_machinery(entry: TracebackType) -> bool:
    frame = entry.tb_frame
    is_hand_over = frame.f_code.co_filename == sys.modules["caffe_lite.compat.python2.loader"].__file__
    is_launch = frame.f_back is None and frame.f_code.co_filename == "<string>" and "main" in frame.f_code.co_names
    return is_hand_over or is_launch or str(frame.f_globals.get("__name__")).startswith(_MACHINERY)


def _without_machinery(traceback: TracebackType | None) -> TracebackType | None:
    kept = None
    for entry in reversed(_frames(traceback)):
        if not _is_machinery(entry):
            kept = TracebackType(kept, entry.tb_frame, entry.tb_lasti, entry.tb_lineno)
    return kept


def install(undecided: Container[str]) -> None:
    """`undecided` are the files that run as Python 3 but could be Python 2, which an error in one may suggest."""
    show = sys.excepthook

    def excepthook(kind: type[BaseException], error: BaseException, traceback: TracebackType | None) -> None:
        frames = _without_machinery(traceback)
        show(kind, error.with_traceback(frames), frames)
        files = [entry.tb_frame.f_code.co_filename for entry in _frames(frames)]
        suspects = [file for file in files if file in undecided]
        if suspects and any(sign in str(error) for sign in _SIGNS_OF_PYTHON_2):
            print(f"caffe-lite: {suspects[-1]} ran as Python 3. If it is Python 2, add --python2", file=sys.stderr)

    sys.excepthook = excepthook
