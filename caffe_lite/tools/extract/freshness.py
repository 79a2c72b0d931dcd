"""Which rows of a stored shard no longer stand for their images."""

import hashlib
import math
import os
from collections.abc import Mapping

from caffe_lite.tools.extract.store import Shard

_CHUNK = 1 << 20  # bytes


def digest_of(path: str) -> str:
    """Of a file's content; empty if that cannot be read."""
    if not os.path.isfile(path):
        return ""
    digest = hashlib.sha256()
    try:
        with open(path, "rb") as file:
            while chunk := file.read(_CHUNK):
                digest.update(chunk)
    except OSError:
        return ""
    return digest.hexdigest()[:32]


def outdated_positions(shard: Shard, digests: Mapping[int, str], written_at: float, mixes: bool) -> list[int]:
    """An image that cannot be read now keeps its row: its disk may only be away.

    A row that was stored without a digest is judged by the files' times. It may also be from a batch that `mixes`.
    """
    outdated = []
    for position, path in zip(shard.positions, shard.paths):
        if position in digests:
            is_outdated = digest_of(path) not in ("", digests[position])
        else:
            is_outdated = os.path.isfile(path) and (mixes or _changed_at(path) >= written_at)
        if is_outdated:
            outdated.append(position)
    return outdated


def _changed_at(path: str) -> float:
    """A copy may keep its original's time of modification, but not the time at which its entry changed."""
    if os.name == "nt":  # where Python does not give that time
        return math.inf
    statuses = os.stat(path), os.lstat(path), os.stat(os.path.dirname(path))  # its link or folder may be another now
    return max(max(status.st_mtime, status.st_ctime) for status in statuses)
