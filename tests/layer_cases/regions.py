"""Layers that read or move regions."""

import math

import numpy as np
from support import noise

from layer_cases.base import Case, X, bilinear, by_pixel


def align_corners(x, regions, bins, scale, pad_ratio):
    def at(index, i, j):
        image, near, far = int(regions[index, 0]), regions[index, 2:0:-1], regions[index, 4:2:-1]
        margin = (far - near + 1) * pad_ratio
        place = (near - margin + (far - near + 2 * margin) / bins * (i, j)) * scale - 0.5
        is_outside = (place < -0.5).any() or (place > np.subtract(x.shape[2:], 0.5)).any() or (far <= near).any()
        return np.zeros(x.shape[1]) if is_outside else bilinear(x[image], *place, True)

    return by_pixel(len(regions), np.add(bins, 1), at)


def align_bins(x, regions, bins, scale, ratio):
    def at(index, i, j):
        image, near, far = int(regions[index, 0]), regions[index, 2:0:-1] * scale, regions[index, 4:2:-1] * scale
        total = np.zeros(x.shape[1])
        for point in np.ndindex(ratio, ratio):
            place = near + np.maximum(far - near, 1) / bins * ((i, j) + np.add(point, 0.5) / ratio)
            if (place >= -1).all() and (place <= x.shape[2:]).all():
                total += bilinear(x[image], *place, True)
        return total / ratio**2

    return by_pixel(len(regions), bins, at)


def moved_boxes(offsets, regions, mean, deviation):
    rows = []
    for (dx, dy, dw, dh), (image, x1, y1, x2, y2) in zip(offsets[:, 4:] * deviation + mean, regions):
        width, height = x2 - x1 + 1, y2 - y1 + 1
        new_width, new_height = width * math.exp(dw), height * math.exp(dh)
        left = (x1 + x2) / 2 + dx * width - (new_width - 1) / 2
        upper = (y1 + y2) / 2 + dy * height - (new_height - 1) / 2
        rows.append([image, left, upper, left + new_width - 1, upper + new_height - 1])
    return np.reshape(rows, (-1, 5, 1, 1))


REGIONS = np.float32([[0, 1, 2, 9, 7], [1, -3, 0.5, 20, 13], [1, 4.2, 3.1, 4.7, 3.4], [0, 6, 6, 2, 2]])


CASES = {
    "ROIAlign of Cascade R-CNN": Case(
        [X, REGIONS],
        {"roi_pooling_param": {"pooled_h": 2, "pooled_w": 3, "spatial_scale": 0.5, "pad_ratio": 0.125}},
        lambda *given: align_corners(*given, (2, 3), 0.5, 0.125),
        stepped=[1],
    ),
    "ROIAlign of Detectron": Case(
        [X, REGIONS],
        {"roi_align_param": {"pooled_h": 2, "pooled_w": 3, "spatial_scale": 0.5, "sampling_ratio": 2}},
        lambda *given: align_bins(*given, (2, 3), 0.5, 2),
        stepped=[1],
    ),
    "ROIPooling with context": Case(
        [X, np.float32([[1, 2, 2, 5, 3]])],
        {"roi_pooling_param": {"pooled_h": 1, "pooled_w": 1, "pad_ratio": 0.5}},
        lambda x, _: x[1:, :, 1:5, 0:8].max((2, 3), keepdims=True),
    ),
    "DecodeBBox": Case(
        [noise(4, 8, seed=10), REGIONS],
        {"bbox_reg_param": {"bbox_mean": [0, 0.5, 0, 0], "bbox_std": [0.125, 0.125, 0.25, 0.25]}},
        lambda *given: moved_boxes(*given, [0, 0.5, 0, 0], [0.125, 0.125, 0.25, 0.25]),
    ),
}
