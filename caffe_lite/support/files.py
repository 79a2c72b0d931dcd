"""Files that are either whole or absent."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from caffe_lite.errors import CaffeError

PathLike = str | os.PathLike[str]


def native_path(text: str) -> str:
    """A path that was read from a text file. If the locale cannot spell it, the file's name is taken to be UTF-8."""
    if "\0" in text:
        raise CaffeError(f"a path cannot hold a NUL character, found {text!r}")
    try:
        return os.fsdecode(os.fsencode(text))
    except UnicodeEncodeError:
        return os.fsdecode(text.encode())


@contextmanager
def atomic_path(path: PathLike) -> Iterator[Path]:
    """Yield a scratch path to write. It replaces `path` if the block succeeds, and vanishes if not."""
    target = Path(os.path.realpath(path))
    scratch = target.with_name(f".{os.urandom(8).hex()}.part")
    try:
        yield scratch
        if target.exists():
            scratch.chmod(target.stat().st_mode)
        scratch.replace(target)
    finally:
        scratch.unlink(missing_ok=True)


def write_json(path: PathLike, content: object) -> None:
    try:
        with atomic_path(path) as scratch:
            scratch.write_text(json.dumps(content, indent=2) + "\n", encoding="utf-8")
    except OSError as error:
        raise CaffeError(f"cannot write {os.fspath(path)}: {error.strerror}") from None
