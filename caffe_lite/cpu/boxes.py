"""Picks the best boxes that do not overlap, for the layers that end a detector."""

import math
from typing import NamedTuple

import numpy as np

from caffe_lite.cpu.loader import kernel
from caffe_lite.cpu.replay import Launch, run_now


class Suppression(NamedTuple):
    """The rules for each class of each image."""

    overlap: float  # the most intersection over union that a box may have with one already kept
    threshold: float = -math.inf  # a score must be above it
    considered: float = math.inf  # of the best candidates
    most: float = math.inf  # boxes kept
    eta: float = 1.0  # multiplies an overlap above 0.5 after each box kept
    border: float = 0.0  # added to each side: 1 where corners are pixels
    gap: float = 0.0  # boxes that lie this far apart do not intersect
    background: int = -1  # a class to skip


def just_below(limit: float) -> float:
    """Makes a rule of Suppression take in what equals its limit."""
    return float(np.nextafter(np.float32(limit), np.float32(-np.inf)))


class Coding(NamedTuple):
    """How offsets become boxes."""

    priors: np.ndarray  # (2, boxes, 4): corners, then variances
    code_type: int
    use_variances: bool
    clip: tuple[float, float] | None = None  # the largest x and y
    moves: np.ndarray | None = None  # (images, boxes, 4): offsets that apply to the priors first


class Selection(NamedTuple):
    rows: np.ndarray  # image, class, score, x1, y1, x2, y2; ordered by image, class and falling score
    boxes: np.ndarray  # which box each row is


_DECODED = Coding(np.zeros(0, np.float32), 0, False)


def select_boxes(scores: np.ndarray, offsets: np.ndarray, rules: Suppression, coding: Coding = _DECODED) -> Selection:
    """Scores are (images, boxes, classes). Offsets are (images, boxes, 1 or classes, 4): corners, without a coding."""
    images, boxes, classes = scores.shape
    items, considered = images * classes, int(min(rules.considered, boxes))
    most = int(min(rules.most, considered))
    kept, counts = np.empty((items, 5, most), np.float32), np.zeros(items, np.int64)
    picked = np.empty((items, most), np.int64)
    if kept.size:
        given = scores, offsets, coding.priors, coding.priors if coding.moves is None else coding.moves
        scores, offsets, priors, moves = (np.ascontiguousarray(x, np.float32) for x in given)
        right, bottom = coding.clip or (-1, -1)
        arguments = rules._asdict() | {
            "scores": scores, "offsets": offsets, "priors": priors, "heaps": np.empty(scores.size, np.int64),
            "kept": kept, "counts": counts, "boxes": boxes, "classes": classes, "located": offsets.shape[2],
            "moves": moves, "moved": coding.moves is not None, "picked": picked, "code": coding.code_type,
            "use_variances": coding.use_variances, "right": right, "bottom": bottom,
            "considered": considered, "most": most,
        }  # fmt: skip
        run_now(Launch(kernel("select_boxes"), items, 8 * boxes + considered * most // 4, arguments))
    item, rank = np.nonzero(np.arange(counts.max(initial=0)) < counts[:, None])
    rows = np.empty((len(item), 7), np.float32)
    (rows[:, 0], rows[:, 1]), rows[:, 2:] = np.divmod(item, max(classes, 1)), kept[item, :, rank]
    return Selection(rows, picked[item, rank])
