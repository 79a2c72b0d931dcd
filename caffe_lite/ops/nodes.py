"""The types of node, besides Map and View. `inputs` are the tensors of a node's inputs, in their order."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from caffe_lite.core.weights import Weights
from caffe_lite.ops.algorithms import Convolution, Problem
from caffe_lite.ops.backend import CHANNELS_LAST, Backend, Pooling, Reduction
from caffe_lite.ops.epilogue import Epilogue
from caffe_lite.ops.tensor import Tensor
from caffe_lite.ops.value import Node
from caffe_lite.ops.window import Pair, Window
from caffe_lite.support.shapes import Shape

Tensors = Sequence[Tensor]


def _with_residual(epilogue: Epilogue, inputs: Tensors) -> Epilogue:
    """A node with an epilogue may have a second input, which is its residual."""
    return epilogue._replace(residual=inputs[1]) if len(inputs) > 1 else epilogue


class Convolve(NamedTuple):
    weights: Weights  # (outputs, inputs / groups, height, width), which gives the groups
    window: Window
    epilogue: Epilogue
    prologue: Epilogue | None = None
    keeps_ties: bool = False  # a later node chooses among its pixels

    def problem(self, node: Node) -> Problem:
        x, has_prologue = node.inputs[0], self.prologue is not None
        return Problem.of(x.shape, self.weights.shape, self.window, node.out.shape, has_prologue, self.keeps_ties)

    def lower(self, backend: Backend, node: Node, inputs: Tensors, home: Tensor | None) -> Tensor:
        out = home or backend.feature_map(node.out.shape)
        epilogue = _with_residual(self.epilogue, inputs)
        backend.convolve(
            Convolution(inputs[0], self.weights, self.window, epilogue, out, self.prologue, self.keeps_ties)
        )
        return out


class Deconvolve(NamedTuple):
    weights: Weights  # (inputs, outputs / groups, height, width)
    window: Window
    epilogue: Epilogue
    keeps_ties: bool = False

    def lower(self, backend: Backend, node: Node, inputs: Tensors, home: Tensor | None) -> Tensor:
        """By its definition, with zeros between the inputs. A pass replaces it by something faster."""
        x, window = inputs[0], self.window
        n, channels, height, width = x.shape
        rows, columns = window.stride
        spaced = n, channels, height, rows, width, columns
        x = backend.pad(x.unsqueeze(3).unsqueeze(5), (0,) * 6, spaced, (0, 2, 3, 4, 5, 1))
        x = backend.reshape(x, (n, channels, height * rows, width * columns))
        pad = window.extent[0] - 1 - window.pad[0], window.extent[1] - 1 - window.pad[1]
        weights = self.weights.rearranged(mirrored, node.out.shape[1] // self.weights.shape[1])
        convolve = Convolve(weights, window._replace(stride=(1, 1), pad=pad), self.epilogue, keeps_ties=self.keeps_ties)
        return convolve.lower(backend, node, [x, *inputs[1:]], home)


def mirrored(weights: np.ndarray, groups: int) -> np.ndarray:
    """The taps in reverse, and within each group the inputs in place of the outputs."""
    taps = weights.shape[2:]
    swapped = weights.reshape(groups, -1, *weights.shape[1:]).swapaxes(1, 2)
    return np.flip(swapped.reshape(-1, len(weights) // groups, *taps), tuple(range(2, weights.ndim)))


class Product(NamedTuple):
    weights: Weights  # (outputs, inputs)
    epilogue: Epilogue

    def lower(self, backend: Backend, node: Node, inputs: Tensors, home: Tensor | None) -> Tensor:
        out = backend.empty(node.out.shape)
        backend.inner_product(inputs[0], self.weights, _with_residual(self.epilogue, inputs), out)
        return out


class Pool(NamedTuple):
    kind: Pooling
    window: Window
    counted: tuple[Pair, ...]

    def lower(self, backend: Backend, node: Node, inputs: Tensors, home: Tensor | None) -> Tensor:
        out = home or backend.feature_map(node.out.shape)
        backend.pool(self.kind, inputs[0], self.window, self.counted, out)
        return out


class Reduce(NamedTuple):
    kind: Reduction
    axes: tuple[int, ...]
    factor: float

    def lower(self, backend: Backend, node: Node, inputs: Tensors, home: Tensor | None) -> Tensor:
        return backend.reduce(self.kind, inputs[0], self.axes, self.factor)


class Softmax(NamedTuple):
    axis: int

    def lower(self, backend: Backend, node: Node, inputs: Tensors, home: Tensor | None) -> Tensor:
        return backend.softmax(inputs[0], self.axis, home or backend.empty_like(inputs, node.out.shape))


class Copy(NamedTuple):
    """Its input's values, in Caffe's order, in memory of their own: channels-last if they have four axes."""

    def lower(self, backend: Backend, node: Node, inputs: Tensors, home: Tensor | None) -> Tensor:
        shape = node.out.shape
        out = home or (backend.feature_map(shape) if len(shape) == 4 else backend.empty(shape))
        target = out.view(inputs[0].shape)
        if target is None:
            return backend.reshape(backend.copy(inputs[0], backend.empty(inputs[0].shape)), shape)
        backend.copy(inputs[0], target)
        return out


class Fill(NamedTuple):
    value: float

    def lower(self, backend: Backend, node: Node, inputs: Tensors, home: Tensor | None) -> Tensor:
        return backend.fill(backend.empty(node.out.shape), self.value)


class Pad(NamedTuple):
    before: Shape

    def lower(self, backend: Backend, node: Node, inputs: Tensors, home: Tensor | None) -> Tensor:
        return backend.pad(inputs[0], self.before, node.out.shape)


class Join(NamedTuple):
    """Its inputs end to end. Those that already lie in their place cost nothing."""

    axis: int

    def lower(self, backend: Backend, node: Node, inputs: Tensors, home: Tensor | None) -> Tensor:
        shape = node.out.shape
        order = None if len(shape) != 4 else CHANNELS_LAST if inputs[0].strides[1] == 1 else inputs[0].order
        out = home or backend.empty(shape, order)
        start = 0
        for x in inputs:
            backend.copy(x, out.narrow(self.axis, start, x.shape[self.axis]))
            start += x.shape[self.axis]
        return out


class Gather(NamedTuple):
    axis: int

    def lower(self, backend: Backend, node: Node, inputs: Tensors, home: Tensor | None) -> Tensor:
        return backend.take(inputs[0], self.axis, inputs[1])


class NamedKernel(NamedTuple):
    launch: Callable[..., Tensor]  # of the backend, the result's shape, the inputs and the settings
    settings: tuple[Any, ...]
    terms: int = 0  # of the sum of products that makes each result, if it is one

    def lower(self, backend: Backend, node: Node, inputs: Tensors, home: Tensor | None) -> Tensor:
        return self.launch(backend, node.out.shape, *inputs, *self.settings)


class Check(NamedTuple):
    """Fails the pass if a value of its input is above 0. Nothing reads its result."""

    message: str

    def lower(self, backend: Backend, node: Node, inputs: Tensors, home: Tensor | None) -> Tensor:
        backend.refuse_if(inputs[0], self.message)
        return inputs[0]
