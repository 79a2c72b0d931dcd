"""Which files are the user's own, and which belong to Python or to an installed package."""

import functools
import os
import sys
from pathlib import Path

_STANDARD_LIBRARY = Path(os.__file__).resolve().parent
_CAFFE_LITE = Path(__file__).resolve().parents[1]


@functools.cache
def is_users(filename: str) -> bool:
    """`filename` may also be what a code object has in place of one, such as `<string>`."""
    if filename.startswith("<"):
        return not filename.startswith("<frozen")
    folders = Path(filename).resolve().parents
    if _STANDARD_LIBRARY in folders or _CAFFE_LITE in folders:
        return False
    for folder in folders:
        if folder == _script_folder():
            return True
        if _holds_packages(folder):
            return False
    return True


def _script_folder() -> Path | None:
    return Path(sys.argv[0]).resolve().parent if os.path.isfile(sys.argv[0]) else None


@functools.cache
def _holds_packages(folder: Path) -> bool:
    if folder.name in ("site-packages", "dist-packages"):
        return True
    is_searched = any(Path(entry).resolve() == folder for entry in sys.path)
    return is_searched and any(folder.glob("*.dist-info"))  # as `pip install --target` leaves it
