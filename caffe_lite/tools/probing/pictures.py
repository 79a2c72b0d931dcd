"""The pictures that probe is given, with their labels if they have any."""

import heapq
import os
import random
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np

from caffe_lite.errors import CaffeError
from caffe_lite.formats.images import ImageError, is_named_as_image
from caffe_lite.tools.evaluation.exam import Data, Example
from caffe_lite.tools.evaluation.subjects import Subject
from caffe_lite.tools.preprocessing import Preprocessing
from caffe_lite.tools.probing.recipes import Tones
from caffe_lite.tools.streaming.decoding import regular
from caffe_lite.tools.streaming.listing import ImageList

Item = TypeVar("Item")

_MOST_LABELLED, _MOST_LOOKED_AT = 200, 32


class Pictures(NamedTuple):
    labelled: list[Example]
    planes: list[np.ndarray]  # of a few, as the net would see them without a mean or a scale
    note: str | None = None

    def tones(self) -> Tones | None:
        return Tones(float(np.mean(self.planes)), float(np.std(self.planes))) if self.planes else None


def gather(places: Sequence[Data], subject: Subject | None, sizing: Preprocessing) -> Pictures:
    """A seeded choice among them. A folder has labels if `evaluate` finds any in it."""
    labelled, note = [], None
    if subject and len(places) == 1 and not is_named_as_image(places[0].path):
        try:
            labelled = _choice_of(subject.examples(places[0], subject.task), _MOST_LABELLED)
        except CaffeError as error:
            if not os.path.isdir(places[0].path):
                raise
            if any(entry.is_dir() for entry in Path(places[0].path).iterdir()):
                note = f"The pictures count as unlabelled: {error}"
    paths = [example.path for example in labelled] or _choice_of(_paths_in(places), _MOST_LABELLED)
    planes, errors = [], []
    for path in paths[:_MOST_LOOKED_AT]:
        try:
            planes.append(sizing(regular(path)))
        except ImageError as error:
            errors.append(error)
    if errors and not planes:
        raise errors[0]
    return Pictures(labelled, planes, note or (f"Left out: {errors[0]}" if errors else None))


def _paths_in(places: Sequence[Data]) -> Iterator[str]:
    for place in places:
        with closing(ImageList(place.path, place.encoding)) as paths:
            yield from paths


def _choice_of(items: Iterable[Item], count: int) -> list[Item]:
    """In a shuffled order, since labelled pictures mostly come class by class."""
    draw = random.Random(0).random
    return heapq.nsmallest(count, items, key=lambda _: draw())
