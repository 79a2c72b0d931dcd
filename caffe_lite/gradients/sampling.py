"""The rules for nodes that read a map between its pixels, in regions, or beside another map."""

import itertools

import numpy as np

from caffe_lite.gradients.rules import Site, gradient, spread
from caffe_lite.ops import nodes


@gradient.register
def _interpolate(work: nodes.Interpolate, at: Site) -> np.ndarray:
    dy = at.dy
    for axis in 2, 3:
        beyond, first = np.modf(np.linspace(0, at.shape[axis] - 1, dy.shape[axis]))
        dy = spread(dy, axis, at.shape[axis], first[:, None] + (0, 1), np.stack([1 - beyond, beyond], 1))
    return dy


def _neighbours(places: np.ndarray, size: int, repeats_border: bool) -> list[tuple[np.ndarray, ...]]:
    """For each of the two pixels along an axis that a place reads: that pixel, its weight, and the weight's slope."""
    low, high = (0, size - 1) if repeats_border else (-1, size)
    moves = (places > low) & (places < high)
    places = np.nan_to_num(places.clip(low, high), nan=-2)
    near = np.floor(places)
    found: list[tuple[np.ndarray, ...]] = []
    for pixel, slope in (near, -1), (near + 1, 1):
        is_inside = (pixel >= 0) & (pixel < size)
        weight = 1 - abs(places - pixel)
        found.append((pixel.clip(0, size - 1).astype(int), weight * is_inside, slope * (is_inside & moves)))
    return found


@gradient.register
def _sample(work: nodes.Sample, at: Site) -> np.ndarray | None:
    if at.which > 2:
        return None
    x = at.x().transpose(0, 2, 3, 1)
    given = at.x(3) if len(at.node.inputs) > 3 else np.arange(len(at.dy))
    is_image = ((given >= 0) & (given < len(x)))[:, None, None]
    images = np.where(is_image, given[:, None, None], 0).astype(int)
    dy = at.dy.transpose(0, 2, 3, 1) * is_image[..., None]
    rows, columns = (_neighbours(at.x(axis), x.shape[axis], work.repeats_border) for axis in (1, 2))
    dx = np.zeros(at.shape if at.which else x.shape, np.float32)
    for (row, row_weight, row_slope), (column, column_weight, column_slope) in itertools.product(rows, columns):
        if at.which:
            slope = row_slope * column_weight if at.which == 1 else row_weight * column_slope
            dx += slope * (dy * x[images, row, column]).sum(3)
        else:
            np.add.at(dx, (images, row, column), dy * (row_weight * column_weight)[..., None])
    return dx if at.which else dx.transpose(0, 3, 1, 2)


@gradient.register
def _correlate(work: nodes.Correlate, at: Site) -> np.ndarray:
    margin, (height, width) = work.reach * work.step, at.shape[2:]
    a, b = at.x(0), np.pad(at.x(1), [(0, 0), (0, 0), (margin, margin), (margin, margin)])
    da, db = np.zeros_like(a), np.zeros_like(b)
    for channel, (row, column) in enumerate(itertools.product(range(0, 2 * margin + 1, work.step), repeat=2)):
        moved, dy = np.s_[:, :, row : row + height, column : column + width], at.dy[:, channel, None]
        if at.which:
            db[moved] += dy * (np.sign(b[moved] - a) if work.subtracts else a)
        else:
            da += dy * (np.sign(a - b[moved]) if work.subtracts else b[moved])
    return db[:, :, margin : margin + height, margin : margin + width] if at.which else da


def _bins(work: nodes.PoolRegions, near: np.ndarray, far: np.ndarray, count: int, size: int) -> list[slice]:
    """Along one axis of one region, in float32 as in cpu/kernels/roi_pooling.py."""

    def rounded(position: np.ndarray) -> np.ndarray:
        return np.copysign(np.floor(abs(position.astype(float)) + 0.5), position).astype(np.float32)

    scale, steps = np.float32(work.scale), np.arange(count + 1, dtype=np.float32)
    if work.is_sensitive:
        start = rounded(near) * scale
        length = np.maximum((rounded(far) + 1) * scale - start, np.float32(0.1))
        edges = steps * (length / np.float32(count)) + start
        firsts, stops = np.floor(edges[:-1]), np.ceil(edges[1:])
    else:
        start = rounded(near * scale)
        edges = steps * (np.maximum(rounded(far * scale) - start + 1, 1) / np.float32(count))
        firsts, stops = np.floor(edges[:-1]) + start, np.ceil(edges[1:]) + start
    return list(map(slice, *(np.nan_to_num(ends).clip(0, size).astype(int) for ends in (firsts, stops))))


@gradient.register
def _pool_regions(work: nodes.PoolRegions, at: Site) -> np.ndarray | None:
    if at.which:
        return None
    (_, channels, down, across), (images, _, height, width) = at.dy.shape, at.shape
    x, dx = at.x(), np.zeros(at.shape, np.float32)
    for region, dy in zip(at.x(1), at.dy):
        if not 0 <= region[0] < images:
            continue
        image = int(region[0])
        rows = _bins(work, region[2:3], region[4:5], down, height)
        columns = _bins(work, region[1:2], region[3:4], across, width)
        for i, j in np.ndindex(down, across):
            share = dx[image, :, rows[i], columns[j]]
            if share.size and work.is_sensitive:
                share[i * across + j :: down * across] += dy[:, i, j, None, None] / share[0].size
            elif share.size:
                winners = x[image, :, rows[i], columns[j]].reshape(channels, -1).argmax(1)
                share[np.arange(channels), winners // share.shape[2], winners % share.shape[2]] += dy[:, i, j]
    return dx
