"""A classifier's top-1 and top-5, from a folder for each class or from Caffe's list."""

import os
import re
import warnings
from collections import Counter
from contextlib import closing

from caffe_lite.errors import CaffeError, CaffeWarning
from caffe_lite.formats.images import is_named_as_image
from caffe_lite.tools.classification import Guess
from caffe_lite.tools.evaluation.class_names import numbers_for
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
from caffe_lite.tools.streaming.listing import ImageList, locate

_LINE = re.compile(r'"?(?P<path>.+?)"?\s{0,9}[\s,;]"?(?P<label>[-+]?\d{1,9})(\.0*)?"?')


def class_examples(data: Data, task: Classed) -> Examples:
    return _from_folders(data.path, task) if os.path.isdir(data.path) else _from_list(data, task)


def _from_folders(root: str, task: Classed) -> Examples:
    def folder_of(path: str) -> str:
        """Empty for a picture that is in none."""
        folder, _, rest = os.path.relpath(path, root).partition(os.sep)
        return folder if rest else ""

    with closing(ImageList(root)) as pictures:
        counts = Counter(map(folder_of, pictures))
        strays = counts.pop("", 0)
        if strays >= counts.total():
            raise CaffeError(f"{root}: expected a folder for each class, but most pictures are in none")
        if strays:
            warnings.warn(
                f"{root}: {strays} picture(s) are in no class's folder, and do not count", CaffeWarning, stacklevel=1
            )
        numbers = numbers_for(sorted(counts), task, root)
        yield from (Example(path, numbers[folder]) for path in pictures if (folder := folder_of(path)))


def _from_list(data: Data, task: Classed) -> Examples:
    if is_named_as_image(data.path):
        raise CaffeError(f"{data.path}: expected a folder for each class, or a list of paths and classes")
    folders = [data.images] if data.images else [os.path.dirname(data.path), ""]
    for line in lines_of(data):
        match = _LINE.fullmatch(line.text)
        if match is None:
            if line.number == 1 and not os.path.splitext(line.text)[1]:  # a spreadsheet's headings
                continue
            raise CaffeError(f"{data.path}, line {line.number}: expected an image's path and the number of its class")
        number = int(match["label"])
        if not 0 <= number < task.classes:
            raise CaffeError(
                f"{data.path}, line {line.number}: the net has classes 0 to {task.classes - 1}, not {number}"
            )
        yield Example(locate([match["path"]], line.encoding, folders), number)


class ClassScorer(Scorer):
    def __init__(self, task: Classed) -> None:
        self._names = task.names
        self._pairs: Counter[tuple[int, int]] = Counter()
        self._in_top_five = 0

    def mark(self, example: Example, finding: list[list[Guess]]) -> Mark:
        best, *others = finding[0]
        self._pairs[example.truth, best.number] += 1
        self._in_top_five += any(guess.number == example.truth for guess in (best, *others))
        is_right = best.number == example.truth
        return Mark(is_right, f"{best.label or best.number} ({'right' if is_right else 'wrong'})")

    def scores(self) -> Scores:
        totals: Counter[int] = Counter()
        for (truth, _), count in self._pairs.items():
            totals[truth] += count
        right = sum(self._pairs[number, number] for number in totals)
        return Scores(
            {"top1": right / totals.total(), "top5": self._in_top_five / totals.total()},
            [ClassScore(n, self._names.get(n), totals[n], self._pairs[n, n] / totals[n]) for n in sorted(totals)],
            [Confusion(*pair, count) for pair, count in sorted(self._pairs.items())],
        )
