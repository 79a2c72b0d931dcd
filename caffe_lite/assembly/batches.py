"""Any number of samples through a net of one batch size."""

from collections.abc import Container, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from caffe_lite.errors import CaffeError

Arrays = dict[str, np.ndarray]


def split(arrays: Mapping[str, Any], size: int) -> Iterator[Arrays]:
    """The last batch is padded with zeros."""
    total = len(next(iter(arrays.values())))
    for first in range(0, max(total, 1), size):
        batch = {name: np.asarray(values[first : first + size]) for name, values in arrays.items()}
        yield {name: np.pad(v, [(0, size - len(v))] + [(0, 0)] * (v.ndim - 1)) for name, v in batch.items()}


def join(results: Sequence[Arrays], arrays: Mapping[str, Any], size: int, detections: Container[str] = ()) -> Arrays:
    """The results of the batches of `arrays`, without the padding's. `detections` are the blobs that list those."""
    padding = len(results) * size - len(next(iter(arrays.values())))
    joined = {}
    for name in results[0]:
        parts = [result[name] for result in results]
        if name in detections:
            joined[name] = _joined_detections(parts, size - padding)
        else:
            joined[name] = _joined(name, parts, size, padding)
    return joined


def _joined(name: str, parts: Sequence[np.ndarray], size: int, padding: int) -> np.ndarray:
    if parts[0].ndim == 0:  # such as a loss
        return np.stack(parts)
    shapes = {part.shape for part in parts}
    if len({shape[1:] for shape in shapes}) > 1:
        raise CaffeError(
            f'"{name}" has the shapes {sorted(shapes)}, which cannot be joined: call forward for each batch'
        )
    if padding and len(parts[-1]) != size:
        raise CaffeError(
            f'"{name}" has the shape {parts[-1].shape} for a batch of {size}, so the part that is owed to padding the '
            f"last batch cannot be told: give a multiple of {size} samples, or reshape the input"
        )
    rows = np.concatenate(parts)
    return rows[: len(rows) - padding]


def _joined_detections(parts: Sequence[np.ndarray], images_in_last: int) -> np.ndarray:
    """An entry for each batch, as in pycaffe. The shorter ones are filled with rows of -1, which mean nothing found."""
    lists = [part[0, 0] for part in parts]
    lists[-1] = lists[-1][lists[-1][:, 0] < images_in_last]
    joined = np.full((len(lists), 1, max(1, *map(len, lists)), 7), -1, np.float32)
    for entry, rows in zip(joined, lists):
        entry[0, : len(rows)] = rows
    return joined


def copied(views: Arrays) -> Arrays:
    return {name: view.copy() for name, view in views.items()}
