"""What a side's table of algorithms for convolutions and matrix products is made of."""

import math
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, NamedTuple

from caffe_lite.backend.tensor import Tensor
from caffe_lite.core.dtypes import FLOAT32, FLOATS, DType, Types
from caffe_lite.core.encoding import Encoding
from caffe_lite.core.weights import Weights
from caffe_lite.ops.epilogue import Epilogue
from caffe_lite.ops.nodes import Product
from caffe_lite.ops.value import Node
from caffe_lite.ops.window import Pair, Window

BEST = -math.inf  # the cost of an algorithm that none later in its table can beat
FEW_ROWS = 3  # up to this many samples, a product is bound by reading its weights, and packing them gains nothing
_LARGE = 480, 480  # outputs, which most tiles divide


class Maps(NamedTuple):
    """The dtypes of the maps that an epilogue touches."""

    result: DType = FLOAT32
    residual: DType = FLOAT32

    @classmethod
    def of(cls, node: Node) -> "Maps":
        """Without a residual it takes the result's, which spares compiling one more kernel."""
        return cls(node.out.dtype, node.inputs[1].dtype if len(node.inputs) > 1 else node.out.dtype)


FLOAT_MAPS = Maps()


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
    types: Types = FLOATS
    maps: Maps = FLOAT_MAPS

    @classmethod
    def of(cls, node: Node) -> "Problem":
        """For a Convolve, or for a Product as a convolution of maps that have one pixel."""
        work, x, out = node.work, node.inputs[0].shape, node.out.shape
        if isinstance(work, Product):
            return cls(x[0], 1, x[1], out[1], (1, 1), (1, 1), Window((1, 1)), types=work.types, maps=Maps.of(node))
        inputs = work.weights.shape[1]
        groups = x[1] // inputs
        size, out_size = (x[2], x[3]), (out[2], out[3])
        settings = work.window, work.prologue is not None, work.keeps_ties, work.types, Maps.of(node)
        return cls(x[0], groups, inputs, out[1] // groups, size, out_size, *settings)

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
    def flops(self) -> int:
        """Those of the direct method."""
        return 2 * self.pixels * self.groups * self.outputs * self.inputs * self.taps

    @property
    def is_pointwise(self) -> bool:
        """Whether each output reads all the channels of one pixel, and no padding."""
        return self.groups == self.taps == 1 and self.window.stays_inside(*self.size, *self.out_size)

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


class Destination(NamedTuple):
    """How sums are finished, and the channels-last map that they are stored in. The residual may have any strides."""

    out: Tensor
    epilogue: Epilogue = Epilogue()
    residual: Tensor | None = None
    encoding: Encoding | None = None  # if out has bytes
    residual_encoding: Encoding | None = None

    @property
    def adds_residual(self) -> bool:
        tail = self.epilogue.tail
        return self.residual is not None and not (tail and tail.takes_residual)


class Convolution(NamedTuple):
    """x may have any strides. Outside it lie zeros."""

    problem: Problem
    x: Tensor
    weights: Weights
    destination: Destination
    prologue: Epilogue | None = None  # applied to x first, if the problem is pointwise
    encoding: Encoding | None = None  # of the inputs, if it multiplies bytes


class Algorithm(NamedTuple):
    """Each function takes its side's backend first."""

    name: str
    applies: Callable[[Any, Problem], bool]
    costs: Callable[[Any, Problem], Mapping[Any, float]]  # of its variants, such as tiles, in the side's own unit
    takes: Callable[[Any, Problem, Any], Sequence[Types]]  # besides FLOATS: the types that a variant gains from
    lower: Callable[[Any, Convolution, Any], None]  # with one of those variants
    breaks_ties: bool = False  # it rounds a pixel according to its place


class Choice(NamedTuple):
    cost: float
    algorithm: Algorithm
    variant: Hashable


def always(backend: object, problem: Problem) -> bool:
    return True


def has_few_rows(backend: object, problem: Problem) -> bool:
    return problem.is_few_rows


def best_if_it_applies(backend: object, problem: Problem) -> dict[None, float]:
    return {None: BEST}


def only_floats(backend: object, problem: Problem, variant: object) -> list[Types]:
    return []
