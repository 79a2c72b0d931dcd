"""Files that are either whole or absent."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from caffe_lite.errors import CaffeError
from caffe_lite.support.scratch import scratch_file

PathLike = str | os.PathLike[str]


def native_path(text: str) -> str:
    """A path that was read from a text file. If the locale cannot spell it, the file's name is taken to be UTF-8."""
    if "\0" in text:
        raise CaffeError(f"a path cannot hold a NUL character, found {text!r}")
    try:
        return os.fsdecode(os.fsencode(text))
    except UnicodeEncodeError:
        return os.fsdecode(text.encode(errors="surrogateescape"))


@contextmanager
def atomic_path(path: PathLike) -> Iterator[Path]:
    """Yield a scratch path to write. It replaces `path` if the block succeeds, and vanishes if not.

    If the process is killed, the next save into the same folder removes the scratch file.
    """
    target = Path(os.path.realpath(path))
    with scratch_file(target.parent) as scratch:
        yield scratch
        if target.exists():
            scratch.chmod(target.stat().st_mode)
        scratch.replace(target)


def write_json(path: PathLike, content: object) -> None:
    try:
        with atomic_path(path) as scratch:
            scratch.write_text(json.dumps(content, indent=2) + "\n", encoding="utf-8")
    except OSError as error:
        raise CaffeError(f"cannot write {os.fspath(path)}: {error.strerror}") from None
