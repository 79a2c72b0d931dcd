"""A card's anchors, and the maps that they belong to."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from caffe_lite.errors import CaffeError
from caffe_lite.net import Net
from caffe_lite.support.shapes import Shape
from caffe_lite.tools.cards.keys import Anchored
from caffe_lite.tools.heads.advice import keys_to_add
from caffe_lite.tools.heads.head import Size
from caffe_lite.tools.running import blob_names, input_name

_MOST_LOST_CELLS = 1  # by which rounding makes a map larger or smaller than its stride says


class Level(NamedTuple):
    stride: float
    sizes: np.ndarray  # each anchor's width and height, in pixels

    def cells(self, size: Size) -> Size:
        return math.ceil(size[0] / self.stride), math.ceil(size[1] / self.stride)

    def corners_of_cells(self, cells: Sequence[int]) -> np.ndarray:
        """The x and y of each cell's top left, in pixels: for each row, each column and each anchor in turn."""
        rows, columns = np.indices(cells).reshape(2, -1)
        return np.column_stack([columns, rows]).repeat(len(self.sizes), axis=0) * self.stride

    def sizes_in_cells(self, cells: Sequence[int]) -> np.ndarray:
        """In the same order."""
        return np.tile(self.sizes, (math.prod(cells), 1))

    def rows_of(self, maps: np.ndarray) -> np.ndarray:
        """In the same order, from 1 x (anchors * numbers) x height x width."""
        return maps[0].transpose(1, 2, 0).reshape(-1, maps.shape[1] // len(self.sizes))


def levels_of(net: Net, keys: Anchored) -> list[Level]:
    if not keys.strides or not keys.anchors:
        advice = keys_to_add(net) or 'add "strides", and "anchors" with a list for each stride'
        raise CaffeError(f'the card\'s "output" lacks its anchors or its strides: {advice}')
    if len(keys.anchors) != len(keys.strides):
        raise CaffeError(f"the card has {len(keys.strides)} strides, but {len(keys.anchors)} lists of anchors")
    return [
        Level(stride, np.array([np.broadcast_to(anchor, 2) for anchor in anchors], float))
        for stride, anchors in zip(keys.strides, keys.anchors)
    ]


def maps_of(level: Level, shapes: dict[str, Shape], size: Size) -> list[str]:
    """The names of the maps that have a level's stride, for an input of this size."""

    def fits(shape: Shape) -> bool:
        return len(shape) == 4 and all(
            abs(own - whole / level.stride) <= _MOST_LOST_CELLS for own, whole in zip(shape[2:], size)
        )

    def misfit(name: str) -> float:
        return abs(math.log(math.prod(shapes[name][2:]) / math.prod(level.cells(size))))

    fitting = [name for name, shape in shapes.items() if fits(shape)]
    if not fitting:
        found = ", ".join(f'"{name}" {shape}' for name, shape in shapes.items())
        raise CaffeError(f"no output has the card's stride {level.stride:g} for {size[0]} x {size[1]} pixels: {found}")
    cells = shapes[min(fitting, key=misfit)][2:]  # on a tiny input, a neighbouring stride's maps fit too
    names = [name for name in fitting if shapes[name][2:] == cells]
    for name in names:
        if shapes[name][1] % len(level.sizes):
            raise CaffeError(
                f'the card has {len(level.sizes)} anchors for the stride {level.stride:g}, but "{name}" has '
                f"{shapes[name][1]} channels, which they do not divide"
            )
    return names


def declared_shapes(net: Net, blobs: Sequence[str]) -> tuple[dict[str, Shape], Size]:
    """Those of the blobs, and the size of the input that gives them."""
    shape = net.blobs[input_name(net)].shape
    if len(shape) != 4:
        raise CaffeError(f"images need an input of N x C x H x W, found the shape {shape}")
    return {name: net.blobs[name].shape for name in blob_names(net, blobs)}, (shape[2], shape[3])
