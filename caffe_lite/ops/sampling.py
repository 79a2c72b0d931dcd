"""Operations that read a map at places that a pass computes, or at several places for each result."""

from typing import NamedTuple

import numpy as np

from caffe_lite.errors import CaffeError
from caffe_lite.ops import nodes
from caffe_lite.ops.functions import require_map, take, total
from caffe_lite.ops.value import Value, constant, record

_SUMMED_IN_A_FORMULA = 4  # taps; more are summed by a reduction


def sample(x: Value, rows: Value, columns: Value, images: Value | None = None, repeats_border: bool = False) -> Value:
    """Bilinear sampling at points (maps, height, width), which gives (maps, channels, height, width).

    `images` names the image of x for each map; without it they go in step. Outside x lie zeros, or the values of its
    border. A point that is NaN gives zeros.
    """
    require_map(x)
    if len(rows.shape) != 3 or rows.shape != columns.shape:
        raise CaffeError(f"expected rows and columns of one shape with 3 axes, found {rows.shape} and {columns.shape}")
    maps, *size = rows.shape
    inputs = (x, rows, columns) if images is None else (x, rows, columns, images.reshape((maps,)))
    return record(nodes.Sample(repeats_border), inputs, Value((maps, x.shape[1], *size)))


def correlate(a: Value, b: Value, reach: int, step: int = 1, subtracts: bool = False) -> Value:
    """Compare each pixel of `a` with those of `b` up to `reach` steps away, where outside `b` lie zeros.

    Each displacement, row by row, gives a channel: the sum of the products, or of the absolute differences.
    """
    require_map(a)
    if a.shape != b.shape or reach < 0 or step < 1:
        raise CaffeError(f"expected maps of one shape, a reach and a step; found {a.shape}, {b.shape}, {reach}, {step}")
    side = 2 * reach + 1
    shape = a.shape[0], side * side, *a.shape[2:]
    return record(nodes.Correlate(reach, step, subtracts), (a, b), Value(shape))


def sparse_product(x: Value, starts: Value, sources: Value, weights: Value) -> Value:
    """A sparse matrix times x (rows, length). Its row r has the entries from starts[r] up to starts[r + 1].

    An entry is a weight, and the row of x that it multiplies. One that names no row counts for nothing.
    """
    if len(x.shape) != 2 or not starts.count or sources.count != weights.count:
        found = [value.shape for value in (x, starts, sources, weights)]
        raise CaffeError(f"expected a matrix, at least one start, and a weight for each source; found {found}")
    return record(nodes.SparseProduct(), (x, starts, sources, weights), Value((starts.count - 1, x.shape[1])))


class Taps(NamedTuple):
    """How an axis is resampled. Both arrays are (outputs, taps)."""

    sources: np.ndarray
    weights: np.ndarray


def resample(x: Value, axis: int, taps: Taps) -> Value:
    """Each output along the axis is a weighted sum of some inputs. An input without weight is not read."""
    axis = x.axis(axis)
    size = len(taps.sources)
    used = taps.weights.any(axis=0) if taps.weights.any() else slice(1)
    sources = np.where(taps.weights == 0, -1, taps.sources)[:, used]
    weights = taps.weights[:, used]
    later = (1,) * (len(x.shape) - axis - 1)
    if sources.shape[1] > _SUMMED_IN_A_FORMULA:
        spread = take(x, axis, constant(sources)).reshape((*x.shape[:axis], *sources.shape, *x.shape[axis + 1 :]))
        sums = total(spread * weights.reshape(*sources.shape, *later), [axis + 1])
        return sums.reshape((*x.shape[:axis], size, *x.shape[axis + 1 :]))
    terms = []
    for source, weight in zip(sources.T, weights.T):
        term = x if np.array_equal(source, np.arange(x.shape[axis])) else take(x, axis, constant(source))
        terms.append(term if (weight == 1).all() else term * weight.reshape(size, *later))
    return sum(terms[1:], terms[0])


def nearest_taps(sources: np.ndarray, size: int) -> Taps:
    """Each output is the input that is named for it, or the nearest of `size` inputs."""
    return Taps(np.clip(sources, 0, size - 1)[:, None], np.ones((len(sources), 1)))


def linear_taps(positions: np.ndarray, size: int) -> Taps:
    """Each output lies at a position among `size` inputs, whose border is repeated."""
    positions = np.clip(positions, 0, size - 1)
    near = np.floor(positions)
    return Taps(
        np.stack([near, np.minimum(near + 1, size - 1)], 1), np.stack([1 - (positions - near), positions - near], 1)
    )
