"""Layers that only move values."""

import numpy as np
from support import noise

from layer_cases.base import OTHER, Case, X


def _pixel_shuffle(x):
    out = np.zeros((2, 5, 12, 16))
    for row, column in np.ndindex(2, 2):
        out[..., row::2, column::2] = x[:, 2 * row + column :: 4]
    return out


CASES = {
    "PixelShuffle": Case([X], {"pixelshuffle_param": {"upscale_factor": 2}}, _pixel_shuffle),
    "Reshape that shuffles": Case([X], {"reshape_param": {"pixelshuffler": 2}}, _pixel_shuffle),
    "Squeeze": Case([noise(1, 3, 1, 2, seed=10)], {"squeeze_param": {"axis": [2]}}, lambda x: x[:, :, 0]),
    "AutoCrop": Case([X, OTHER], {"crop_param": {"offset": [0]}}, lambda x, _: x),
}
