"""The kinds of node, besides Map and View. The operations that record them say what they compute.

Each kind has a rule for its launches in backend/, for its gradient in gradients/, and for ONNX in tools/export/.
"""

from typing import Literal, NamedTuple

import numpy as np

from caffe_lite.core.dtypes import FLOATS, Types
from caffe_lite.core.encoding import Encoding
from caffe_lite.core.weights import Weights
from caffe_lite.ops.epilogue import Epilogue
from caffe_lite.ops.formula import Term, power
from caffe_lite.ops.window import Pair, Window
from caffe_lite.support.shapes import Shape

Reduction = Literal["sum", "max"]
Pooling = Literal["max", "average"]

_LOWEST = float(np.finfo(np.float32).min)


class Convolve(NamedTuple):
    weights: Weights  # (outputs, inputs / groups, height, width), which gives the groups
    window: Window
    epilogue: Epilogue
    prologue: Epilogue | None = None
    keeps_ties: bool = False  # a later node chooses among its pixels
    types: Types = FLOATS  # if its input is stored otherwise, its prologue converts that
    encoding: Encoding | None = None  # of the inputs that it multiplies, if those are bytes


class Deconvolve(NamedTuple):
    weights: Weights  # (inputs, outputs / groups, height, width)
    window: Window
    epilogue: Epilogue
    keeps_ties: bool = False


def mirrored(weights: np.ndarray, groups: int) -> np.ndarray:
    """The taps in reverse, and within each group the inputs in place of the outputs."""
    taps = weights.shape[2:]
    swapped = weights.reshape(groups, -1, *weights.shape[1:]).swapaxes(1, 2)
    return np.flip(swapped.reshape(-1, len(weights) // groups, *taps), tuple(range(2, weights.ndim)))


class Product(NamedTuple):
    weights: Weights  # (outputs, inputs)
    epilogue: Epilogue
    types: Types = FLOATS
    encoding: Encoding | None = None


class ConnectLocally(NamedTuple):
    """Of x, the weights (positions, taps, inputs, outputs) and the bias (positions, outputs)."""

    window: Window


class SparseProduct(NamedTuple):
    """Of x, the starts, the sources and the weights."""


class Pool(NamedTuple):
    kind: Pooling
    window: Window
    counted: tuple[Pair, ...]
    floor: float = _LOWEST  # which a maximum starts from

    @property
    def only_chooses(self) -> bool:
        """Whether each result is one of its inputs."""
        return self.kind == "max" and self.floor == _LOWEST


class PositionsOfMaxima(NamedTuple):
    window: Window


class Unpool(NamedTuple):
    """Of x and its positions."""


class PoolRegions(NamedTuple):
    """Of x and the regions."""

    scale: float
    is_sensitive: bool


class Reduce(NamedTuple):
    kind: Reduction
    axes: tuple[int, ...]
    factor: float


class Softmax(NamedTuple):
    axis: int


class NormaliseAcrossChannels(NamedTuple):
    reach: int
    k: float
    alpha: float
    beta: float

    def formula(self, x: Term, sum_of_squares: Term) -> Term:
        return x * power(self.k + self.alpha * sum_of_squares, -self.beta)


class TopK(NamedTuple):
    axis: int
    k: int


class Interpolate(NamedTuple):
    """To its result's size."""


class Sample(NamedTuple):
    """Of x, the rows, the columns, and perhaps the images."""

    repeats_border: bool


class Correlate(NamedTuple):
    reach: int
    step: int
    subtracts: bool


class Copy(NamedTuple):
    """Its input's values, in Caffe's order, in memory of their own: channels-last if they have four axes."""


class Convert(NamedTuple):
    """The same, for the sake of its result's dtype."""


class Fill(NamedTuple):
    value: float


class Pad(NamedTuple):
    before: Shape


class Join(NamedTuple):
    """Its inputs end to end. Those that already lie in their place cost nothing."""

    axis: int


class Gather(NamedTuple):
    """Of x and a vector of indices."""

    axis: int


class Check(NamedTuple):
    """Fails the pass if a value of its input is above 0. Nothing reads its result."""

    message: str
