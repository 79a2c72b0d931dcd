"""The elementwise layers after a kernel, folded into what it does before its only store."""

import math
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

    def write_rows(self, rows: np.ndarray) -> None:
        """Put scale, shift and slope into three rows, with neutral values for the steps left out."""
        rows[0] = 1 if self.scale is None else self.scale
        rows[1] = 0 if self.shift is None else self.shift
        rows[2] = 1 if self.slope is None else self.slope
