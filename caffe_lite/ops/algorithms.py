"""What a side's table of algorithms for convolutions and matrix products is made of."""

import math
from collections.abc import Callable, Hashable, Mapping
from typing import Any, NamedTuple

from caffe_lite.core.weights import Weights
from caffe_lite.ops.epilogue import Epilogue
from caffe_lite.ops.tensor import Tensor
from caffe_lite.ops.window import Pair, Window
from caffe_lite.support.shapes import Shape

BEST = -math.inf  # the cost of an algorithm that none later in its table can beat
FEW_ROWS = 3  # up to this many samples, a product is bound by reading its weights, and packing them gains nothing
_LARGE = 480, 480  # outputs, which most tiles divide


class Problem(NamedTuple):
    """A convolution's sizes."""

    batch: int
    groups: int
    inputs: int  # of each group
    outputs: int  # of each group
    size: Pair
    out_size: Pair
    window: Window
    has_prologue: bool = False
    keeps_ties: bool = False  # equal windows must give equal results, to the last bit

    @classmethod
    def of(
        cls, x: Shape, weights: Shape, window: Window, out: Shape, has_prologue: bool, keeps_ties: bool
    ) -> "Problem":
        groups = x[1] // weights[1]
        size, out_size = (x[2], x[3]), (out[2], out[3])
        return cls(x[0], groups, weights[1], out[1] // groups, size, out_size, window, has_prologue, keeps_ties)

    @property
    def enlarged(self) -> "Problem":
        """The same layer on one large image, whatever its size is now."""
        return self._replace(batch=1, size=self.window.reach(*_LARGE), out_size=_LARGE)

    @property
    def pixels(self) -> int:
        return self.batch * self.out_size[0] * self.out_size[1]

    @property
    def taps(self) -> int:
        return self.window.kernel[0] * self.window.kernel[1]

    @property
    def is_depthwise(self) -> bool:
        return self.groups > 1 and self.inputs == self.outputs == 1

    @property
    def may_be_few_rows(self) -> bool:
        """At some size."""
        window = self.window
        return window.kernel == window.extent and window.pad == (0, 0) and self.groups == 1 and not self.has_prologue

    @property
    def is_few_rows(self) -> bool:
        """Whether it is the product of a few whole samples with a matrix."""
        covers_map = self.out_size == (1, 1) and self.size == self.window.kernel
        return covers_map and self.batch <= FEW_ROWS and self.may_be_few_rows


class Convolution(NamedTuple):
    """x and the epilogue's residual may have any strides; out is channels-last. Outside x lie zeros."""

    x: Tensor
    weights: Weights
    window: Window
    epilogue: Epilogue
    out: Tensor
    prologue: Epilogue | None = None  # applied to x first; only for one tap, no padding and one group
    keeps_ties: bool = False

    @property
    def problem(self) -> Problem:
        has_prologue = self.prologue is not None
        return Problem.of(self.x.shape, self.weights.shape, self.window, self.out.shape, has_prologue, self.keeps_ties)

    @property
    def flops(self) -> int:
        """Those of the direct method."""
        return 2 * self.out.count * math.prod(self.weights.shape[1:])


class Algorithm(NamedTuple):
    """Each function takes its side's backend first."""

    name: str
    applies: Callable[[Any, Problem], bool]
    costs: Callable[[Any, Problem], Mapping[Any, float]]  # of its variants, such as tiles, in the side's own unit
    lower: Callable[[Any, Convolution, Any], None]  # with one of those variants
    breaks_ties: bool = False  # it rounds a pixel according to its place


class Choice(NamedTuple):
    cost: float
    algorithm: Algorithm
    variant: Hashable


def always(backend: object, problem: Problem) -> bool:
    return True


def best_if_it_applies(backend: object, problem: Problem) -> dict[None, float]:
    return {None: BEST}
