"""Picks the best boxes that do not overlap, for the layers that end a detector."""

import math
from typing import NamedTuple

import numpy as np

from caffe_lite.cpu.loader import load_kernel
from caffe_lite.cpu.recording import Launch, run_now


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


class Coding(NamedTuple):
    """How offsets become boxes."""

    priors: np.ndarray  # (1 or images, 2, boxes, 4): corners, then variances
    code_type: int
    use_variances: bool
    clip: tuple[float, float] | None = None  # the largest x and y


_DECODED = Coding(np.zeros((1, 1), np.float32), 0, False)


def select_boxes(scores: np.ndarray, offsets: np.ndarray, rules: Suppression, coding: Coding = _DECODED) -> np.ndarray:
    """Rows of image, class, score, x1, y1, x2, y2, ordered by image, class and falling score.

    Scores are (images, boxes, classes) and offsets (images, boxes, 1 or classes, 4); without a coding they are corners.
    """
    images, boxes, classes = scores.shape
    items, considered = images * classes, int(min(rules.considered, boxes))
    most = int(min(rules.most, considered))
    kept, counts = np.empty((items, 5, most), np.float32), np.zeros(items, np.int64)
    if kept.size:
        scores, offsets, priors = (np.ascontiguousarray(x, np.float32) for x in (scores, offsets, coding.priors))
        right, bottom = coding.clip or (-1, -1)
        arguments = rules._asdict() | {
            "scores": scores, "offsets": offsets, "priors": priors, "heaps": np.empty(scores.size, np.int64),
            "kept": kept, "counts": counts, "boxes": boxes, "classes": classes, "located": offsets.shape[2],
            "prior_step": 8 * boxes if len(priors) > 1 else 0, "code": coding.code_type,
            "use_variances": coding.use_variances, "right": right, "bottom": bottom,
            "considered": considered, "most": most,
        }  # fmt: skip
        run_now(Launch(load_kernel("select_boxes"), items, 8 * boxes + considered * most // 4, arguments))
    item, rank = np.nonzero(np.arange(counts.max(initial=0)) < counts[:, None])
    rows = np.empty((len(item), 7), np.float32)
    (rows[:, 0], rows[:, 1]), rows[:, 2:] = np.divmod(item, max(classes, 1)), kept[item, :, rank]
    return rows
