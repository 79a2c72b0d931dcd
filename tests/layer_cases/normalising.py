"""Layers that take away statistics."""

import numpy as np
from support import noise

from layer_cases.base import IMAGE, Case, X

STATISTICS = [*noise(3, 1, 20, 1, 1, seed=10), abs(noise(1, 20, 1, 1, seed=11))]


def _batch_statistics(x, scale, shift):
    mean, variance = x.mean((0, 2, 3), keepdims=True), x.var((0, 2, 3), keepdims=True)
    return (x - mean) / np.sqrt(variance + 1e-9) * scale + shift, mean, variance


CASES = {
    "BN with its statistics": Case([X], {}, _batch_statistics, STATISTICS[:2]),
    "BN of CTPN": Case(
        [X],
        {"bn_param": {"moving_average": True, "var_eps": 0.5}},
        lambda x, scale, shift, mean, variance: (x - mean) / np.sqrt(variance + 0.5) * scale + shift,
        STATISTICS,
    ),
    "DataAugmentation": Case(
        [IMAGE],
        {"augmentation_param": {"recompute_mean": 10, "mean_per_pixel": False, "crop_height": 4, "crop_width": 4}},
        lambda x, count, of_pixels, of_channels: x[..., 1:5, 2:6] - of_channels,
        [np.full((1, 1, 1, 1), 10), noise(1, 3, 4, 4, seed=12), noise(1, 3, 1, 1, seed=13)],
    ),
    "DataAugmentation that still averages": Case(
        [IMAGE],
        {"augmentation_param": {"recompute_mean": 10}},
        lambda x, count, of_pixels, _: x - (3 * of_pixels + x.mean(0)) / 4,
        [np.full((1, 1, 1, 1), 3), noise(1, 3, 6, 8, seed=14), noise(1, 3, 1, 1, seed=15)],
    ),
}
