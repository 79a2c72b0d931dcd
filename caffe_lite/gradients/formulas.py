"""The rules for elementwise operations."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from caffe_lite.gradients.rules import Site, gradient, summed_to
from caffe_lite.ops import Value
from caffe_lite.ops.value import Map


class _Operands:
    """Of one operation. Each is fetched only if a rule names it."""

    def __init__(self, at: Site, arguments: tuple[Value | float, ...]) -> None:
        self._at = at
        self._arguments = arguments

    def __getitem__(self, index: int) -> Any:
        argument = self._arguments[index]
        return self._at.forward.array_of(argument) if isinstance(argument, Value) else np.float32(argument)

    @property
    def y(self) -> np.ndarray:
        return self._at.y()

    @property
    def x_or_y(self) -> np.ndarray:
        """For a rule that can tell from either."""
        return self.y if self._at.forward.is_in_place else self[0]

    def is_known(self, index: int) -> bool:
        """Whether it is a number or a constant."""
        argument = self._arguments[index]
        return not isinstance(argument, Value) or argument.constant is not None


def _slope_of_leaky(of: _Operands) -> np.ndarray:
    keeps_signs = of.is_known(1) and np.min(of[1]) >= 0
    return np.where((of.x_or_y if keeps_signs else of[0]) > 0, np.float32(1), of[1])


# For each operation, its derivative by each operand. As in Caffe, a value that lies on a fixed bound has none, and of
# two equal values the first has it all.
_SLOPES: dict[str, tuple[Callable[[_Operands], Any] | None, ...]] = {
    "add": (lambda of: 1, lambda of: 1),
    "subtract": (lambda of: 1, lambda of: -1),
    "multiply": (lambda of: of[1], lambda of: of[0]),
    "divide": (lambda of: 1 / of[1], lambda of: -of.y / of[1]),
    "pow": (lambda of: of[1] * of[0] ** (of[1] - 1), lambda of: of.y * np.log(of[0])),
    "negate": (lambda of: -1,),
    "abs": (lambda of: np.sign(of[0]),),
    "exp": (lambda of: of.y,),
    "log": (lambda of: 1 / of[0],),
    "sqrt": (lambda of: 0.5 / of.y,),
    "tanh": (lambda of: 1 - of.y**2,),
    "sigmoid": (lambda of: of.y * (1 - of.y),),
    "at_least": (lambda of: of.x_or_y > of[1] if of.is_known(1) else of[0] >= of[1], lambda of: of[0] < of[1]),
    "at_most": (lambda of: of.x_or_y < of[1] if of.is_known(1) else of[0] <= of[1], lambda of: of[0] > of[1]),
    "leaky": (_slope_of_leaky, lambda of: np.minimum(of[0], 0)),
    "if_less": (None, None, lambda of: of[0] < of[1], lambda of: ~(of[0] < of[1])),
    "if_less_equal": (None, None, lambda of: of[0] <= of[1], lambda of: ~(of[0] <= of[1])),
}


@gradient.register
def _map(work: Map, at: Site) -> np.ndarray | None:
    ((_, operation, arguments),) = work.assignments
    of, subject = _Operands(at, arguments), at.node.inputs[at.which]
    slopes = [slope(of) for slope, argument in zip(_SLOPES[str(operation)], arguments) if slope and argument is subject]
    if not slopes:
        return None
    return summed_to(at.shape, functools.reduce(np.add, [_times(at.dy, slope) for slope in slopes]))


def _times(dy: np.ndarray, slope: Any) -> np.ndarray:
    """A zero beats an infinity or a NaN, such as the branch of a `where` that was not taken may have."""
    if isinstance(slope, int):
        return dy if slope == 1 else -dy
    product = np.asarray(dy * slope)
    is_harmless = np.size(slope) < dy.size and np.all(np.isfinite(slope) & (slope != 0))  # as a channel's factor is
    if not is_harmless and np.isnan(product.min()):
        return np.where((dy == 0) | (slope == 0), np.float32(0), product)
    return product
