"""The usual ways to prepare a picture, and which of them a BatchNorm's statistics allow."""

import enum
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from caffe_lite.tools.answers.training_statistics import InputStatistics
from caffe_lite.tools.cards.keys import Parts
from caffe_lite.tools.preprocessing import OWN, Preprocessing

IMAGENET_BGR = 104.0, 117.0, 123.0


class _Mean(enum.Enum):
    IMAGENET = enum.auto()  # in whichever order the channels are


_FOR_ANY = [(0, 1), (0, 1 / 255), (127.5, 1 / 127.5), (127.5, 1 / 255), (OWN, OWN)]  # means and scales
_FOR_COLOUR = [(_Mean.IMAGENET, 1), (_Mean.IMAGENET, 0.017)]
_FOR_GREY = [(127.5, 1), (33.3, 1 / 78.6)]  # the second is MNIST's own mean and deviation


class Recipe(NamedTuple):
    mean: Any
    scale: Any
    channels: str
    transpose: bool

    def parts(self) -> Parts:
        if self.mean is not _Mean.IMAGENET:
            return self._asdict()
        return self._asdict() | {"mean": IMAGENET_BGR[:: -1 if self.channels == "rgb" else 1]}

    def with_parts(self, parts: Parts) -> "Recipe":
        return self._replace(**{part: parts[part] for part in self._fields if part in parts})


def usual_recipes(channels: int) -> list[Recipe]:
    """The first is what the commands do when they are told nothing."""
    values, orders = (_FOR_GREY, ["gray"]) if channels == 1 else (_FOR_COLOUR, ["bgr", "rgb"])
    pairs: list[tuple[Any, Any]] = [*_FOR_ANY, *values]
    return [Recipe(mean, scale, order, turned) for turned in (False, True) for order in orders for mean, scale in pairs]


class Tones(NamedTuple):
    """Of a set of pictures, in levels of 0 to 255."""

    mean: float
    deviation: float

    def distance_to(self, other: "Tones") -> float:
        """In units of how much sets of photographs differ."""
        if min(self.deviation, other.deviation) <= 0:
            return math.inf
        return math.hypot((self.mean - other.mean) / 20, math.log(self.deviation / other.deviation) / 0.17)


_PHOTOGRAPHS = Tones(112, 63)
_NEAR = 2
_VERY_NEAR = 1.25  # for pictures that may resemble the wrong thing by chance


def tones_in_training(recipe: Recipe, statistics: InputStatistics) -> Tones | None:
    """What the pictures were like, if this was the recipe. One that goes by each picture leaves no trace of that."""
    values = Preprocessing(**recipe.parts())
    if values.has_own_mean or values.has_own_scale or not values.scale.mean():
        return None
    scale = float(values.scale.mean())
    return Tones(statistics.mean / scale + float(values.mean.mean()), statistics.deviation / abs(scale))


def allowed_by(
    statistics: InputStatistics, recipes: Sequence[Recipe], users: Tones | None, are_its_kind: bool
) -> list[Recipe]:
    """Those by which the net was trained on pictures like most photographs, or like the user's.

    `are_its_kind` says that the net has done well on the user's.
    """
    references = [(_PHOTOGRAPHS, _NEAR), *([(users, _NEAR if are_its_kind else _VERY_NEAR)] if users else [])]

    def is_allowed(recipe: Recipe) -> bool:
        tones = tones_in_training(recipe, statistics)
        return tones is not None and any(tones.distance_to(reference) <= most for reference, most in references)

    return list(filter(is_allowed, recipes))


def order_of_mean(mean: Any) -> str | None:
    """ImageNet's mean is so much redder than blue that it tells the order of the channels."""
    values = Preprocessing(mean).mean.mean(axis=(1, 2))
    orders = {"bgr": IMAGENET_BGR, "rgb": IMAGENET_BGR[::-1]}
    return next((order for order, usual in orders.items() if np.abs(values - usual).max() < 3), None)
