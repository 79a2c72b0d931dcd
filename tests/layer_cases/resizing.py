"""Layers that give a map another size."""

import numpy as np

from layer_cases.base import IMAGE, SMALL, Case, X, bilinear, by_pixel


def triangle(distance):
    return np.maximum(1 - abs(distance), 0)


def cubic(distance):
    d = abs(distance)
    return np.select([d <= 1, d < 2], [1.5 * d**3 - 2.5 * d**2 + 1, -0.5 * d**3 + 2.5 * d**2 - 4 * d + 2])


def _weighted_mean(planes, row, column, widths, weight_at):
    rows, columns = np.indices(planes.shape[1:])
    weights = weight_at((row - rows) / widths[0]) * weight_at((column - columns) / widths[1])
    return (planes * weights).sum((1, 2)) / weights.sum()


def resample(x, size, weight_at=triangle, antialias=True):
    down, across = steps = np.divide(x.shape[2:], size)
    widths = steps if antialias and max(steps) > 1 else (1, 1)

    def at(n, i, j):
        return _weighted_mean(x[n], i * down + across / 2 - 0.5, j * across + down / 2 - 0.5, widths, weight_at)

    return by_pixel(len(x), size, at)


def downsample(x, size):
    steps = np.subtract(x.shape[2:], 1) / np.subtract(size, 1)
    return by_pixel(len(x), size, lambda n, i, j: _weighted_mean(x[n], i * steps[0], j * steps[1], steps, triangle))


def corners_aligned(x, size):
    steps = np.subtract(x.shape[2:], 1) / np.subtract(size, 1)
    return by_pixel(len(x), size, lambda n, i, j: bilinear(x[n], i * steps[0], j * steps[1], True))


def _resample(height, width, formula, **param):
    return Case([IMAGE], {"resample_param": {"height": height, "width": width, **param}}, formula)


def _nearest(rows, columns, **param):
    fields = {"output_height": len(rows), "output_width": len(columns), "data_format": "NCHW", **param}
    return Case([SMALL], {"resize_nearest_neighbor_param": fields}, lambda x: x[:, :, rows][..., columns])


CASES = {
    "ResizeNearestNeighbor": _nearest([0, 0, 1, 1, 2], [0, 1, 2]),
    "ResizeNearestNeighbor corners": _nearest([0, 1, 1, 2, 2], [0, 2, 3], align_corners=True),
    "ResizeNearestNeighbor centres": _nearest([0, 0, 1, 2, 2], [0, 2, 3], half_pixel_centers=True),
    "Resample": _resample(15, 17, lambda x: resample(x, (15, 17))),
    "Resample down": _resample(2, 3, lambda x: resample(x, (2, 3))),
    "Resample down sharply": _resample(2, 3, lambda x: resample(x, (2, 3), antialias=False), antialias=False),
    "Resample cubic": _resample(9, 12, lambda x: resample(x, (9, 12), cubic), type="CUBIC"),
    "Resample nearest": _resample(12, 16, lambda x: x.repeat(2, 2).repeat(2, 3), type="NEAREST"),
    "Resample like another": Case([IMAGE, SMALL], {}, lambda x, _: resample(x, (3, 4))),
    "Downsample": Case([X, SMALL], {}, lambda x, _: downsample(x, (3, 4))),
    "Accum": Case([SMALL, IMAGE], {}, lambda a, b: np.concatenate([corners_aligned(a, (6, 8)), b], 1)),
    "Accum to a multiple": Case(
        [IMAGE], {"accum_param": {"size_divisible_by": 5}}, lambda x: corners_aligned(x, (10, 10))
    ),
}
