"""Finds the picture that a file of labels belongs to."""

import os
from collections.abc import Sequence

from caffe_lite.formats.images import IMAGE_SUFFIXES

_SUFFIXES = ".jpg", ".png", *IMAGE_SUFFIXES, *(suffix.upper() for suffix in IMAGE_SUFFIXES)


def picture_named(stem: str, folders: Sequence[str]) -> str | None:
    """In the first of the folders that has one, of any format."""
    candidates = (os.path.join(folder, stem + suffix) for folder in filter(_is_folder, folders) for suffix in _SUFFIXES)
    return next(filter(os.path.isfile, candidates), None)


def _is_folder(path: str) -> bool:
    return os.path.isdir(path or ".")
