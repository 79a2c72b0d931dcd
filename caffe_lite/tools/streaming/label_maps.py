"""Where the class numbers go: a PNG beside a picture, or a folder of them beside a video.

No command line names these files, so they only ever take the place of an earlier run's.
"""

import os
import shutil
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import Image
from PIL.PngImagePlugin import PngInfo

from caffe_lite.formats.targets import Inputs
from caffe_lite.tools.answers.pictures import colour_of, write_picture
from caffe_lite.tools.streaming.files import BadTarget, File

AddMap = Callable[[np.ndarray, int], None]  # takes a frame's classes, and its number
SUFFIX = ".labels.png"
_PALETTE = [0, 0, 0] + [part for number in range(1, 256) for part in colour_of(number)]
_MARK = "Software", "caffe_lite segment"


def check_room(files: Sequence[File]) -> None:
    inputs = Inputs(file.path for file in files)
    pictures = {os.path.realpath(file.target) for file in files if file.target}
    for file in files:
        for path in _replaced_by(file):
            is_anothers = os.path.lexists(path) and not _is_label_map(path)
            if path in inputs or os.path.realpath(path) in pictures or is_anothers:
                raise BadTarget(f"the labels of {file.path} would overwrite {path}")


def _replaced_by(file: File) -> list[Path]:
    if file.target is None:
        return []
    return _frames_in(file.target.with_suffix(".labels")) if file.is_video else [_beside(file.target)]


def _beside(picture: Path) -> Path:
    return picture.with_suffix(SUFFIX)


def _frames_in(folder: Path) -> list[Path]:
    return [path for path in folder.glob("[0-9]" * 6 + "*.png") if path.stem.isdecimal()]


def _is_label_map(path: Path) -> bool:
    if not path.is_file():
        return False
    try:
        with Image.open(path) as picture:
            return picture.getpalette() == _PALETTE if picture.mode == "P" else _MARK in picture.info.items()
    except OSError:
        return False


def save_beside(picture: Path, labels: np.ndarray) -> None:
    _save(labels, _beside(picture))


@contextmanager
def saving_beside(video: Path) -> Iterator[AddMap]:
    """If the block succeeds, its maps replace all the earlier ones: those of a longer video would pass for its own."""
    folder = video.with_suffix(".labels")
    with tempfile.TemporaryDirectory(prefix=f".{folder.name}.", dir=folder.parent) as scratch:
        yield lambda labels, number: _save(labels, Path(scratch, f"{number:06d}.png"))
        folder.mkdir(exist_ok=True)
        for earlier in _frames_in(folder):
            earlier.unlink()
        for frame in _frames_in(Path(scratch)):
            shutil.move(frame, folder / frame.name)


def _save(labels: np.ndarray, path: Path) -> None:
    """A PNG whose values are the class numbers: with the classes' colours as its palette, or else in 16 bits."""
    picture, notes = Image.fromarray(labels), PngInfo()
    if labels.dtype == np.uint8:
        picture.putpalette(_PALETTE)
    notes.add_text(*_MARK)
    write_picture(picture, path, "PNG", pnginfo=notes)
