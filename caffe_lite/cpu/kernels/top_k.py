"""The k largest of each row, from the largest down: their indices, then their values. An item is one row.

A later value outranks an equal one, and a NaN any number. The output serves as a heap with the lowest rank on top:
first each value of the row may replace that top, then the heap is sorted in place.
"""

from __future__ import annotations

import numpy as np

from caffe_lite.cpu.kernels.support.plain import Floats, helper
from caffe_lite.cpu.kernels.support.signature import Body

_LOWEST = np.float32(-np.inf)


@helper
def _outranks(a: np.float32, a_index: np.float32, b: np.float32, b_index: np.float32) -> bool | np.bool_:
    if np.isnan(a) != np.isnan(b):
        return np.isnan(a)
    return a > b or (not a < b and a_index >= b_index)


def build() -> Body:
    def run(first: int, last: int, scratch: Floats, x: Floats, y: Floats, length: int, k: int) -> None:
        for row in range(first, last):
            indices, values, threshold = 2 * row * k, (2 * row + 1) * k, _LOWEST
            for slot in range(k):
                y[indices + slot], y[values + slot] = -1, _LOWEST
            for step in range(length + k - 1):
                if step < length:
                    size, index, value = k, np.float32(step), x[row * length + step]
                    if value < threshold or not _outranks(value, index, threshold, y[indices]):
                        continue
                else:
                    size = length + k - 1 - step
                    index, value = y[indices + size], y[values + size]
                    y[indices + size], y[values + size] = y[indices], y[values]
                slot = 0
                while 2 * slot + 1 < size:
                    child = 2 * slot + 1
                    if child + 1 < size and _outranks(
                        y[values + child], y[indices + child], y[values + child + 1], y[indices + child + 1]
                    ):
                        child += 1
                    if _outranks(y[values + child], y[indices + child], value, index):
                        break
                    y[indices + slot], y[values + slot] = y[indices + child], y[values + child]
                    slot = child
                y[indices + slot], y[values + slot] = index, value
                threshold = y[values]

    return run
