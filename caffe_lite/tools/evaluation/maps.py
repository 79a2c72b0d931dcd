"""A segmenter's intersection over union, from pictures whose values are the class numbers."""

import os
from collections import Counter
from contextlib import closing
from pathlib import Path

import numpy as np

from caffe_lite.errors import CaffeError
from caffe_lite.formats.images import ImageError, decoded_image, is_named_as_image, opened_image
from caffe_lite.tools.evaluation.exam import (
    Classed,
    ClassScore,
    Confusion,
    Data,
    Example,
    Examples,
    Mark,
    Scorer,
    Scores,
    lines_of,
)
from caffe_lite.tools.evaluation.pairing import picture_named
from caffe_lite.tools.segmentation import Segmentation
from caffe_lite.tools.streaming.label_maps import SUFFIX
from caffe_lite.tools.streaming.listing import ImageList, locate

_PICTURE_FOLDERS = "jpegimages", "images", "image", "imgs", "img"
_MAP_FOLDERS = "segmentationclass", "labels", "label", "masks", "mask", "annotations", "gt"
_WHITE = 255


def map_examples(data: Data, task: Classed) -> Examples:
    """The truth is the label map's path."""
    return _from_folder(data) if os.path.isdir(data.path) else _from_list(data)


def _from_folder(data: Data) -> Examples:
    maps = _subfolder(data.path, _MAP_FOLDERS) or data.path
    pictures = data.images or _subfolder(data.path, _PICTURE_FOLDERS) or data.path
    with closing(ImageList(maps)) as files:
        is_marked = any(file.endswith(SUFFIX) for file in files)
        if not is_marked and Path(maps).resolve() in (Path(pictures).resolve(), *Path(pictures).resolve().parents):
            raise CaffeError(f"{data.path}: expected folders such as images/ and labels/, or files named NAME{SUFFIX}")
        for file in files:
            name = os.path.relpath(file, maps)
            if name.endswith(SUFFIX) or not is_marked:
                stem = name.removesuffix(SUFFIX) if is_marked else os.path.splitext(name)[0]
                yield Example(picture_named(stem, [pictures]) or os.path.join(pictures, stem), file)


def _subfolder(root: str, names: tuple[str, ...]) -> str | None:
    found = {path.name.lower(): os.fspath(path) for path in Path(root).iterdir() if path.is_dir()}
    return next((found[name] for name in names if name in found), None)


def _from_list(data: Data) -> Examples:
    folders = [*filter(None, [data.images]), os.path.dirname(data.path), ""]
    for line in lines_of(data):
        paths = line.text.split("\t" if "\t" in line.text else None)
        if len(paths) != 2 or not is_named_as_image(paths[1]):
            raise CaffeError(f"{data.path}, line {line.number}: expected the paths of a picture and of its label map")
        # DeepLab's lists start each path with a slash, to follow the root folder.
        yield Example(*(locate([path, path.lstrip("/")], line.encoding, folders) for path in paths))


def _read_map(path: str) -> np.ndarray:
    with opened_image(path) as opened:
        values = np.asarray(decoded_image(opened, path))
        if opened.format == "JPEG":
            raise ValueError("a JPEG changes the class numbers: save label maps as PNG")
        if values.ndim == 3 and values.shape[2] > 2 and (values[..., :3] != values[..., :1]).any():
            raise ValueError("expected class numbers, in grey or as a palette's indices; found colours")
    return (values[..., 0] if values.ndim == 3 else values).astype(np.int64)


class MapScorer(Scorer):
    def __init__(self, task: Classed, ignore: int | None = None) -> None:
        self._names, self._classes = task.names, task.classes
        self._ignore = ignore
        self._pairs: Counter[tuple[int, int]] = Counter()

    def mark(self, example: Example, finding: Segmentation) -> Mark:
        truths, answers = _read_map(example.truth), finding.labels
        if truths.shape != answers.shape:
            raise ImageError(f"{example.truth} has the size {truths.shape}, but its picture has {answers.shape}")
        if self._classes == 2 and self._ignore != _WHITE and not (truths == 1).any():  # a mask in black and white
            truths[truths == _WHITE] = 1
        counted = truths != (_WHITE if self._classes <= _WHITE else -1)
        if self._ignore is not None:
            counted &= truths != self._ignore
        truths, answers = truths[counted], answers[counted]
        if ((truths < 0) | (truths >= self._classes)).any():
            raise CaffeError(
                f"{example.truth} has the class {truths.max()}, but the net has classes 0 to {self._classes - 1}; "
                "--ignore leaves one out"
            )
        codes, counts = np.unique(truths * self._classes + answers, return_counts=True)
        self._pairs.update({divmod(code, self._classes): count for code, count in zip(codes.tolist(), counts.tolist())})
        right = float(np.mean(truths == answers)) if truths.size else 1
        return Mark(right, f"{right:.1%} of the pixels right")

    def scores(self) -> Scores:
        if not self._pairs:
            raise CaffeError("the label maps have no pixel that is not ignored")
        truths, answers = Counter[int](), Counter[int]()
        for (truth, answer), count in self._pairs.items():
            truths[truth] += count
            answers[answer] += count
        shared = {number: self._pairs[number, number] for number in sorted(truths + answers)}
        classes = [
            ClassScore(
                number, self._names.get(number), truths[number], both / (truths[number] + answers[number] - both)
            )
            for number, both in shared.items()
        ]
        totals = {
            "miou": sum(each.score for each in classes) / len(classes),
            "pixel_accuracy": sum(shared.values()) / truths.total(),
        }
        return Scores(totals, classes, [Confusion(*pair, count) for pair, count in sorted(self._pairs.items())])
