"""A disposable store of compiled code and measurements. Anything wrong with it is only a miss."""

import hashlib
import os
from pathlib import Path

from caffe_lite.support.files import atomic_path

FORMAT = "v2"
_DIGEST = hashlib.sha256().digest_size
_ENTRY_MODE = 0o644  # whatever the umask, no other user may change the code in an entry

store_failures: dict[Path, str] = {}  # by folder: why this process could not write an entry there


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:32]


def folder() -> Path | None:
    """CAFFE_LITE_CACHE, else the platform's; None unless it exists, or can be made, safe from other users' writes.

    Other users may read a folder that was named, since one user often fills it for another.
    """
    named = os.environ.get("CAFFE_LITE_CACHE")
    try:
        path = Path(named or _platforms_folder(), FORMAT)
        path.mkdir(mode=0o755 if named else 0o700, parents=True, exist_ok=True)
        status = path.stat()
    except (OSError, RuntimeError, KeyError):  # the last two: no home folder
        return None
    trusted = not hasattr(os, "geteuid") or (status.st_uid in (0, os.geteuid()) and not status.st_mode & 0o022)
    return path if trusted else None


def _platforms_folder() -> str:
    import platformdirs

    return platformdirs.user_cache_dir("caffe_lite", appauthor=False)


def _seal(name: str, content: bytes) -> bytes:
    return hashlib.sha256(name.encode() + content).digest()


def has(name: str) -> bool:
    """Whether there is such an entry. It may still prove to be damaged."""
    place = folder()
    return place is not None and os.path.exists(place / name)


def load(name: str) -> bytes | None:
    place = folder()
    try:
        entry = (place / name).read_bytes() if place else b""
    except OSError:
        return None
    return entry[_DIGEST:] if entry[:_DIGEST] == _seal(name, entry[_DIGEST:]) else None


def store(name: str, content: bytes) -> None:
    place = folder()
    if place is None:
        return
    try:
        with atomic_path(place / name, _ENTRY_MODE) as scratch:
            scratch.write_bytes(_seal(name, content) + content)
    except OSError as error:
        store_failures[place] = error.strerror or str(error)
