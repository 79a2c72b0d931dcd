"""Weights as float16."""

from collections.abc import Sequence

import numpy as np

from caffe_lite.errors import CaffeError
from caffe_lite.layers.batch_norm import BatchNormLayer
from caffe_lite.layers.bn import BNLayer
from caffe_lite.tools.deployment.parts import Part


def halved(parts: Sequence[Part]) -> list[Part]:
    """Statistics stay in float32: they are few, their sums are often too large and their variances too small."""
    return [
        part
        if isinstance(part.built, BatchNormLayer | BNLayer)
        else part._replace(weights=[_as_float16(array, part.param.name) for array in part.weights])
        for part in parts
    ]


def _as_float16(array: np.ndarray, layer: str) -> np.ndarray:
    with np.errstate(over="ignore"):
        half = array.astype(np.float16)
    lost = array[np.isinf(half) & np.isfinite(array)]
    if lost.size:
        raise CaffeError(
            f'layer "{layer}" has a weight of {lost[np.abs(lost).argmax()]:g}, and float16 ends at '
            f"{np.finfo(np.float16).max:.0f}: do without --half"
        )
    return half
