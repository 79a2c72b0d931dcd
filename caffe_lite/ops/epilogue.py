"""The elementwise layers after a kernel, folded into what it does before its only store."""

import math
from array import array
from typing import NamedTuple

import numpy as np

from caffe_lite.ops.tensor import Tensor

PerChannel = np.ndarray | float  # a vector with one value a channel, or one value for all


class Epilogue(NamedTuple):
    """y = clamp(leaky(x * scale + shift + residual, slope), low, high); None leaves a step out."""

    scale: PerChannel | None = None
    shift: PerChannel | None = None
    residual: Tensor | None = None
    slope: PerChannel | None = None
    low: float = -math.inf
    high: float = math.inf

    @property
    def has_activation(self) -> bool:
        return self.slope is not None or self.low != -math.inf or self.high != math.inf

    def step_names(self) -> list[str]:
        names = [name for name in ("scale", "shift", "slope") if getattr(self, name) is not None]
        return names if (self.low, self.high) == (-math.inf, math.inf) else [*names, "clamp"]

    def then_multiply(self, factor: PerChannel) -> "Epilogue":
        """For one that only scales and shifts."""
        scale = factor if self.scale is None else self.scale * factor
        return Epilogue(scale, None if self.shift is None else self.shift * factor)

    def then_add(self, term: PerChannel) -> "Epilogue":
        """For one that only scales and shifts."""
        return Epilogue(self.scale, term if self.shift is None else self.shift + term)

    def select(self, channels: np.ndarray | slice) -> "Epilogue":
        """The epilogue for some of the channels, or for all in another order. The residual is left out."""
        scale, shift, slope = (v[channels] if isinstance(v, np.ndarray) else v for v in self.per_channel)
        return Epilogue(scale, shift, None, slope, self.low, self.high)

    @property
    def per_channel(self) -> tuple[PerChannel | None, ...]:
        return self.scale, self.shift, self.slope

    def rows(self, channels: int) -> bytes:
        """Scale, shift and slope as three rows of float32, with neutral values for the steps left out."""
        rows = _row(self.scale, 1, channels) + _row(self.shift, 0, channels) + _row(self.slope, 1, channels)
        assert len(rows) == 3 * 4 * channels  # kernels check no bounds
        return rows


def _row(values: PerChannel | None, neutral: float, channels: int) -> bytes:
    if isinstance(values, np.ndarray):
        return values.astype(np.float32, copy=False).tobytes()
    return array("f", [neutral if values is None else values]).tobytes() * channels
