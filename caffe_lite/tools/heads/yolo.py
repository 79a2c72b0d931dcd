"""Darknet's raw maps: for each anchor an x, a y, a width, a height, the objectness and the classes."""

import numpy as np

from caffe_lite.errors import CaffeError
from caffe_lite.net import Arrays, Net
from caffe_lite.tools.cards.keys import Yolo
from caffe_lite.tools.heads.anchors import Level, declared_shapes, levels_of, maps_of
from caffe_lite.tools.heads.head import Boxes, Head, Size, corners_of, grown, sigmoid, softmax

_OBJECTNESS, _FIRST_CLASS = 4, 5


class YoloHead(Head):
    background = None

    def __init__(self, net: Net, keys: Yolo) -> None:
        self._keys = keys
        self._levels = levels_of(net, keys)
        shapes, size = declared_shapes(net, keys.blobs)
        self.blobs = [name for level in self._levels for name in maps_of(level, shapes, size)]
        if len(self.blobs) != len(self._levels) or set(self.blobs) != shapes.keys():
            raise CaffeError(
                f"expected one map for each of the card's {len(self._levels)} strides, found {', '.join(shapes)}: "
                'add the other strides, or name the maps in "blobs"'
            )
        counts = {shapes[name][1] // len(level.sizes) - _FIRST_CLASS for name, level in zip(self.blobs, self._levels)}
        self.classes = min(counts)
        if len(counts) > 1 or self.classes < 1:
            found = ", ".join(str(shapes[name][1]) for name in self.blobs)
            raise CaffeError(f"expected 5 channels and the classes for each of the card's anchors, found {found}")

    def decode(self, outputs: Arrays, size: Size, threshold: float) -> Boxes:
        found = [
            self._candidates(outputs[name], level, size, threshold) for name, level in zip(self.blobs, self._levels)
        ]
        scores, corners = map(np.concatenate, zip(*found))
        return self.best_of(scores, corners[:, None], threshold, self._keys.overlap)

    def _candidates(
        self, maps: np.ndarray, level: Level, size: Size, threshold: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """Scores and corners. Objectness bounds the scores, so most cells are never decoded."""
        rows, cells = level.rows_of(maps), maps.shape[2:]
        objectness = sigmoid(rows[:, _OBJECTNESS])
        kept = objectness >= threshold
        rows = rows[kept]
        scores = objectness[kept, None] * (softmax if self._keys.softmax else sigmoid)(rows[:, _FIRST_CLASS:])
        within = (sigmoid(rows[:, :2]) - 0.5) * self._keys.scale_x_y + 0.5
        centres = level.corners_of_cells(cells)[kept] + within * level.stride
        sizes = grown(level.sizes_in_cells(cells)[kept], rows[:, 2:4])
        return scores, corners_of(centres, sizes) / size[::-1]
