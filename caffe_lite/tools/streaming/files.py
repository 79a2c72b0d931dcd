"""The files that a command is given, and where the picture of each goes."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from caffe_lite.errors import CaffeError
from caffe_lite.formats.images import IMAGE_SUFFIXES
from caffe_lite.formats.targets import Inputs
from caffe_lite.formats.video import VIDEO_SUFFIXES, is_video
from caffe_lite.support.files import PathLike


class BadTarget(CaffeError):
    """The pictures cannot go where they were asked to."""


class File(NamedTuple):
    path: str
    name: str  # its path within the folder that was given, or its own name
    is_from_folder: bool
    target: Path | None = None  # of its picture


def walk(folder: str, suffixes: tuple[str, ...], parents: tuple[str, ...] = ()) -> Iterator[str]:
    """Hidden entries are left out. Links are followed, except back into a folder that is being walked."""
    real = os.path.realpath(folder)
    if real in parents:
        return
    try:
        with os.scandir(folder) as entries:
            for entry in entries:
                if entry.name.startswith("."):
                    continue
                if os.path.isdir(entry.path):
                    yield from walk(entry.path, suffixes, (*parents, real))
                elif entry.name.lower().endswith(suffixes):
                    yield entry.path
    except OSError as error:
        raise CaffeError(f"{folder}: cannot list the folder: {error.strerror}") from None


def list_files(inputs: Iterable[PathLike], target: PathLike | None = None) -> list[File]:
    """Each file, and the images and videos of each folder at any depth, sorted.

    `target` is the picture of a single file, or else a folder for the pictures.
    """
    paths = [os.fspath(path) for path in inputs]
    output_folder = () if target is None else (os.path.realpath(target),)
    files = []
    for path in paths:
        if not os.path.isdir(path):
            files.append(File(path, os.path.basename(path), is_from_folder=False))
            continue
        if os.path.realpath(path) in output_folder:
            raise BadTarget(f"the pictures would be mixed with the images of {path}, and might overwrite them")
        found = sorted(walk(path, IMAGE_SUFFIXES + VIDEO_SUFFIXES, output_folder))  # not an earlier run's pictures
        if not found:
            raise CaffeError(f"found no images or videos in {path}")
        files += [File(file, os.path.relpath(file, path), is_from_folder=True) for file in found]
    return files if target is None else _with_targets(files, os.fspath(target))


def _with_targets(files: Sequence[File], target: str) -> list[File]:
    is_folder = os.path.isdir(target) or target.endswith(("/", "\\")) or not Path(target).suffix
    if not is_folder and len(files) > 1:
        raise BadTarget(f"--output must be a folder for {len(files)} images")
    targets = [Path(target, name) for name in _picture_names(files)] if is_folder else [Path(target)]
    places = set(map(os.path.realpath, targets))
    if len(places) < len(targets):
        raise BadTarget("two images have the same name, so their pictures would too")
    inputs = Inputs(file.path for file in files)
    if any(target in inputs for target in targets):
        raise BadTarget("--output would overwrite an image that was given")
    return [file._replace(target=target) for file, target in zip(files, targets)]


def _picture_names(files: Sequence[File]) -> Iterator[str]:
    """a.jpg gives a.png, or a.jpg.png if there is also an a.bmp."""
    stems = [os.path.splitext(file.name)[0] for file in files]
    counts = Counter(stems)
    for file, stem in zip(files, stems):
        yield (stem if counts[stem] == 1 else file.name) + (".mp4" if is_video(file.path) else ".png")
