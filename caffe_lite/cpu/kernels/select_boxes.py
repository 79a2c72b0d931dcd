"""Non-maximum suppression, best score first. An item is one class of one image.

Candidates wait in a heap, and only those that come off it are decoded. The arrays:
scores (images, boxes, classes); offsets (images, boxes, 1 or classes, 4); priors (2, boxes, 4), with the variances
second; moves (images, boxes, 4), which apply to the priors first if `moved`; heaps (items, boxes); kept (items, 5,
most), as rows of score, x1, y1, x2, y2; picked (items, most), the kept boxes' indices; counts (items).
"""

from __future__ import annotations

from typing import Any

import numpy as np

from caffe_lite.cpu.kernels.support.plain import Floats, Ints, helper
from caffe_lite.cpu.kernels.support.signature import Body

Box = tuple[Any, Any, Any, Any]  # of float32

_CENTER_SIZE, _CORNER_SIZE = 2, 3  # of PriorBoxParameter.CodeType, where 1 is CORNER; with 0, offsets are corners
_LOW_HALF = 0xFFFFFFFF
_ZERO, _ONE, _HALF = np.float32(0), np.float32(1), np.float32(0.5)
_AT_ONCE = 64  # kept boxes that are compared without a branch, so that the loop is vectorised


@helper
def _key(score: float, box: int) -> int:
    """An integer that is larger for a better score, and for the earlier box of two equal ones."""
    bits = np.int64(np.float32(score + _ZERO).view(np.int32))
    return int((bits ^ ((bits >> 31) & 0x7FFFFFFF)) << 32 | (_LOW_HALF - box))


@helper
def _sink(heaps: Ints, start: int, size: int, slot: int, key: int) -> None:
    child = 2 * slot + 1
    while child < size:
        child += heaps[start + min(child + 1, size - 1)] > heaps[start + child]
        if heaps[start + child] < key:
            break
        heaps[start + slot] = heaps[start + child]
        slot, child = child, 2 * child + 1
    heaps[start + slot] = key


@helper
def _edges(code: int, near: float, far: float, first: float, second: float, border: float) -> tuple[float, float]:
    """One axis of a box, from its prior's two edges and two offsets."""
    size = far - near + border
    if code == _CENTER_SIZE:
        centre, reach = near + _HALF * size + first * size, _HALF * size * np.exp(second)
        return centre - reach, centre + reach
    if code == _CORNER_SIZE:
        return near + first * size, far + second * size
    return near + first, far + second


@helper
def _four(values: Floats, row: int) -> Box:
    return values[4 * row], values[4 * row + 1], values[4 * row + 2], values[4 * row + 3]


@helper
def _decode(code: int, prior: Box, offsets: Box, variances: Box, border: float) -> Box:
    x1, x2 = _edges(code, prior[0], prior[2], offsets[0] * variances[0], offsets[2] * variances[2], border)
    y1, y2 = _edges(code, prior[1], prior[3], offsets[1] * variances[1], offsets[3] * variances[3], border)
    return x1, y1, x2, y2


@helper
def _shared(near: float, far: float, other_near: float, other_far: float) -> float:
    return (far if far < other_far else other_far) - (near if near > other_near else other_near)


def build() -> Body:
    def run(
        first: int, last: int, scratch: Floats, scores: Floats, offsets: Floats, priors: Floats, moves: Floats,
        heaps: Ints, kept: Floats, picked: Ints, counts: Ints, boxes: int, classes: int, located: int, moved: int,
        background: int, code: int, use_variances: int, right: float, bottom: float, threshold: float,
        considered: int, most: int, overlap: float, eta: float, border: float, gap: float,
    ) -> None:  # fmt: skip
        for item in range(first, last):
            image, label, heap, out = item // classes, item % classes, item * boxes, item * 5 * most
            own_scores, waiting, count, limit = image * boxes * classes + label, 0, 0, overlap
            for box in range(0 if label == background else boxes):
                if scores[own_scores + box * classes] > threshold:
                    heaps[heap + waiting] = _key(scores[own_scores + box * classes], box)
                    waiting += 1
            for slot in range(waiting // 2 - 1, -1, -1):
                _sink(heaps, heap, waiting, slot, heaps[heap + slot])
            ignored = max(waiting - considered, 0)
            while waiting > ignored and count < most:
                box, waiting = _LOW_HALF - (heaps[heap] & _LOW_HALF), waiting - 1
                _sink(heaps, heap, waiting, 0, heaps[heap + waiting])
                x1, y1, x2, y2 = _four(offsets, (image * boxes + box) * located + label % located)
                if code:
                    prior = _four(priors, box)
                    variances = _four(priors, boxes + box) if use_variances else (_ONE, _ONE, _ONE, _ONE)
                    if moved:
                        prior = _decode(code, prior, _four(moves, image * boxes + box), variances, border)
                    x1, y1, x2, y2 = _decode(code, prior, (x1, y1, x2, y2), variances, border)
                if right >= 0:
                    x1, x2 = min(max(x1, _ZERO), right), min(max(x2, _ZERO), right)
                    y1, y2 = min(max(y1, _ZERO), bottom), min(max(y2, _ZERO), bottom)
                area, compared, clashes = (x2 - x1 + border) * (y2 - y1 + border), 0, 0
                while compared < count and not clashes:
                    for k in range(out + most + compared, out + most + min(compared + _AT_ONCE, count)):
                        u1, v1, u2, v2 = kept[k], kept[k + most], kept[k + 2 * most], kept[k + 3 * most]
                        width, height = _shared(x1, x2, u1, u2), _shared(y1, y2, v1, v2)
                        both = (width + border) * (height + border)
                        ratio = both / (area + (u2 - u1 + border) * (v2 - v1 + border) - both)
                        clashes |= (width > -gap) & (height > -gap) & (ratio > limit)
                    compared += _AT_ONCE
                if not clashes:
                    k = out + count
                    kept[k], picked[item * most + count] = scores[own_scores + box * classes], box
                    kept[k + most], kept[k + 2 * most], kept[k + 3 * most], kept[k + 4 * most] = x1, y1, x2, y2
                    count += 1
                    limit = limit * eta if limit > _HALF else limit
            counts[item] = count

    return run
