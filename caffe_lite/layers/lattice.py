"""The permutohedral lattice of Adams, Baek and Davis (2010), which blurs values by the distance of their features.

A point spreads its values over the corners of the simplex that holds it. Those are blurred along each of the lattice's
directions in turn, and the point then reads them back. Each step is a sparse matrix.
"""

import math
from typing import NamedTuple

import numpy as np

from caffe_lite.errors import CaffeError

_LONGEST_ROW = 1024  # entries; a corner that gathers more does so in two steps
_MOST_ENTRIES = 1 << 24  # that float32 can count
_LARGEST_FEATURE = 1e6


class Sparse(NamedTuple):
    """As `ops.sparse_product` takes it."""

    starts: np.ndarray
    sources: np.ndarray
    weights: np.ndarray


def step_count(dimensions: int) -> int:
    return 2 + (dimensions + 1) + 1


def filter_steps(features: np.ndarray) -> list[Sparse]:
    """For features (images, points, dimensions), the matrices to apply in turn. Images do not blur into each other."""
    images, points, dimensions = features.shape
    if not (abs(features) < _LARGEST_FEATURE).all():
        raise CaffeError(f"the image divided by theta must be numbers below {_LARGEST_FEATURE:g}")
    if 3 * (dimensions + 1) * images * points >= _MOST_ENTRIES:
        raise CaffeError(f"{images * points:,} pixels are more than a pass can take")
    corners, weights = _simplices(features.reshape(-1, dimensions))
    image_of = np.repeat(np.arange(images), points * (dimensions + 1))
    keys = np.column_stack([image_of, corners.reshape(-1, dimensions)])
    index = _Index(keys, margin=dimensions + 1)
    read_back = _even_rows(index.numbers.reshape(weights.shape), weights)
    blurs = [_blur(index, direction) for direction in range(dimensions + 1)]
    return [*_spreading(index.numbers, weights), *blurs, read_back]


def _simplices(features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each point's corners (points, d + 1, d), without the coordinate that the others imply, and its weight at each."""
    points, d = features.shape
    axes = np.arange(1, d + 1)
    scaled = features * (math.sqrt(2 / 3) * (d + 1) / np.sqrt(axes * (axes + 1)))
    lifted = np.zeros((points, d + 1))
    lifted[:, :d] = np.cumsum(scaled[:, ::-1], axis=1)[:, ::-1]
    lifted[:, 1:] -= scaled * axes
    nearest = np.rint(lifted / (d + 1)).astype(np.int64)
    ranks = np.argsort(np.argsort(nearest * (d + 1) - lifted, axis=1, kind="stable"), axis=1)
    turns, ranks = np.divmod(ranks + nearest.sum(axis=1, keepdims=True), d + 1)
    origin = (nearest - turns) * (d + 1)
    ordered = np.empty_like(lifted)
    np.put_along_axis(ordered, d - ranks, (lifted - origin) / (d + 1), axis=1)
    weights = ordered - np.roll(ordered, 1, axis=1)
    weights[:, 0] += 1
    corner = np.arange(d + 1)[:, None]
    return origin[:, None, :d] + corner - (d + 1) * (ranks[:, None, :d] > d - corner), weights


class _Index:
    """Numbers the distinct rows of whole numbers, and finds rows that are up to `margin` away from them."""

    def __init__(self, keys: np.ndarray, margin: int) -> None:
        low = keys.min(axis=0) - margin
        spans = [int(span) for span in keys.max(axis=0) + margin + 1 - low]
        if math.prod(spans) >= 1 << 63:
            raise CaffeError("the image's values span too many times theta")
        self.strides = np.array([math.prod(spans[axis + 1 :]) for axis in range(len(spans))], np.int64)
        self.codes, self.numbers = np.unique((keys - low) @ self.strides, return_inverse=True)

    def moved(self, step: np.ndarray) -> np.ndarray:
        """The number of the row that lies a step from each, or -1."""
        wanted = self.codes + step @ self.strides
        found = np.searchsorted(self.codes, wanted).clip(max=len(self.codes) - 1)
        return np.where(self.codes[found] == wanted, found, -1)


def _blur(index: _Index, direction: int) -> Sparse:
    dimensions = len(index.strides) - 1
    step = np.array([0, *(dimensions if axis == direction else -1 for axis in range(dimensions))])
    sources = np.column_stack([np.arange(len(index.codes)), index.moved(step), index.moved(-step)])
    return _even_rows(sources, np.broadcast_to([1, 0.5, 0.5], sources.shape))


def _even_rows(sources: np.ndarray, weights: np.ndarray) -> Sparse:
    return Sparse(np.arange(len(sources) + 1) * sources.shape[1], sources.reshape(-1), weights.reshape(-1))


def _spreading(corners: np.ndarray, weights: np.ndarray) -> list[Sparse]:
    order = np.argsort(corners, kind="stable")
    corner_starts = np.concatenate([[0], np.cumsum(np.bincount(corners))])
    piece_starts = np.union1d(corner_starts, np.arange(0, len(corners), _LONGEST_ROW))
    pieces = len(piece_starts) - 1
    return [
        Sparse(piece_starts, order // weights.shape[1], weights.reshape(-1)[order]),
        Sparse(np.searchsorted(piece_starts, corner_starts), np.arange(pieces), np.ones(pieces)),
    ]
