"""Any number of samples through a net of one batch size."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

Arrays = dict[str, np.ndarray]


def split(arrays: Mapping[str, Any], size: int) -> Iterator[Arrays]:
    """The last batch is padded with zeros."""
    total = len(next(iter(arrays.values())))
    for first in range(0, max(total, 1), size):
        batch = {name: np.asarray(values[first : first + size]) for name, values in arrays.items()}
        yield {name: np.pad(v, [(0, size - len(v))] + [(0, 0)] * (v.ndim - 1)) for name, v in batch.items()}


def join(results: Sequence[Arrays], arrays: Mapping[str, Any], size: int) -> Arrays:
    """The results of the batches of `arrays`, without the padding's. A blob without axes has one value a batch."""
    padding = len(results) * size - len(next(iter(arrays.values())))
    joined = {name: np.concatenate([np.atleast_1d(result[name]) for result in results]) for name in results[0]}
    return {name: rows[: len(rows) - padding] if results[0][name].ndim else rows for name, rows in joined.items()}


def copied(views: Arrays) -> Arrays:
    return {name: view.copy() for name, view in views.items()}
