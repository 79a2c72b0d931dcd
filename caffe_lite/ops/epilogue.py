"""The elementwise layers after a kernel, folded into what it does before its only store."""

import math
from typing import NamedTuple

import numpy as np

from caffe_lite.ops.tensor import Tensor

PerChannel = np.ndarray | float  # a vector with one value a channel, or one value for all


class Epilogue(NamedTuple):
    """y = clamp(leaky(x * scale + shift + residual, slope), low, high); None leaves a step out.

    Each `then_` method gives the epilogue with one more step, or None if that would come out of order.
    """

    scale: PerChannel | None = None
    shift: PerChannel | None = None
    residual: Tensor | None = None
    slope: PerChannel | None = None
    low: float = -math.inf
    high: float = math.inf

    @property
    def has_activation(self) -> bool:
        return self.slope is not None or self.low != -math.inf or self.high != math.inf

    def then_affine(self, scale: PerChannel | None, shift: PerChannel | None) -> "Epilogue | None":
        if self.residual is not None or self.has_activation:
            return None
        if scale is None:
            scale, carried = self.scale, self.shift
        else:
            carried = None if self.shift is None else self.shift * scale
            scale = scale if self.scale is None else self.scale * scale
        return Epilogue(scale, carried if shift is None else shift if carried is None else carried + shift)

    def then_add(self, residual: Tensor) -> "Epilogue | None":
        return None if self.residual is not None or self.has_activation else self._replace(residual=residual)

    def then_activate(
        self, slope: PerChannel | None = None, low: float = -math.inf, high: float = math.inf
    ) -> "Epilogue | None":
        return None if self.has_activation else self._replace(slope=slope, low=low, high=high)

    def select(self, channels: np.ndarray | slice) -> "Epilogue":
        """The epilogue for some of the channels, or for all in another order. The residual is left out."""
        scale, shift, slope = (v[channels] if isinstance(v, np.ndarray) else v for v in self.per_channel)
        return Epilogue(scale, shift, None, slope, self.low, self.high)

    @property
    def per_channel(self) -> tuple[PerChannel | None, ...]:
        return self.scale, self.shift, self.slope

    def write_rows(self, rows: np.ndarray) -> None:
        """Put scale, shift and slope into three rows, with neutral values for the steps left out."""
        for row, values, neutral in zip(rows, self.per_channel, (1, 0, 1)):
            row[...] = neutral if values is None else values
