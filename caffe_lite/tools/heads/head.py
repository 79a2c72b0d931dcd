"""What every head does, and the steps that several share."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from caffe_lite.cpu.boxes import Suppression, just_below, select_boxes
from caffe_lite.net import Arrays

Size = tuple[int, int]  # a height and a width

_MOST_CANDIDATES = 5000  # of a class, since suppression takes the square of their number


class Boxes(NamedTuple):
    """Places are pairs of x and y, from 0 to 1 across the net's input."""

    numbers: np.ndarray  # of the classes
    scores: np.ndarray
    corners: np.ndarray  # boxes x 2 x 2
    points: np.ndarray | None = None  # boxes x points x 2


class Head:
    blobs: Sequence[str]  # that it reads
    inputs: Sequence[str] = ()  # that it fills, besides the image
    classes: int
    background: int | None

    def size_for(self, image: Size) -> Size | None:
        """The input's, if the net is meant to follow each image's shape."""
        return None

    def inputs_for(self, size: Size, image: Size) -> Arrays:
        """For an image that has been brought to `size`."""
        return {}

    def decode(self, outputs: Arrays, size: Size, threshold: float) -> Boxes:
        """Of one input of this size. It may leave out the boxes that score less than the threshold."""
        raise NotImplementedError

    def best_of(
        self,
        scores: np.ndarray,
        corners: np.ndarray,
        threshold: float,
        overlap: float,
        points: np.ndarray | None = None,
    ) -> Boxes:
        """Without those that overlap a better one of their class. Corners are candidates x (1 or classes) x 2 x 2."""
        background = -1 if self.background is None else self.background
        rules = Suppression(overlap, just_below(threshold), _MOST_CANDIDATES, background=background)
        rows, picked = select_boxes(scores[None], corners.reshape(1, *corners.shape[:2], 4), rules)
        return Boxes(rows[:, 1], rows[:, 2], rows[:, 3:].reshape(-1, 2, 2), None if points is None else points[picked])


def corners_of(centres: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    return np.stack([centres - sizes / 2, centres + sizes / 2], axis=-2)


def grown(sizes: np.ndarray, logarithms: np.ndarray) -> np.ndarray:
    return sizes * np.exp(np.minimum(logarithms, 10))  # which is far beyond any image, and cannot overflow


def sigmoid(logits: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(-np.maximum(logits, -80)))


def softmax(logits: np.ndarray) -> np.ndarray:
    powers = np.exp(logits - logits.max(axis=-1, keepdims=True))
    return powers / powers.sum(axis=-1, keepdims=True)


def as_probabilities(scores: np.ndarray) -> np.ndarray:
    """Of candidates x classes. Nets end with or without a Softmax, but so many logits never all lie from 0 to 1."""
    if scores.min(initial=0) >= 0 and scores.max(initial=0) <= 1.001:
        return scores
    return sigmoid(scores) if scores.shape[1] == 1 else softmax(scores)
