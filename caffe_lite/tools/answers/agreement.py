"""How often two sets of a net's outputs give the same answer, in the model's own terms."""

import math
from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from caffe_lite.net import Arrays, Net
from caffe_lite.tools.answers.outputs import maker_of

_LEAST_SCORE = 0.5  # of a box, as in `detect`
_LEAST_OVERLAP = 0.5  # the intersection of two boxes, over their union
_PICTURE_SHARE = 0.02  # of a picture's range, by which a pixel may differ

Counts = tuple[int, int]  # the answers that agree, and all answers


class Agreement(NamedTuple):
    """Of so many `answers` in a blob, so many are the `same`. `kind` is "top classes", "boxes" or "pixels"."""

    blob: str
    kind: str
    same: int
    answers: int


class _Measure(NamedTuple):
    kind: str
    compare: Callable[[np.ndarray, np.ndarray], Counts]


class Tally:
    """Outputs whose meaning the net does not show, such as a detector's raw maps, are left out."""

    def __init__(self, net: Net) -> None:
        self._net = net
        self._same: Counter[tuple[str, str]] = Counter()
        self._answers: Counter[tuple[str, str]] = Counter()

    def add(self, first: Arrays, second: Arrays) -> None:
        for blob, values in first.items():
            if measure := _measure_for(self._net, blob, values.shape):
                same, answers = measure.compare(values, second[blob])
                self._same[blob, measure.kind] += same
                self._answers[blob, measure.kind] += answers

    def agreements(self) -> list[Agreement]:
        return [Agreement(*key, self._same[key], answers) for key, answers in self._answers.items()]


def _measure_for(net: Net, blob: str, shape: tuple[int, ...]) -> _Measure | None:
    maker = maker_of(net, blob)
    if maker.lists_detections:
        return _Measure("boxes", _same_boxes)
    is_map = len(shape) == 4 and math.prod(shape[2:]) > 1 and shape[3] > 1
    kind = "pixels" if is_map else "top classes"
    if maker.type == "ArgMax":
        return None if maker.layer_param.argmax_param.out_max_val else _Measure(kind, _same_values)
    if len(shape) < 2 or 0 in shape:
        return None
    if maker.type == "Softmax":
        axis = maker.layer_param.softmax_param.axis
        return _Measure(kind, lambda a, b: _same_values(a.argmax(axis), b.argmax(axis)))
    if maker.type == "Sigmoid" and is_map:
        return _Measure(kind, lambda a, b: _shares(((a > 0.5) == (b > 0.5)).all(axis=1)))
    if len(net.outputs) > 1 or math.prod(shape[1:]) == 1:
        return None
    if is_map and shape[1] in (1, 3):
        return _Measure(kind, _same_pixels)
    return _Measure(kind, lambda a, b: _same_values(a.argmax(1), b.argmax(1)))


def _shares(agree: np.ndarray) -> Counts:
    return int(agree.sum()), agree.size


def _same_values(first: np.ndarray, second: np.ndarray) -> Counts:
    return _shares(first == second)


def _same_pixels(first: np.ndarray, second: np.ndarray) -> Counts:
    return _shares((abs(first - second) <= _PICTURE_SHARE * np.ptp(first)).all(axis=1))


def _same_boxes(first: np.ndarray, second: np.ndarray) -> Counts:
    """A box that only one of them has counts as an answer too."""
    boxes, others = _confident(first), _confident(second)
    answers, same = len(boxes) + len(others), 0
    for box in boxes:
        overlaps = _overlaps(box[3:], others[:, 3:]) * (others[:, :2] == box[:2]).all(axis=1)
        if overlaps.max(initial=0) >= _LEAST_OVERLAP:
            others = np.delete(others, overlaps.argmax(), axis=0)
            same += 1
    return same, answers - same


def _confident(detections: np.ndarray) -> np.ndarray:
    """Rows of an image, a class, a score and two corners."""
    rows = detections.reshape(-1, 7)
    return rows[(rows[:, 1] >= 0) & (rows[:, 2] >= _LEAST_SCORE)]


def _overlaps(box: np.ndarray, others: np.ndarray) -> np.ndarray:
    shared = (np.minimum(box[2:], others[:, 2:]) - np.maximum(box[:2], others[:, :2])).clip(0).prod(axis=1)
    union = (box[2:] - box[:2]).prod() + (others[:, 2:] - others[:, :2]).prod(axis=1) - shared
    return np.divide(shared, union, out=np.zeros_like(shared), where=union > 0)
