"""The files that a command is given, and where the picture of each goes."""

import os
import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from caffe_lite.errors import CaffeError, CaffeWarning
from caffe_lite.formats.images import is_named_as_image
from caffe_lite.formats.targets import Inputs
from caffe_lite.formats.video import holds_video, is_named_as_video
from caffe_lite.support.files import PathLike
from caffe_lite.tools.preprocessing import is_npy

# Pictures that a folder's search does not take: phones', cameras' raw files, and those of editors and scanners.
_UNREAD_PICTURES = (
    ".heic", ".heif", ".hif", ".jxl", ".arw", ".cr2", ".cr3", ".dng", ".nef", ".orf", ".pef", ".raf", ".rw2", ".srw",
    ".apng", ".dcm", ".dib", ".exr", ".hdr", ".j2k", ".jpf", ".jpx", ".jxr", ".mpo", ".pcx", ".pfm", ".psd", ".qoi",
    ".svg", ".xcf",
)  # fmt: skip


class BadTarget(CaffeError):
    """The pictures cannot go where they were asked to."""


class File(NamedTuple):
    path: str
    name: str  # its path within the folder that was given, or its own name
    is_from_folder: bool
    is_video: bool
    target: Path | None = None  # of its picture


def search(folder: str, is_wanted: Callable[[str], bool], left_out: tuple[str, ...] = ()) -> Iterator[str]:
    """The wanted files at any depth, but for those in the real paths `left_out`. Other pictures get a warning."""
    passed_over: Counter[str] = Counter()
    for path in _walk(folder, left_out):
        if path.lower().endswith(_UNREAD_PICTURES):
            passed_over[os.path.splitext(path)[1].lower()] += 1
        elif is_wanted(path):
            yield path
    if passed_over:
        counts = ", ".join(f"{count:,} {suffix}" for suffix, count in sorted(passed_over.items()))
        message = f"{folder}: some pictures are passed over ({counts}); save them as JPEG or PNG"
        warnings.warn(message, CaffeWarning, stacklevel=2)


def _walk(folder: str, parents: tuple[str, ...]) -> Iterator[str]:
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
                    yield from _walk(entry.path, (*parents, real))
                else:
                    yield entry.path
    except OSError as error:
        raise CaffeError(f"{folder}: cannot list the folder: {error.strerror}") from None


def _is_video(path: str) -> bool:
    if is_named_as_image(path) or is_npy(path) or path.lower().endswith(_UNREAD_PICTURES):
        return False
    return is_named_as_video(path) or (os.path.isfile(path) and holds_video(path))


def list_files(inputs: Iterable[PathLike], target: PathLike | None = None) -> list[File]:
    """Each file, and the images and videos of each folder at any depth, sorted.

    `target` is the picture of a single file, or else a folder for the pictures.
    """
    paths = [os.fspath(path) for path in inputs]
    output_folder = () if target is None else (os.path.realpath(target),)
    files = []
    for path in paths:
        if not os.path.isdir(path):
            files.append(File(path, os.path.basename(path), is_from_folder=False, is_video=_is_video(path)))
            continue
        if os.path.realpath(path) in output_folder:
            raise BadTarget(f"the pictures would be mixed with the images of {path}, and might overwrite them")
        # Not an earlier run's pictures.
        found = sorted(search(path, lambda file: is_named_as_image(file) or _is_video(file), output_folder))
        if not found:
            raise CaffeError(f"found no images or videos in {path}")
        for file in found:
            name = os.path.relpath(file, path)
            files.append(File(file, name, is_from_folder=True, is_video=not is_named_as_image(file)))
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
        yield (stem if counts[stem] == 1 else file.name) + (".mp4" if file.is_video else ".png")
