"""What a case is, and the values and formulas that several subjects share."""

import itertools
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from support import layer, make_net, noise, source


class Case(NamedTuple):
    """Its name starts with the layer's type."""

    inputs: Sequence[np.ndarray]
    fields: dict
    formula: Callable  # of the bottoms and then the weights; it gives a tuple for several tops
    weights: Sequence[np.ndarray] = ()
    stepped: Sequence[int] = ()  # the bottoms by which the formula has no derivative, such as a mask

    @property
    def smooth_bottoms(self):
        return [index for index in range(len(self.inputs)) if index not in self.stepped]

    def expected(self):
        tops = self.formula(*map(np.float64, (*self.inputs, *self.weights)))
        return tops if isinstance(tops, tuple) else (tops,)

    @property
    def fed(self):
        return {f"x{index}": values for index, values in enumerate(self.inputs)}

    def layers(self, name):
        tops = [f"y{index}" for index in range(len(self.expected()))]
        sources = [source(blob, values.shape) for blob, values in self.fed.items()]
        return [*sources, layer(name.split()[0], self.fed, tops, "subject", **self.fields)]

    def net(self, name):
        return make_net(*self.layers(name), weights={"subject": self.weights})


X, OTHER = noise(2, 20, 6, 8), noise(2, 20, 6, 8, seed=1)
IMAGE, SMALL = noise(2, 3, 6, 8, seed=2), noise(2, 5, 3, 4, seed=3)


def bilinear(planes, row, column, repeats_border=False):
    """Every plane at one point."""
    height, width = planes.shape[1:]
    if repeats_border:
        row, column = np.clip(row, 0, height - 1), np.clip(column, 0, width - 1)
    found = np.zeros(len(planes))
    for i, j in itertools.product(*((math.floor(at), math.floor(at) + 1) for at in (row, column))):
        if 0 <= i < height and 0 <= j < width:
            found += planes[:, i, j] * (1 - abs(row - i)) * (1 - abs(column - j))
    return found


def inside_or(planes, row, column, fill=0):
    is_inside = 0 <= row < planes.shape[1] and 0 <= column < planes.shape[2]
    return bilinear(planes, row, column, True) if is_inside else np.full(len(planes), fill)


def by_pixel(count, size, channels_at):
    pixels = np.array([channels_at(*place) for place in np.ndindex(count, *size)], float)
    return pixels.reshape(count, *size, -1).transpose(0, 3, 1, 2)
