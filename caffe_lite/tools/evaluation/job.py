"""Runs a net over labelled pictures, once or in two ways."""

import itertools
import json
import sqlite3
import warnings
from collections.abc import Callable, Generator, Iterable
from contextlib import ExitStack, closing
from typing import Any, NamedTuple

from caffe_lite.core.options import get_num_threads
from caffe_lite.errors import CaffeError, CaffeWarning
from caffe_lite.formats.images import ImageError
from caffe_lite.formats.targets import PICTURE, check_target
from caffe_lite.net import Net
from caffe_lite.support.files import PathLike, require_folder_of
from caffe_lite.support.progress import progress
from caffe_lite.tools.answers.naming import GivenLabels
from caffe_lite.tools.answers.pictures import picture_format, save_picture
from caffe_lite.tools.evaluation.confusions import draw_confusions
from caffe_lite.tools.evaluation.exam import Data, Evaluation, Example, Mark, Parting, Scorer
from caffe_lite.tools.evaluation.subjects import Subject, subject_of
from caffe_lite.tools.preprocessing import Preprocessing
from caffe_lite.tools.running import RunOptions
from caffe_lite.tools.streaming.decoding import Failure, mapped_ahead, regular
from caffe_lite.tools.streaming.task import Frame, Task

_MOST_LISTED = 1000  # pictures on which two runs part
_MOST_WARNINGS = 20  # of pictures that are left out

Marked = Callable[[int, Example, Mark], object]  # told of each picture, with its position


class Against(NamedTuple):
    """A second way to run: another net, or the same one with other preprocessing or under other flags."""

    net: Net
    preprocessing: Preprocessing | None = None
    run: RunOptions | None = None


def evaluate(
    net: Net,
    data: PathLike,
    preprocessing: Preprocessing | None = None,
    *,
    labels: GivenLabels = None,
    images: PathLike | None = None,
    blob: str | None = None,
    ignore: int | None = None,
    encoding: str | None = None,
    picture: PathLike | None = None,
    run: RunOptions | None = None,
    against: Against | None = None,
) -> Evaluation:
    """Score a classifier, a detector or a segmenter on the labelled pictures in a folder, a list or an annotation file.

    `images` is the folder that their paths start from. `ignore` is a class of the label maps that does not count.
    `picture` is where to draw the confusions. The net runs under the flags in `run`.
    """
    place = Data.at(data, images, encoding)
    first = subject_of(net, preprocessing, labels, blob, ignore)
    if picture is not None:
        _check_picture(picture, first, place)
    if against is None:
        result = _score(first, place, run, "Scoring", lambda *_: None)
    else:
        second = subject_of(against.net, against.preprocessing or preprocessing, labels, blob, ignore)
        if second.kind != first.kind:
            raise CaffeError(f"one net gives {first.kind} and the other {second.kind}, so they cannot be compared")
        with closing(_Partings(first.least_change)) as partings:
            result = _score(first, place, run, "Scoring", partings.keep)
            result.against = _score(second, place, against.run, "Scoring the other", partings.compare)
            result.parted_count, result.parted = partings.count, partings.listed
    if picture is not None:
        save_picture(draw_confusions(result), picture)
    return result


def _check_picture(target: PathLike, subject: Subject, data: Data) -> None:
    if subject.kind == "boxes":
        raise CaffeError("boxes have no table of confusions to draw")
    picture_format(target)
    require_folder_of(target)
    files = itertools.chain.from_iterable(subject.examples(data, subject.task))  # pictures, and their label maps
    check_target(target, PICTURE, itertools.chain([data.path], files))


def _score(subject: Subject, data: Data, run: RunOptions | None, title: str, marked: Marked) -> Evaluation:
    task = subject.task
    total = sum(1 for _ in subject.examples(data, task))  # so that a fault in the labels shows before the work
    failures: list[str] = []  # the first few
    unreadable = 0
    with ExitStack() as stack:
        stack.enter_context((run or RunOptions()).applied())
        scorer = stack.enter_context(closing(subject.scorer()))
        advance = stack.enter_context(progress(title, total))
        examples = stack.enter_context(closing(subject.examples(data, task)))
        frames = stack.enter_context(closing(_frames(task, examples)))
        for position, (example, frame) in enumerate(frames):
            mark = frame if isinstance(frame, Failure) else _mark(task, scorer, example, frame)
            advance()
            if isinstance(mark, Mark):
                marked(position, example, mark)
                continue
            unreadable += 1
            if unreadable <= _MOST_WARNINGS:
                failures.append(f"{mark.path}: {mark.reason}")
        if unreadable == total:
            reason = f"{failures[0]}; --images names their folder" if failures else "it lists none"
            raise CaffeError(f"no picture of {data.path} can be scored: {reason}")
        for failure in failures:
            warnings.warn(f"{failure}; it is left out", CaffeWarning, stacklevel=3)
        return Evaluation(subject.kind, total - unreadable, unreadable, *scorer.scores(), dict(task.names))


def _frames(task: Task[Any], examples: Iterable[Example]) -> Generator[tuple[Example, Frame | Failure], None, None]:
    def read(example: Example) -> tuple[Example, Frame | Failure]:
        try:
            return example, task.read(regular(example.path))
        except ImageError as error:
            return example, Failure.of(example.path, error)

    threads = min(get_num_threads(), task.most_threads)
    return mapped_ahead(read, examples, threads, lead=threads)


def _mark(task: Task[Any], scorer: Scorer, example: Example, frame: Frame) -> Mark | Failure:
    try:
        return scorer.mark(example, task.run(frame))
    except ImageError as error:
        return Failure(example.path, str(error))


class _Partings:
    """The first run's marks wait on disk for the second's."""

    def __init__(self, least_change: float) -> None:
        self._least_change = least_change
        self.count = 0
        self.listed: list[Parting] = []
        self._table = sqlite3.connect("")
        self._table.execute("CREATE TABLE marks (position INTEGER PRIMARY KEY, merit REAL, answer TEXT)")

    def keep(self, position: int, example: Example, mark: Mark) -> None:
        self._table.execute("INSERT INTO marks VALUES (?, ?, ?)", (position, mark.merit, json.dumps(mark.answer)))

    def compare(self, position: int, example: Example, second: Mark) -> None:
        for merit, answer in self._table.execute("SELECT merit, answer FROM marks WHERE position = ?", (position,)):
            first = Mark(merit, json.loads(answer))
            if first.answer != second.answer and abs(first.merit - second.merit) >= self._least_change:
                self.count += 1
                if self.count <= _MOST_LISTED:
                    self.listed.append(Parting(example.path, first.answer, second.answer))

    def close(self) -> None:
        self._table.close()
