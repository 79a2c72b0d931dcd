"""Values, the nodes that make them, and the recorder that collects those nodes."""

import contextvars
import functools
import math
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np

from caffe_lite.core.dtypes import FLOAT32, DType
from caffe_lite.core.encoding import Encoding
from caffe_lite.core.options import Options
from caffe_lite.core.weights import Weights
from caffe_lite.errors import CaffeError
from caffe_lite.ops.formula import ON_ARRAYS, Arithmetic, Operand, Term
from caffe_lite.support.shapes import Shape, with_size

Result = TypeVar("Result")
Operation = str | Callable[..., Term]  # a key of ON_ARRAYS, or a whole formula


class Value(Arithmetic):
    """An array that does not exist yet. It has a shape, is made once, and has no layout until it is lowered.

    A layer's values are float32. `dtype` is what one is stored in, which only the graph passes change;
    bytes have an `encoding`.
    """

    __slots__ = ("constant", "dtype", "encoding", "shape")

    def __init__(
        self, shape: Shape, constant: Weights | None = None, dtype: DType = FLOAT32, encoding: Encoding | None = None
    ) -> None:
        self.shape = shape
        self.constant = constant  # its contents, if they are known beforehand
        self.dtype = dtype
        self.encoding = encoding

    @property
    def count(self) -> int:
        """How many numbers it stands for."""
        return math.prod(self.shape)

    @property
    def weights(self) -> Weights:
        if self.constant is None:
            raise CaffeError("expected a constant or one of the layer's own blobs, found a value that a pass computes")
        return self.constant.reshaped(self.shape)

    @property
    def array(self) -> np.ndarray:
        """A constant's contents, which must not be written."""
        return (self.constant or self.weights).array.reshape(self.shape)

    def rearranged(self, arrange: Callable[..., np.ndarray], *arguments: Hashable) -> "Value":
        """The constant `arrange(self.array, *arguments)`, computed once for all shapes."""
        weights = self.weights.rearranged(arrange, *arguments)
        return Value(weights.shape, weights)

    @classmethod
    def combine(cls, operation: str, *operands: Operand) -> "Value":
        """Operands broadcast as in NumPy. If all are constants, so is the result."""
        arguments = tuple([operand if type(operand) is Value else _as_argument(operand) for operand in operands])
        for argument in arguments:
            if type(argument) is Value and argument.constant is None:
                return _map(operation, arguments)
        arrays = [value.array if isinstance(value, Value) else np.float32(value) for value in arguments]
        weights = Weights(np.asarray(ON_ARRAYS[operation](*arrays)))
        return Value(weights.shape, weights)

    def reshape(self, shape: Sequence[int]) -> "Value":
        """The same values, in Caffe's order."""
        shape = tuple(shape)
        if shape == self.shape:
            return self
        if math.prod(shape) != self.count:
            raise CaffeError(f"cannot reshape {self.shape} to {shape}")
        return Value(shape, self.constant) if self.constant else self._view(shape, "reshape", shape)

    def permute(self, *order: int) -> "Value":
        """With its axes in another order."""
        if sorted(order) != list(range(len(self.shape))):
            raise CaffeError(f"expected each axis of the shape {self.shape} once, found {order}")
        return self._view(tuple(self.shape[axis] for axis in order), "permute", *order)

    def narrow(self, axis: int, start: int, size: int, step: int = 1) -> "Value":
        """`size` entries along an axis. A negative step runs backwards from `start`."""
        axis = self.axis(axis)
        length, last = self.shape[axis], start + (size - 1) * step
        if size < 0 or not step or (size and not (0 <= start < length and 0 <= last < length)):
            raise CaffeError(f"{size} entries from {start} in steps of {step} do not fit axis {axis} of {self.shape}")
        if (start, size, step) == (0, length, 1):
            return self
        return self._view(with_size(self.shape, axis, size), "narrow", axis, start, size, step)

    def unsqueeze(self, axis: int) -> "Value":
        """With a new axis of size 1."""
        axis %= len(self.shape) + 1
        return self._view((*self.shape[:axis], 1, *self.shape[axis:]), "unsqueeze", axis)

    def broadcast(self, shape: Sequence[int]) -> "Value":
        """Repeated along its axes of size 1, as in NumPy."""
        shape = tuple(shape)
        if _broadcast(shape, self.shape) != shape:
            raise CaffeError(f"cannot broadcast {self.shape} to {shape}")
        return self._view(shape, "broadcast", shape)

    def repeated(self, axis: int, times: int) -> "Value":
        """With a new axis, along which it stands so many times."""
        single = self.unsqueeze(axis)
        return single.broadcast(with_size(single.shape, single.axis(axis), times))

    def windows(self, axis: int, size: int, step: int = 1) -> "Value":
        """Sliding windows along an axis; a new last axis runs through each window."""
        axis = self.axis(axis)
        if not 0 < size <= self.shape[axis] or step < 1:
            raise CaffeError(f"windows of {size} in steps of {step} do not fit axis {axis} of {self.shape}")
        starts = with_size(self.shape, axis, (self.shape[axis] - size) // step + 1)
        return self._view((*starts, size), "windows", axis, size, step)

    def axis(self, axis: int) -> int:
        """An axis that may count from the end, counted from the start."""
        if not -len(self.shape) <= axis < len(self.shape):
            raise CaffeError(f"axis {axis} is out of range for the shape {self.shape}")
        return axis % len(self.shape)

    def _view(self, shape: Shape, kind: str, *arguments: Any) -> "Value":
        return record(View(kind, arguments), (self,), Value(shape))

    def __repr__(self) -> str:
        return f"<Value {self.shape}>"


def constant(values: Any) -> Value:
    """A copy of an array, or of anything that NumPy makes one of."""
    weights = Weights(np.array(values, np.float32, order="C"))
    return Value(weights.shape, weights)


def elementwise(formula: Callable[..., Term], *values: Value) -> Value:
    """`formula(*values)` as one node, which is quicker to record. The formula must depend on its arguments alone."""
    if active_recorder().spells_out:
        return formula(*values)  # type: ignore[return-value]
    return _map(formula, values)


def _map(operation: Operation, arguments: tuple[Value | float, ...]) -> Value:
    inputs: tuple[Value, ...] = ()
    shape: Shape = ()
    for argument in arguments:
        if type(argument) is Value and argument not in inputs:
            shape = _broadcast(shape, argument.shape) if inputs else argument.shape
            inputs += (argument,)
    out = Value(shape)
    return record(Map((Assignment(out, operation, arguments),)), inputs, out)


def _as_argument(operand: Operand) -> Value | float:
    return constant(operand) if isinstance(operand, (np.ndarray, list, tuple)) else float(operand)


@functools.lru_cache(maxsize=256)
def _broadcast(first: Shape, second: Shape) -> Shape:
    """NumPy's rule, several times as fast as `np.broadcast_shapes`."""
    if len(first) < len(second):
        first, second = second, first
    sizes = list(first)
    for axis, size in enumerate(second, len(first) - len(second)):
        if sizes[axis] == 1:
            sizes[axis] = size
        elif size not in (1, sizes[axis]):
            raise CaffeError(f"the shapes {first} and {second} do not broadcast")
    return tuple(sizes)


class Side(Protocol):
    """The class of a backend."""

    @property
    def name(self) -> str: ...

    @property
    def narrow_dtypes(self) -> tuple[DType, ...]: ...

    def __call__(self, program: Any, /) -> Any: ...


class Node(NamedTuple):
    work: Any  # its kind, with its settings: a Map, a View, or one of those in nodes.py
    inputs: tuple[Value, ...]
    out: Value
    side: Side | None  # None for a view that stays wherever its input is
    layer: int  # the position in the net of the layer that asked for it
    absorbed: tuple[int, ...] = ()  # later layers whose work a pass has moved into it

    @property
    def layers(self) -> tuple[int, ...]:
        return self.layer, *self.absorbed

    def renamed(self, names: Mapping[Any, Value]) -> "Node":
        """With other values in the place of some of its own."""
        work = self.work.renamed(names) if isinstance(self.work, Map) else self.work
        inputs = tuple(names.get(value, value) for value in self.inputs)
        return self._replace(work=work, inputs=inputs, out=names.get(self.out, self.out))

    def absorbing(self, later: Sequence["Node"], work: Any, inputs: tuple[Value, ...]) -> "Node":
        """The node that does the work of this one and of some later ones, and makes the last one's result."""
        absorbed = *self.absorbed, *[layer for node in later for layer in node.layers]
        return Node(work, inputs, later[-1].out, self.side, self.layer, absorbed)


class Assignment(NamedTuple):
    out: Value
    operation: Operation
    arguments: tuple[Value | float, ...]


class Map(NamedTuple):
    """A formula for each value. Its last assignment makes the node's result."""

    assignments: tuple[Assignment, ...]

    def formula(self, inputs: Sequence[Value]) -> Callable[..., Term]:
        def of_terms(*leaves: Term) -> Term:
            terms: dict[Value | float, Term] = dict(zip(inputs, leaves))
            for out, operation, arguments in self.assignments:
                operands = [terms.get(argument, argument) for argument in arguments]
                terms[out] = Term.combine(operation, *operands) if isinstance(operation, str) else operation(*operands)
            return terms[out]

        return of_terms

    def renamed(self, names: Mapping[Any, Value]) -> "Map":
        assignments = [
            Assignment(names.get(out, out), operation, tuple(names.get(each, each) for each in arguments))
            for out, operation, arguments in self.assignments
        ]
        return Map(tuple(assignments))


class View(NamedTuple):
    """The same memory, seen otherwise. Only a reshape may have to copy."""

    kind: str  # the method, of Value and of Tensor
    arguments: tuple[Any, ...]


class Recorder:
    """Collects the nodes that operations make while `run` lasts, and marks them with its side and layer."""

    spells_out = False  # whether operations take no shortcuts, for those who have a rule for each

    def __init__(self, options: Options, side: Side | None, weights: Mapping[Any, Weights] | None = None) -> None:
        self.options = options
        self.side = side
        self.weights = weights or {}  # of the blobs that are parameters
        self.layer = 0
        self.nodes: list[Node] = []

    def run(self, work: Callable[..., Result], *arguments: Any) -> Result:
        # In a context of its own, which the interpreter leaves by itself, whatever is raised and whenever.
        return contextvars.copy_context().run(self._run_as_current, work, arguments)

    def _run_as_current(self, work: Callable[..., Result], arguments: Sequence[Any]) -> Result:
        current_recorder.set(self)
        with np.errstate(all="ignore"):  # as in Caffe, an infinity or a NaN is a constant like any other
            return work(*arguments)


current_recorder: contextvars.ContextVar[Recorder | None] = contextvars.ContextVar("recorder", default=None)


def active_recorder() -> Recorder:
    recorder = current_recorder.get()
    if recorder is None:
        raise CaffeError("operations can be used only in the Forward_cpu of an OpsLayer")
    return recorder


def record(work: Any, inputs: tuple[Value, ...], out: Value) -> Value:
    recorder = active_recorder()
    recorder.nodes.append(Node(work, inputs, out, recorder.side, recorder.layer))
    return out


def on(side: Side | None, work: Callable[..., Result], *arguments: Any) -> Result:
    """Call `work`, and put its operations on this side."""
    recorder = active_recorder()
    before, recorder.side = recorder.side, side
    try:
        return work(*arguments)
    finally:
        recorder.side = before
