"""Hidden files for work in progress. Each has a lock, which tells one in use from one that a killed process left."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from caffe_lite.support.imports import import_whole

_NAME = re.compile(r"(\.[0-9a-f]{16})\.(part|lock)")

# The latest scratch file's folder, and when the file went. Listing it for each of many files takes quadratic time.
_left_tidy: tuple[Path, int] | None = None


@contextmanager
def scratch_file(folder: Path) -> Iterator[Path]:
    """Yield a path in the folder that does not exist, and remove whatever is there afterwards."""
    global _left_tidy
    if _left_tidy != (folder, folder.stat().st_mtime_ns):
        remove_abandoned(folder)
    stem = f".{os.urandom(8).hex()}"
    try:
        with _lock(folder, stem):
            try:
                yield folder / f"{stem}.part"
            finally:
                (folder / f"{stem}.part").unlink(missing_ok=True)
    finally:
        with suppress(OSError):
            (folder / f"{stem}.lock").unlink(missing_ok=True)
            _left_tidy = folder, folder.stat().st_mtime_ns


def remove_abandoned(folder: Path) -> None:
    with suppress(OSError):  # a folder that can be written but not listed
        for stem in {match[1] for name in os.listdir(folder) if (match := _NAME.fullmatch(name))}:
            with suppress(OSError):  # it is in use, or another user's
                with _lock(folder, stem).acquire(blocking=False):
                    (folder / f"{stem}.part").unlink(missing_ok=True)
                (folder / f"{stem}.lock").unlink(missing_ok=True)


def _lock(folder: Path, stem: str) -> Any:
    return import_whole("filelock").FileLock(folder / f"{stem}.lock")
