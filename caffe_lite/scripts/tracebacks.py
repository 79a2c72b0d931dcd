"""Tracebacks and warnings as `python` would print them, without the frames that load or translate user code."""

import os
import sys
import warnings
from collections.abc import Mapping
from types import FrameType, TracebackType
from typing import Any

_MACHINERY = "caffe_lite.scripts.", "caffe_lite.compat.", "runpy", "pkgutil", "importlib", "_frozen_importlib"
_RUNTIME_FOLDER = os.path.join(os.path.dirname(__file__), "python2")
_SIGNS_OF_PYTHON_2 = (
    "indices must be integers", "only integers, slices", "cannot be interpreted as an integer", "'dict_keys'",
    "'dict_values'", "'dict_items'", "'map'", "'zip'", "'range'", "bytes-like object", "codec can't decode", "'cmp'",
    "'filter'", "not supported between", "must be str", "no attribute 'decode'", "Cannot cast ufunc", "'float'",
    "out of bounds for", "no positional arguments",
)  # fmt: skip


def _frames(traceback: TracebackType | None) -> list[TracebackType]:
    frames = []
    while traceback is not None:
        frames.append(traceback)
        traceback = traceback.tb_next
    return frames


def _is_machinery(entry: TracebackType) -> bool:
    frame = entry.tb_frame
    is_hand_over = frame.f_code.co_filename == sys.modules["caffe_lite.scripts.python2.loader"].__file__
    is_launch = frame.f_back is None and frame.f_code.co_filename == "<string>" and "main" in frame.f_code.co_names
    return is_hand_over or is_launch or str(frame.f_globals.get("__name__")).startswith(_MACHINERY)


def _without_machinery(traceback: TracebackType | None) -> TracebackType | None:
    kept = None
    for entry in reversed(_frames(traceback)):
        if not _is_machinery(entry):
            kept = TracebackType(kept, entry.tb_frame, entry.tb_lasti, entry.tb_lineno)
    return kept


def install(versions: Mapping[str, object]) -> None:
    """`versions` has "either" for a file that runs as Python 3 but could be Python 2, which an error may suggest."""
    _blame_the_caller_for_warnings()
    show = sys.excepthook

    def excepthook(kind: type[BaseException], error: BaseException, traceback: TracebackType | None) -> None:
        frames = _without_machinery(traceback)
        show(kind, error.with_traceback(frames), frames)
        files = [entry.tb_frame.f_code.co_filename for entry in _frames(frames)]
        suspects = [file for file in files if versions.get(file) == "either"]
        if suspects and any(sign in str(error) for sign in _SIGNS_OF_PYTHON_2):
            print(f"caffe-lite: {suspects[-1]} ran as Python 3. If it is Python 2, add --python2", file=sys.stderr)

    sys.excepthook = excepthook


def _blame_the_caller_for_warnings() -> None:
    """A rewritten operator runs in our code, but NumPy's warning of an overflow is about the user's line."""
    show = warnings.showwarning

    def showwarning(message: Any, category: type[Warning], filename: str, *rest: Any, **keywords: Any) -> None:
        if not filename.startswith(_RUNTIME_FOLDER):
            return show(message, category, filename, *rest, **keywords)
        frame: FrameType | None = sys._getframe()
        while frame and str(frame.f_globals.get("__name__")).startswith((*_MACHINERY, "warnings", "_py_warnings")):
            frame = frame.f_back
        if frame:
            registry = frame.f_globals.setdefault("__warningregistry__", {})
            place = frame.f_code.co_filename, frame.f_lineno
            warnings.warn_explicit(message, category, *place, frame.f_globals.get("__name__"), registry)

    warnings.showwarning = showwarning
    # Python would show only the first, since all come from one line of ours.
    warnings.filterwarnings("always", module=r"caffe_lite\.scripts\.python2\.", append=True)
