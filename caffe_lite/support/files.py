"""The one way to write a file: it ends up either whole or as it was."""

import errno
import io
import json
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from caffe_lite.errors import CaffeError
from caffe_lite.support.scratch import scratch_file
from caffe_lite.support.watched_file import UndoableFile, WatchedFile

PathLike = str | os.PathLike[str]
_ANYONE, _OWNER_ALONE = 0o666, 0o600


def native_path(text: str) -> str:
    """A path that was read from a text file. If the locale cannot spell it, the file's name is taken to be UTF-8."""
    if "\0" in text:
        raise CaffeError("a path cannot hold a NUL character")
    try:
        return os.fsdecode(os.fsencode(text))
    except UnicodeEncodeError:
        return os.fsdecode(text.encode(errors="surrogateescape"))


@contextmanager
def atomic_path(path: PathLike, mode: int = _ANYONE) -> Iterator[Path]:
    """Yield the path of an empty scratch file. It replaces `path` if the block succeeds, and vanishes if not.

    It takes over an old file's owner and permissions; a new one gets `mode`, less the umask. What is no ordinary file,
    or is read-only, raises OSError. If the process is killed, the next save into the folder removes the scratch file.
    """
    old = replaceable_status(path)
    target = Path(os.path.realpath(path))
    with scratch_file(target.parent) as scratch:
        scratch.touch(mode if old is None else _OWNER_ALONE, exist_ok=False)
        yield scratch
        with open(scratch, "r+b") as written:  # some disks say only now that they are full
            os.fsync(written.fileno())
        if old is not None:
            _give_access_of(old, scratch)
        scratch.replace(target)


def replaceable_status(path: PathLike) -> os.stat_result | None:
    """Of the file that is there, or None if there is none. Raises OSError if it must not be replaced."""
    try:
        status = os.stat(path)
    except FileNotFoundError:
        return None
    if not stat.S_ISREG(status.st_mode):
        raise OSError(errno.EINVAL, "it exists and is not an ordinary file", os.fspath(path))
    if not os.access(path, os.W_OK):
        raise PermissionError(errno.EACCES, "it is read-only", os.fspath(path))
    return status


def require_folder_of(path: PathLike) -> None:
    """Raise if no file can be made there. For a file that is written at the end of long work."""
    folder = os.path.dirname(os.path.realpath(path))
    if not (os.path.isdir(folder) and os.access(folder, os.W_OK)):
        raise CaffeError(f"{os.fspath(path)}: cannot write the file: its folder is missing or read-only")


def _give_access_of(old: os.stat_result, new: Path) -> None:
    mode = stat.S_IMODE(old.st_mode)
    if hasattr(os, "chown"):
        with suppress(OSError):  # only root may give a file away
            os.chown(new, old.st_uid, -1)
        try:
            os.chown(new, -1, old.st_gid)
        except OSError:
            mode &= ~stat.S_IRWXG  # those rights were meant for another group
    new.chmod(mode)


@contextmanager
def naming_the_file(path: PathLike) -> Iterator[None]:
    """Turns a failure to write into a CaffeError."""
    try:
        yield
    except OSError as error:
        raise CaffeError(f"{os.fsdecode(path)}: cannot write the file: {error.strerror or error}") from error


@contextmanager
def writing(path: PathLike, *, fails_late: bool = False) -> Iterator[io.BufferedRandom]:
    """Yield a stream whose content replaces `path` if the block succeeds.

    With `fails_late` a failure is raised only as the block ends, for a library that would not get over it.
    """
    with naming_the_file(path), atomic_path(path) as scratch, WatchedFile(scratch, fails_late).buffered() as stream:
        yield stream


@contextmanager
def amending(path: PathLike) -> Iterator[io.BufferedRandom]:
    """Yield a stream on a file that is too large to write anew. If the block fails, its changes are undone."""
    with naming_the_file(path), UndoableFile(path, fails_late=True).buffered() as stream:
        yield stream


def write_json(path: PathLike, content: object) -> None:
    with writing(path) as stream:
        stream.write(json.dumps(content, indent=2).encode() + b"\n")
