"""What scoring a classifier, a detector and a segmenter have in common."""

import os
from collections.abc import Generator, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

from caffe_lite.errors import CaffeError
from caffe_lite.formats.text import open_list
from caffe_lite.support.files import PathLike


class Data(NamedTuple):
    """Where the labelled pictures are."""

    path: str
    images: str | None = None  # the folder that the pictures' paths start from
    encoding: str | None = None  # of a list

    @classmethod
    def at(cls, path: PathLike, images: PathLike | None, encoding: str | None) -> "Data":
        if not os.path.exists(path):
            raise CaffeError(f"{os.fspath(path)}: there is no such file or folder")
        return cls(os.fspath(path), None if images is None else os.fspath(images), encoding)


class Classed(Protocol):
    """A task whose findings have classes."""

    @property
    def classes(self) -> int: ...

    @property
    def background(self) -> int | None: ...

    @property
    def names(self) -> Mapping[int, str]: ...


class Example(NamedTuple):
    path: str  # of the picture
    truth: Any


Examples = Generator[Example, None, None]


class Mark(NamedTuple):
    """How a net did on one picture."""

    merit: float  # from 0 to 1
    answer: str


class ClassScore(NamedTuple):
    """A class's own accuracy, average precision or IoU, and its `total` of pictures, boxes or pixels in the labels."""

    number: int
    label: str | None
    total: int
    score: float


class Confusion(NamedTuple):
    """A `total` of so many pictures or pixels of the class `truth` were given the class `answer`."""

    truth: int
    answer: int
    total: int


class Parting(NamedTuple):
    """A picture on which two runs differ, with the `first` one's answer and the `second` one's."""

    path: str
    first: str
    second: str


@dataclass
class Evaluation:
    """`scores` has `top1` and `top5` if the `kind` is "classes", `map`, `map50` and `map75` for "boxes", and `miou` and
    `pixel_accuracy` for "pixels". Each goes from 0 to 1, over so many `pictures`; the `unreadable` ones are left out.

    `against` is the second run's evaluation. The two part on `parted_count` pictures, and `parted` has the first 1,000.
    """

    kind: str
    pictures: int
    unreadable: int
    scores: dict[str, float]
    classes: list[ClassScore]
    confusions: list[Confusion]
    labels: dict[int, str]
    against: "Evaluation | None" = None
    parted_count: int = 0
    parted: list[Parting] = field(default_factory=list)


class Scores(NamedTuple):
    totals: dict[str, float]
    classes: list[ClassScore]
    confusions: list[Confusion]


class Scorer:
    """It is told each picture's finding, and keeps only what the scores need."""

    def mark(self, example: Example, finding: Any) -> Mark:
        """Raises ImageError if the picture's own labels cannot be used."""
        raise NotImplementedError

    def scores(self) -> Scores:
        raise NotImplementedError

    def close(self) -> None:
        pass


class Line(NamedTuple):
    number: int
    text: str
    encoding: str


def lines_of(data: Data) -> Iterator[Line]:
    """Those of a list that are not blank, one at a time."""
    with open_list(data.path, data.encoding) as listed:
        yield from (Line(number, text.strip(), listed.encoding) for number, text in enumerate(listed.lines, 1) if text)
