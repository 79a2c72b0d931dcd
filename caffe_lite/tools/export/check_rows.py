"""Checks the part of an exported detector that turns its heads into rows.

Noise gives a real detector few boxes or none, and the slightest error in a score may reorder them. So that part runs
alone, beside the layer, on bottoms that are made up to give many boxes with scores well apart.
"""

import math
import statistics
from collections.abc import Callable, Sequence

import numpy as np

from caffe_lite.blob import Blob
from caffe_lite.layer import Layer
from caffe_lite.layers.detection_output import DetectionOutputLayer
from caffe_lite.layers.yolo import YoloDetectionOutputLayer, YoloLayer

Bottoms = Sequence[np.ndarray]

_DRAWS = 5  # an overlap may still lie at its limit by chance, so the median counts
_MOST_BOXES = 500  # that have a score, in one image and bottom


def error_of_rows(layer: Layer, real: Bottoms, exported: Callable[[Bottoms], np.ndarray]) -> float:
    """The error as a share of its column's largest value, or infinity if the number of rows differs.

    `real` are bottoms that the net gave. They provide the shapes, and the priors.
    """
    rng = np.random.default_rng(0)

    def error(most_boxes: int) -> float:
        if isinstance(layer, YoloLayer):
            bottoms = _yolo_bottoms(layer, real, most_boxes, rng)
        else:
            assert isinstance(layer, DetectionOutputLayer)
            bottoms = _ssd_bottoms(layer, real, most_boxes, rng)
        bottoms = [np.array(x, np.float32).reshape(original.shape) for x, original in zip(bottoms, real)]
        got, want = exported(bottoms), _rows_of(layer, bottoms)
        if got.shape != want.shape:
            return math.inf
        errors = np.abs(got - want) / np.abs(want).max(axis=2, initial=1)
        return float(np.nan_to_num(errors, nan=math.inf, posinf=math.inf).max())

    return max(error(0), statistics.median(error(_MOST_BOXES) for _ in range(_DRAWS)))


def _rows_of(layer: Layer, bottoms: Bottoms) -> np.ndarray:
    blobs, top = [Blob(x.shape) for x in bottoms], Blob()
    for blob, x in zip(blobs, bottoms):
        blob.data[...] = x
    layer.Forward(blobs, [top])
    return top.data


def _some_neighbours(images: int, boxes: int, most: int, rng: np.random.Generator) -> np.ndarray:
    """(images, boxes, 1): true for a run of boxes in each image. Boxes that follow one another overlap."""
    places = np.arange(boxes) - rng.integers(max(boxes - most, 0) + 1, size=(images, 1))
    return ((places >= 0) & (places < most))[..., None]


def _scores(is_scored: np.ndarray, threshold: float, rng: np.random.Generator) -> np.ndarray:
    """Evenly spaced in each image, from just below the threshold up to 1. The others are NaN, which never passes."""
    scores, least = np.full(is_scored.shape, np.nan), min(max(threshold, 0), 0.99)
    lowest = max(least - rng.uniform(0.05, 0.15) * (1 - least), 0)
    for own, chosen in zip(scores, is_scored):
        own[chosen] = rng.permutation(np.linspace(lowest, 1, chosen.sum() + 2)[1:-1])
    return scores


def _ssd_bottoms(layer: DetectionOutputLayer, real: Bottoms, most_boxes: int, rng: np.random.Generator) -> Bottoms:
    offsets, _, priors, *others = real
    is_scored = _some_neighbours(len(offsets), priors[0, 0].size // 4, most_boxes, rng)
    scores = _scores(is_scored.repeat(layer.param.num_classes, axis=2), layer.rules.threshold, rng)
    spread = 0.1 if layer.param.variance_encoded_in_target else 1
    if layer.refinements:
        objectness = rng.uniform(0.8, 2, others[0].shape) * layer.param.objectness_score
        others = [objectness, *(rng.normal(0, spread, moves.shape) for moves in others[1:])]
    return [rng.normal(0, spread, offsets.shape), scores, priors, *others]


def _yolo_bottoms(layer: YoloLayer, real: Bottoms, most_boxes: int, rng: np.random.Generator) -> Bottoms:
    counts = [math.prod(x.shape[2:]) * layer.param.num_box for x in real]
    is_scored = np.concatenate([_some_neighbours(len(real[0]), count, most_boxes, rng) for count in counts], axis=1)
    scores = np.split(_scores(is_scored, layer.threshold, rng), np.cumsum(counts)[:-1], axis=1)
    return [_yolo_maps(layer, own, rng) for own in scores]


def _yolo_maps(layer: YoloLayer, scores: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """(images, channels, pixels). Each score is split between the objectness and the best class."""
    classes = layer.param.num_classes
    shares = 1 - rng.uniform(0.1, 0.9, scores.shape) * (1 - np.fmax(scores, 0.5))
    others = np.log(rng.dirichlet(np.ones(classes - 1), scores.shape[:2]))  # in a softmax they weigh as one 0 does
    logits = rng.permuted(np.concatenate([_logit(shares), others], axis=2), axis=2)
    is_certain = classes == 1 and isinstance(layer, YoloDetectionOutputLayer)
    objectness = _logit(scores if is_certain else scores / shares)
    cells = np.concatenate([rng.standard_normal((*scores.shape[:2], 4)), objectness, logits], axis=2)
    return cells.reshape(len(scores), -1, layer.param.num_box * (5 + classes)).transpose(0, 2, 1)


def _logit(share: np.ndarray) -> np.ndarray:
    return np.log(share / (1 - share))
