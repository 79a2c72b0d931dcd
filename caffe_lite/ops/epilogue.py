"""The elementwise layers after a kernel, folded into what it does before its only store."""

import math
from array import array
from typing import Any, NamedTuple

import numpy as np

from caffe_lite.core.encoding import Encoding
from caffe_lite.ops.formula import Steps

PerChannel = np.ndarray | float  # a vector with one value a channel, or one value for all


class Tail(NamedTuple):
    """Any formula of a value, which is its tensor 0. Its tensor 1 is the residual, and its numbers are `constants`."""

    steps: Steps
    constants: tuple[PerChannel, ...]

    @property
    def takes_residual(self) -> bool:
        return ("tensor", (1,)) in self.steps


class Epilogue(NamedTuple):
    """y = tail(clamp(leaky(x * scale + shift + residual, slope), low, high)); None leaves a step out.

    The residual is its node's second input, if that has one. A tail may take it for itself.
    """

    scale: PerChannel | None = None
    shift: PerChannel | None = None
    slope: PerChannel | None = None
    low: float = -math.inf
    high: float = math.inf
    tail: Tail | None = None
    measured: Encoding | None = None  # for a prologue, whose result is no value: its encoding, should it be bytes

    @property
    def has_activation(self) -> bool:
        return self.slope is not None or self.low != -math.inf or self.high != math.inf

    def step_names(self) -> list[str]:
        names = [name for name in ("scale", "shift", "slope") if getattr(self, name) is not None]
        names += ["clamp"] * ((self.low, self.high) != (-math.inf, math.inf))
        return names + ["formula"] * (self.tail is not None)

    def then_multiply(self, factor: PerChannel) -> "Epilogue":
        """For one that only scales and shifts."""
        scale = factor if self.scale is None else self.scale * factor
        return Epilogue(scale, None if self.shift is None else self.shift * factor)

    def then_add(self, term: PerChannel) -> "Epilogue":
        """For one that only scales and shifts."""
        return Epilogue(self.scale, term if self.shift is None else self.shift + term)

    def select(self, channels: np.ndarray | slice) -> "Epilogue":
        """The epilogue for some of the channels, or for all in another order."""

        def chosen(values: Any) -> Any:
            return values[channels] if isinstance(values, np.ndarray) else values

        tail = self.tail and Tail(self.tail.steps, tuple(map(chosen, self.tail.constants)))
        measured = self.measured and self.measured.select(channels)
        return Epilogue(chosen(self.scale), chosen(self.shift), chosen(self.slope), self.low, self.high, tail, measured)

    def rows(self, channels: int) -> bytes:
        """Scale, shift and slope as rows of float32, neutral for the steps left out; then the tail's constants."""
        constants = self.tail.constants if self.tail else ()
        rows = _row(self.scale, 1, channels) + _row(self.shift, 0, channels) + _row(self.slope, 1, channels)
        rows += b"".join([_row(values, 0, channels) for values in constants])
        assert len(rows) == (3 + len(constants)) * 4 * channels  # kernels check no bounds
        return rows


def _row(values: PerChannel | None, neutral: float, channels: int) -> bytes:
    if isinstance(values, np.ndarray):
        return values.astype(np.float32, copy=False).tobytes()
    return array("f", [neutral if values is None else values]).tobytes() * channels
