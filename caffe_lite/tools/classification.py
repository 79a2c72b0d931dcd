"""The likeliest classes of an image."""

import math
import warnings
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from caffe_lite.errors import CaffeError, CaffeWarning
from caffe_lite.formats.images import ImageSource
from caffe_lite.net import Net
from caffe_lite.support.shapes import Shape
from caffe_lite.tools.answers.naming import GivenLabels, names_for
from caffe_lite.tools.answers.outputs import card_for, chosen_blob, maker_of, output_keys
from caffe_lite.tools.cards.keys import Classes
from caffe_lite.tools.landmarks import look_like_points
from caffe_lite.tools.preprocessing import Preprocessing
from caffe_lite.tools.streaming.task import Frame, Task, batch_of

_FOR_MAPS = "use segment for a map of classes, or enhance for a picture"
_LEAST_PICTURE = 16  # pixels a side; a smaller map may be a convolutional classifier's


class Guess(NamedTuple):
    """A class by its number, its name if there are labels, and its score as the net gave it."""

    number: int
    label: str | None
    score: float


class Classifying(Task[list[list[Guess]]]):
    """Its finding has the guesses for each sample."""

    background = None

    def __init__(
        self,
        net: Net,
        preprocessing: Preprocessing | None,
        labels: GivenLabels = None,
        blob: str | None = None,
        top: int = 5,
    ) -> None:
        card = card_for(net, blob)
        keys = output_keys(card, Classes, blob)
        super().__init__(net, preprocessing, chosen_blob(net, keys.blob, "the scores", preferred=["Softmax"]))
        self.top = top
        self.maker = maker_of(net, self.blob)
        shape = net.blobs[self.blob].shape
        if self.maker.type == "ArgMax":
            advice = "use segment" if len(shape) == 4 and min(shape[2:]) > 1 else "choose the blob before it"
            raise CaffeError(f'"{self.blob}" comes from a layer of type ArgMax, and holds no scores: {advice}')
        if len(shape) < 2:
            raise CaffeError(f'expected scores as samples x classes in "{self.blob}", found {shape}')
        self.classes = self._count_classes(shape, self.declared_shape)
        if self.classes < math.prod(shape[1:]):
            message = f'"{self.blob}" is a map, whose scores are averaged over its positions; {_FOR_MAPS}'
            warnings.warn(message, CaffeWarning, stacklevel=3)
        self.names = names_for(card, labels, self.classes, None)
        self._may_give_points = not (self.names or blob or card.output)

    def _count_classes(self, shape: Shape, input_shape: Shape) -> int:
        """They lie along the only axis that is longer than 1, or else along the channels of a map."""
        if math.prod(shape[1:]) == max(shape[1:]):
            return max(shape[1:])
        softmax = self.maker.layer_param.softmax_param if self.maker.type == "Softmax" else None
        has_channels = softmax.axis % len(shape) == 1 if softmax else len(shape) > 3
        if not has_channels:
            raise CaffeError(f'"{self.blob}" of shape {shape} has no class for each channel: use forward')
        if shape[1] == 1 or _is_like_the_input(shape, input_shape):
            raise CaffeError(f'"{self.blob}" is a map of shape {shape}, not the scores of an image: {_FOR_MAPS}')
        return shape[1]

    def run(self, frame: Frame) -> list[list[Guess]]:
        batch = batch_of(frame)
        values = self.infer(batch)
        if self._may_give_points and look_like_points(self.maker, values):
            message = f'"{self.blob}" seems to hold points, not the scores of classes: use landmarks'
            warnings.warn(message, CaffeWarning, stacklevel=3)
        scores = values.reshape(len(values), self._count_classes(values.shape, batch.shape), -1).mean(axis=2)
        return [
            [Guess(n, self.names.get(n), float(row[n])) for n in np.argsort(-row, kind="stable")[: self.top].tolist()]
            for row in scores
        ]


def _is_like_the_input(shape: Shape, input_shape: Shape) -> bool:
    """Whether it is a map with at least half of the input's height and width."""
    sizes = zip(shape[2:], input_shape[2:])
    return len(shape) == len(input_shape) == 4 and all(own >= max(whole / 2, _LEAST_PICTURE) for own, whole in sizes)


def classify(
    net: Net,
    file: ImageSource,
    preprocessing: Preprocessing | None = None,
    *,
    labels: Mapping[int, str] | None = None,
    top: int = 5,
    blob: str | None = None,
) -> list[list[Guess]]:
    """The `top` classes, best first, of each sample: an image has one, a .npy any number.

    An image is a path, an open file, a file's bytes, or uint8 pixels in RGB.
    """
    task = Classifying(net, preprocessing, labels, blob, top)
    return task.run(task.read(file))
