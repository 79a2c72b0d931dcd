"""How each kind of node is lowered to a backend's launches. `named_kernels.py` has the rest."""

import functools
from collections.abc import Callable, Sequence
from typing import NamedTuple

from caffe_lite.backend.algorithms import Convolution, Destination, Problem
from caffe_lite.backend.base import CHANNELS_LAST, Backend
from caffe_lite.backend.tensor import Tensor
from caffe_lite.core.weights import Weights
from caffe_lite.ops import nodes
from caffe_lite.ops.formula import Term
from caffe_lite.ops.value import Map, Node, Value, View


class Task(NamedTuple):
    """One node to lower."""

    backend: Backend
    node: Node
    inputs: Sequence[Tensor]
    home: Tensor | None  # where a pass has asked for the result to be put

    @property
    def x(self) -> Tensor:
        return self.inputs[0]

    def result(self) -> Tensor:
        """For a kernel that can write into a home."""
        return self.home or self.backend.room_for(self.node.out)

    def destination(self, out: Tensor, residual: Tensor | None = None) -> Destination:
        """For a node with an epilogue."""
        node = self.node
        residual_encoding = node.inputs[1].encoding if residual else None
        return Destination(out, node.work.epilogue, residual, node.out.encoding, residual_encoding)


@functools.singledispatch
def lower(work: object, task: Task) -> Tensor:
    """Add a node's launches to the backend's program, and return where its result will lie."""
    raise NotImplementedError(type(work).__name__)


@lower.register
def _map(work: Map, task: Task) -> Tensor:
    backend, node, inputs, home = task
    out = home or backend.empty_like(inputs, node.out.shape, node.out.dtype)
    return _apply(work.formula(node.inputs), task, out)


def _apply(formula: Callable[..., Term], task: Task, out: Tensor) -> Tensor:
    """Bytes are decoded before the formula and encoded after it, by two more operands each."""
    backend, node, inputs, _ = task
    codes = [(value, row) for value in node.inputs if value.encoding for row in value.encoding.decoding]
    codes += [(node.out, row) for row in node.out.encoding.coding] if node.out.encoding else []
    constants = [backend.constant(Weights(row), row.shape + (1,) * (len(value.shape) - 2)) for value, row in codes]

    def coded(*terms: Term) -> Term:
        numbers = iter(terms[len(inputs) :])

        def recoded(term: Term, value: Value) -> Term:
            return term * next(numbers) + next(numbers) if value.encoding else term

        return recoded(formula(*map(recoded, terms, node.inputs)), node.out)

    return backend.map(coded, *inputs, *constants, out=out)


@lower.register
def _view(work: View, task: Task) -> Tensor:
    if work.kind == "reshape":
        return task.backend.reshape(task.x, *work.arguments)
    return getattr(task.x, work.kind)(*work.arguments)


@lower.register
def _convolve(work: nodes.Convolve, task: Task) -> Tensor:
    out = task.result()
    problem, destination = Problem.of(task.node), task.destination(out, *task.inputs[1:])
    task.backend.convolve(Convolution(problem, task.x, work.weights, destination, work.prologue, work.encoding))
    return out


@lower.register
def _deconvolve(work: nodes.Deconvolve, task: Task) -> Tensor:
    """By its definition, with zeros between the inputs. A pass replaces it by something faster."""
    backend, node, window = task.backend, task.node, work.window
    n, channels, height, width = task.x.shape
    rows, columns = window.stride
    spaced = n, channels, height, rows, width, columns
    x = backend.pad(task.x.unsqueeze(3).unsqueeze(5), (0,) * 6, spaced, (0, 2, 3, 4, 5, 1))
    x = backend.reshape(x, (n, channels, height * rows, width * columns))
    weights = work.weights.rearranged(nodes.mirrored, node.out.shape[1] // work.weights.shape[1])
    convolve = nodes.Convolve(weights, window.reversed(), work.epilogue, keeps_ties=work.keeps_ties)
    return lower(convolve, task._replace(node=node._replace(work=convolve, inputs=(Value(x.shape),)), inputs=[x]))


@lower.register
def _product(work: nodes.Product, task: Task) -> Tensor:
    """As a convolution of maps that have one pixel."""
    out = task.result()
    x, *residual = map(_as_map, task.inputs)
    destination = task.destination(_as_map(out), *residual)
    task.backend.convolve(Convolution(Problem.of(task.node), x, work.weights, destination, None, work.encoding))
    return out


def _as_map(rows: Tensor) -> Tensor:
    return rows.unsqueeze(2).unsqueeze(2)


@lower.register
def _pool(work: nodes.Pool, task: Task) -> Tensor:
    out = task.result()
    task.backend.pool(work, task.x, out, [task.node.inputs[0].encoding, task.node.out.encoding])
    return out


@lower.register
def _normalise(work: nodes.NormaliseAcrossChannels, task: Task) -> Tensor:
    out = task.result()
    task.backend.normalise_across_channels(work, task.x, out)
    return out


@lower.register
def _reduce(work: nodes.Reduce, task: Task) -> Tensor:
    return task.backend.reduce(work.kind, task.x, work.axes, work.factor)


@lower.register
def _softmax(work: nodes.Softmax, task: Task) -> Tensor:
    return task.backend.softmax(task.x, work.axis, task.home or task.backend.empty_like(task.inputs, task.x.shape))


@lower.register
def _convert(work: nodes.Convert, task: Task) -> Tensor:
    return _apply(lambda x: x, task, task.result())


@lower.register
def _copy(work: nodes.Copy, task: Task) -> Tensor:
    backend, x, out = task.backend, task.x, task.result()
    target = out.view(x.shape)
    if target is None:
        return backend.reshape(backend.copy(x, backend.empty(x.shape, dtype=out.dtype)), out.shape)
    backend.copy(x, target)
    return out


@lower.register
def _fill(work: nodes.Fill, task: Task) -> Tensor:
    return task.backend.fill(task.backend.empty(task.node.out.shape), work.value)


@lower.register
def _pad(work: nodes.Pad, task: Task) -> Tensor:
    return task.backend.pad(task.x, work.before, task.node.out.shape)


@lower.register
def _join(work: nodes.Join, task: Task) -> Tensor:
    backend, whole = task.backend, task.node.out
    order = None
    if len(whole.shape) == 4:
        order = CHANNELS_LAST if task.x.strides[1] == 1 else task.x.order
    out = task.home or backend.empty(whole.shape, order, whole.dtype)
    start = 0
    for part in task.inputs:
        backend.copy(part, out.narrow(work.axis, start, part.shape[work.axis]))
        start += part.shape[work.axis]
    return out


@lower.register
def _check(work: nodes.Check, task: Task) -> Tensor:
    task.backend.refuse_if(task.x, work.message)
    return task.x
