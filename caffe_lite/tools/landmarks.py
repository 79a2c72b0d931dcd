"""The points that a landmark net finds in an image, and a picture of them."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image

from caffe_lite.errors import CaffeError
from caffe_lite.formats.images import ImageSource
from caffe_lite.layer import Layer
from caffe_lite.net import Net
from caffe_lite.tools.answers import pictures
from caffe_lite.tools.answers.outputs import card_for, chosen_blob, maker_of, output_keys
from caffe_lite.tools.cards.keys import Points
from caffe_lite.tools.preprocessing import Preprocessing
from caffe_lite.tools.streaming.task import Frame, Task, pixels_of, single_batch_of

_LEAST_POINTS = 4  # fewer numbers may lie between 0 and 1 by chance
_LEAST_SPREAD = 0.08


class Point(NamedTuple):
    """In pixels of the upright image, or from 0 to 1 for a .npy. A heat map's peak is its point's `score`."""

    x: float
    y: float
    score: float | None = None


class Locating(Task[list[Point]]):
    """The blob holds coordinates, or a heat map for each point."""

    def __init__(self, net: Net, preprocessing: Preprocessing | None, blob: str | None = None) -> None:
        self.keys = output_keys(card_for(net, blob), Points, blob)
        super().__init__(net, preprocessing, chosen_blob(net, self.keys.blob, "the points"))
        if self.keys.range[0] == self.keys.range[1]:
            raise CaffeError(f'the card\'s "range" must be two different numbers, found {list(self.keys.range)}')

    def run(self, frame: Frame) -> list[Point]:
        (values,) = self.infer(single_batch_of(frame)).astype(float)
        scores: Sequence[float | None]
        if values.ndim == 3 and min(values.shape[1:]) > 1:
            places = _peaks(values.swapaxes(1, 2) if self.is_transposed(frame) else values)
            scores = values.max(axis=(1, 2)).tolist()
        else:
            places = self._coordinates(values.ravel())
            scores = [None] * len(places)
        points = [Point(x, y, score) for (x, y), score in zip(self.in_pixels(frame, places).tolist(), scores)]
        return points[: self.keys.count]

    def _coordinates(self, values: np.ndarray) -> np.ndarray:
        if maker_of(self.net, self.blob).type == "Softmax":
            raise CaffeError(f'"{self.blob}" comes from a Softmax, and holds scores, not points: use classify')
        if len(values) % 2:
            raise CaffeError(f'expected an x and a y for each point in "{self.blob}", found {len(values)} numbers')
        pairs = values.reshape(-1, 2) if self.keys.order == "xyxy" else values.reshape(2, -1).T
        start, end = self.keys.range
        return (pairs - start) / (end - start)

    def draw(self, frame: Frame, finding: list[Point]) -> np.ndarray:
        return draw_landmarks(pixels_of(frame), finding)


def _peaks(maps: np.ndarray) -> np.ndarray:
    """The middle of each map's highest cell."""
    _, height, width = maps.shape
    rows, columns = np.divmod(maps.reshape(len(maps), -1).argmax(axis=1), width)
    return (np.column_stack([columns, rows]) + 0.5) / (width, height)


def look_like_points(maker: Layer, values: np.ndarray) -> bool:
    """Whether each sample is pairs of numbers that spread over the middle of 0 to 1, which logits never all do."""
    count = math.prod(values.shape[1:])
    if maker.type in ("Softmax", "Sigmoid") or count % 2 or count < 2 * _LEAST_POINTS or count != max(values.shape[1:]):
        return False
    rows = values.reshape(len(values), count)
    is_within = rows.min() > -0.2 and rows.max() < 1.2
    return bool(is_within and (abs(rows.mean(axis=1) - 0.5) < 0.2).all() and (rows.std(axis=1) > _LEAST_SPREAD).all())


def landmarks(
    net: Net, file: ImageSource, preprocessing: Preprocessing | None = None, *, blob: str | None = None
) -> list[Point]:
    """The points in one image, in the net's order."""
    task = Locating(net, preprocessing, blob)
    return task.run(task.read(file))


def draw_landmarks(pixels: np.ndarray, points: Sequence[Point]) -> np.ndarray:
    """The image, with a dot on each point."""
    picture = Image.fromarray(pixels)
    pictures.draw_dots(picture, [(point.x, point.y) for point in points], pictures.colour_of(1))
    return np.asarray(picture)
