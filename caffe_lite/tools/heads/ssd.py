"""Offsets from anchors that the net does not hold, with scores and perhaps points: SSD's and RetinaFace's raw heads.

Either a blob lists all the anchors, or each stride has its own maps.
"""

import math
from typing import NamedTuple

import numpy as np

from caffe_lite.errors import CaffeError
from caffe_lite.net import Arrays, Net
from caffe_lite.support.shapes import Shape
from caffe_lite.tools.answers.outputs import maker_of
from caffe_lite.tools.cards.keys import RetinaFace, Ssd
from caffe_lite.tools.heads.anchors import declared_shapes, levels_of, maps_of
from caffe_lite.tools.heads.head import Boxes, Head, Size, as_probabilities, corners_of, grown

_RETINAFACE_CENTRE = 8  # pixels from a cell's corner, whatever the stride
_FIVE_POINTS = 10


class _Blobs(NamedTuple):
    boxes: str
    scores: str
    points: str | None = None


class SsdHead(Head):
    def __init__(self, net: Net, keys: Ssd) -> None:
        self._net, self._keys = net, keys
        self._levels = levels_of(net, keys)
        self._named = {role: _as_tuple(getattr(keys, role)) for role in _Blobs._fields}
        is_all_named = bool(keys.boxes and keys.scores)
        named = [name for names in self._named.values() for name in names]
        shapes, size = declared_shapes(net, named if is_all_named else [*named, *net.outputs])
        self._is_listed = not all(len(shape) == 4 and shape[1] > 1 for shape in shapes.values())
        if self._is_listed:
            widths = [self._widths_of_lists(shapes, size)]
        else:
            widths = [
                {name: shapes[name][1] // len(level.sizes) for name in maps_of(level, shapes, size)}
                for level in self._levels
            ]
        self._groups = [self._tell_apart(own) for own in widths]
        self.blobs = [name for own in widths for name in own]
        counts = {tuple(name and own[name] for name in group) for own, group in zip(widths, self._groups)}
        if len(counts) > 1 or set(self.blobs) != shapes.keys():
            raise CaffeError(f"the card's strides and anchors do not account for the outputs {shapes}")
        self.classes = widths[0][self._groups[0].scores]
        self.background = 0 if self.classes > 1 else None

    def _widths_of_lists(self, shapes: dict[str, Shape], size: Size) -> dict[str, int]:
        """How many numbers each blob has for an anchor."""
        count = sum(math.prod(level.cells(size)) * len(level.sizes) for level in self._levels)
        for name, shape in shapes.items():
            lengths = [length for length in shape[1:] if length > 1]
            if math.prod(lengths) % count or (len(lengths) > 1 and lengths[0] != count):
                raise CaffeError(
                    f"the card's strides and anchors make {count:,} boxes for {size[0]} x {size[1]} pixels, "
                    f'but "{name}" has the shape {shape}'
                )
        return {name: math.prod(shape[1:]) // count for name, shape in shapes.items()}

    def _tell_apart(self, widths: dict[str, int]) -> _Blobs:
        """By the card's names, and then by their widths."""
        roles = {role: name for role, names in self._named.items() for name in names if name in widths}

        def settle(role: str, fitting: list[str]) -> None:
            fitting = [name for name in fitting if name not in roles.values()]
            if role not in roles and len(fitting) == 1:
                roles[role] = fitting[0]

        settle("scores", [name for name in widths if maker_of(self._net, name).type in ("Softmax", "Sigmoid")])
        settle("boxes", [name for name in widths if widths[name] == 4])
        if len(widths) == 3:
            settle("points", [name for name in widths if widths[name] == _FIVE_POINTS])
        settle("scores", list(widths))
        settle("points", [name for name in widths if widths[name] % 2 == 0])
        if len(roles) != len(widths) or "scores" not in roles or widths.get(roles.get("boxes", "")) != 4:
            raise CaffeError(
                f"expected 4 offsets, some scores and perhaps points for each anchor, found {widths}: "
                'check the card\'s anchors, or name the blobs in "boxes", "scores" and "points"'
            )
        if "points" in roles and widths[roles["points"]] % 2:
            raise CaffeError(f'expected an x and a y for each point in "{roles["points"]}", found {widths}')
        return _Blobs(**roles)

    def decode(self, outputs: Arrays, size: Size, threshold: float) -> Boxes:
        if self._is_listed:
            self._widths_of_lists({name: outputs[name].shape for name in self.blobs}, size)
            cells: list[Shape] = [level.cells(size) for level in self._levels]
        else:
            cells = [outputs[group.boxes].shape[2:] for group in self._groups]
        centres, sizes = self._anchors(cells, size)
        offsets, scores, *points = (self._rows(outputs, role, len(centres)) for role in self._roles())
        scores = as_probabilities(scores)
        kept = scores[:, (self.background is not None) :].max(axis=1) >= threshold
        centres, sizes, offsets = centres[kept], sizes[kept], offsets[kept]
        of_centres, of_sizes = self._keys.variances
        corners = corners_of(centres + offsets[:, :2] * of_centres * sizes, grown(sizes, offsets[:, 2:] * of_sizes))
        places = None
        if points:
            moves = points[0].reshape(len(kept), -1, 2)[kept]
            places = centres[:, None] + moves * of_centres * sizes[:, None]
        return self.best_of(scores[kept], corners[:, None], threshold, self._keys.overlap, places)

    def _roles(self) -> list[str]:
        return [role for role, name in self._groups[0]._asdict().items() if name]

    def _anchors(self, cells: list[Shape], size: Size) -> tuple[np.ndarray, np.ndarray]:
        """Their centres and sizes, as shares of the input."""
        centres, sizes = [], []
        for level, own in zip(self._levels, cells):
            centre = (
                _RETINAFACE_CENTRE if isinstance(self._keys, RetinaFace) and not self._is_listed else level.stride / 2
            )
            centres.append(level.corners_of_cells(own) + centre)
            sizes.append(level.sizes_in_cells(own))
        most = 1 if self._keys.clip else np.inf
        shares = np.minimum(np.stack([np.concatenate(centres), np.concatenate(sizes)]) / size[::-1], most)
        return shares[0], shares[1]

    def _rows(self, outputs: Arrays, role: str, count: int) -> np.ndarray:
        """A row for each anchor."""
        blobs = [outputs[getattr(group, role)] for group in self._groups]
        if self._is_listed:
            return blobs[0].reshape(count, -1)
        if role == "scores" and isinstance(self._keys, RetinaFace):
            blobs = [_anchor_by_anchor(maps, self.classes) for maps in blobs]
        return np.concatenate([level.rows_of(maps) for level, maps in zip(self._levels, blobs)])


def _anchor_by_anchor(maps: np.ndarray, classes: int) -> np.ndarray:
    """RetinaFace has every anchor's background first, and then every anchor's face."""
    return maps.reshape(classes, -1, *maps.shape[2:]).swapaxes(0, 1).reshape(maps.shape)


def _as_tuple(names: tuple[str, ...] | str) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else names
