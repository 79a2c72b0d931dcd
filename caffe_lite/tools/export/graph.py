"""An ONNX graph under construction, and wires: its values, which add nodes to it as they are computed with."""

import hashlib
import math
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any, Union

import numpy as np

from caffe_lite.support.imports import import_extra
from caffe_lite.support.shapes import Shape

onnx: Any = import_extra("onnx", "onnx")

Dims = tuple[int | None, ...]  # None is a size that follows a free one
Operand = Union["Wire", float, np.ndarray]  # numbers are float32 constants, and arrays keep their type
Sampler = Callable[[np.random.Generator, Shape], np.ndarray]

END = np.iinfo(np.int64).max  # of an axis, for a slice
_SMALL = 16  # values in a constant


class NeedsFixedSizes(Exception):
    """A layer can be written only with sizes that do not change."""


def fixed(dims: Iterable[int | None]) -> Shape:
    sizes = tuple(dims)
    if None in sizes:
        raise NeedsFixedSizes
    return sizes  # type: ignore[return-value]


def count(dims: Sequence[int | None]) -> int | None:
    return None if None in dims else math.prod(fixed(dims))


def integers(*values: int) -> np.ndarray:
    return np.array(values, np.int64)


def floats(values: Any) -> np.ndarray:
    return np.array(values, np.float32)


def nodes_for(nodes: Sequence[Any], wanted: Iterable[str], given: Collection[str] = ()) -> tuple[list[Any], set[str]]:
    """The nodes that lead from the values `given` to those `wanted`, and the names of all the values in use."""
    needed, used = [], set(wanted)
    for node in reversed(nodes):
        if any(name in used and name not in given for name in node.output):
            needed.append(node)
            used.update(node.input, *(inner.input for attribute in node.attribute for inner in attribute.g.node))
    return needed[::-1], used


class OnnxGraph:
    def __init__(self, reserved: Iterable[str] = ()) -> None:
        self.nodes: list[Any] = []
        self.constants: dict[str, np.ndarray] = {}
        self.scope = ""  # the layer being written, after which things are named
        self.samplers: dict[str, Sampler] = {}  # valid values for the inputs that hold labels, indices or boxes
        self.has_jumps = False  # whether a rounding error can change a result by a lot, as it can an ArgMax
        self.lower_bounds: dict[str, tuple[Wire, float]] = {}  # of the wires that are another, clipped from below
        self.grouped_deconvolutions: set[str] = set()  # the wires that they give
        self._names: dict[str, int] = dict.fromkeys(reserved, 0)
        self._by_content: dict[object, str] = {}

    @property
    def absent(self) -> "Wire":
        """In the place of an optional operand."""
        return Wire(self, "")

    def name(self, wanted: str) -> str:
        """A name that nothing else has."""
        name = wanted
        while name in self._names:
            self._names[wanted] += 1
            name = f"{wanted}_{self._names[wanted]}"
        self._names[name] = 0
        return name

    def constant(self, values: Operand) -> "Wire":
        """Equal weights are stored once. Small constants are not, since OpenCV 4 cannot use one in two ways."""
        if isinstance(values, Wire):
            return values
        array = np.require(values, None if isinstance(values, np.ndarray) else np.float32, "C")
        name = self.name(f"{self.scope}/constant")
        if array.size > _SMALL:
            key = array.dtype, array.shape, hashlib.sha256(array.reshape(-1).data).digest()
            name = self._by_content.setdefault(key, name)
        self.constants.setdefault(name, array)
        return Wire(self, name, array.shape)

    def node(self, kind: str, operands: Iterable[Operand], outputs: int = 1, **attributes: Any) -> list["Wire"]:
        inputs = [self.constant(operand).name for operand in operands]
        names = [self.name(f"{self.scope}/{kind}") for _ in range(outputs)]
        self.nodes.append(onnx.helper.make_node(kind, inputs, names, names[0], **attributes))
        return [Wire(self, name) for name in names]

    def op(self, kind: str, *operands: Operand, **attributes: Any) -> "Wire":
        return self.node(kind, operands, **attributes)[0]


def _binary(kind: str, reflected: bool = False) -> Callable[["Wire", Operand], "Wire"]:
    return lambda x, y: x.graph.op(kind, y, x) if reflected else x.op(kind, y)


class Wire:
    """`dims` are known for a layer's bottoms and after `reshape`, and not for other results along the way."""

    __array_ufunc__ = None  # so that an array on the left of an operator leaves the work to this class

    def __init__(self, graph: OnnxGraph, name: str, dims: Dims | None = None, source: str | None = None) -> None:
        self.graph, self.name, self._dims = graph, name, dims
        self.source = source  # the net's input, if this is one or only reshapes one

    @property
    def dims(self) -> Dims:
        assert self._dims is not None, f"the shape of {self.name} is not tracked"
        return self._dims

    @property
    def rank(self) -> int:
        return len(self.dims)

    def known_as(self, dims: Dims) -> "Wire":
        return Wire(self.graph, self.name, dims, self.source)

    def op(self, kind: str, *others: Operand, **attributes: Any) -> "Wire":
        return self.graph.op(kind, self, *others, **attributes)

    __add__, __sub__, __mul__, __truediv__, __matmul__ = map(_binary, ("Add", "Sub", "Mul", "Div", "MatMul"))
    __radd__, __rmul__, __rsub__, __rtruediv__ = __add__, __mul__, _binary("Sub", True), _binary("Div", True)

    def times(self, factor: Operand) -> "Wire":
        return self if isinstance(factor, float) and factor == 1 else self * factor

    def reshape(self, *dims: int | None) -> "Wire":
        if dims == self._dims:
            return self
        if dims.count(None) > 1 or (None in dims and 0 in dims):
            raise NeedsFixedSizes
        sizes = integers(*(-1 if size is None else size for size in dims))
        reshaped = self.op("Reshape", sizes, **({"allowzero": 1} if 0 in dims else {}))
        return Wire(self.graph, reshaped.name, dims, self.source)

    def transpose(self, *order: int) -> "Wire":
        return self if list(order) == sorted(order) else self.op("Transpose", perm=order)

    def unsqueeze(self, axis: int) -> "Wire":
        """One at a time, since OpenCV 4 reads no more."""
        return self.op("Unsqueeze", integers(axis))

    def join(self, *others: Operand, axis: int = -1) -> "Wire":
        return self.op("Concat", *others, axis=axis)

    def halves(self) -> list["Wire"]:
        """Of the last axis."""
        return self.graph.node("Split", [self], 2, axis=-1)

    def slice(self, ranges: dict[int, tuple[int, int]]) -> "Wire":
        """From a start to a stop along each axis given. Both may count from the end."""
        if not ranges:
            return self
        starts, stops = zip(*ranges.values())
        return self.op("Slice", integers(*starts), integers(*stops), integers(*ranges))

    def pad(self, before: Sequence[int], after: Sequence[int], value: float = 0) -> "Wire":
        """Padding below 0 cuts. That is written as a Slice, since OpenCV 4 reads no such Pad."""
        added = [max(pad, 0) for pad in (*before, *after)]
        padded = self.op("Pad", integers(*added), value) if any(added) else self
        cuts = {axis: pads for axis, pads in enumerate(zip(before, after)) if min(pads) < 0}
        return padded.slice({axis: (max(-near, 0), far if far < 0 else END) for axis, (near, far) in cuts.items()})

    def sum(self, axes: Iterable[int], keep: bool = True) -> "Wire":
        return self.op("ReduceSum", integers(*listed), keepdims=int(keep)) if (listed := list(axes)) else self

    def total(self) -> "Wire":
        return self.op("ReduceSum", keepdims=0)

    def size(self, axis: int) -> "Wire":
        """As a float, found when the graph runs."""
        return self.op("Shape").op("Gather", np.array(axis, np.int64)).to_float()

    def sizes(self, *axes: int) -> "Wire":
        """As a vector of int64. Shape's own `start` and `end` would do, but OpenCV 4 passes over them."""
        return self.op("Shape").op("Gather", integers(*axes))

    def counted(self) -> "Wire":
        """0, 1, 2 and so on, up to this one int64."""
        return self.graph.op("Range", np.array(0, np.int64), self.reshape(), np.array(1, np.int64))

    def to_float(self) -> "Wire":
        return self.op("Cast", to=onnx.TensorProto.FLOAT)

    def to_integer(self) -> "Wire":
        return self.op("Cast", to=onnx.TensorProto.INT64)

    def sample_with(self, sampler: Sampler) -> "Wire":
        """Say which values are valid here, in case this is an input that the check must make up."""
        if self.source is not None:
            self.graph.samplers.setdefault(self.source, sampler)
        return self

    def below(self, limit: int | None) -> "Wire":
        """Say that these are whole numbers from 0 up to a limit. Any batch has a sample 0."""
        return self.sample_with(lambda rng, shape: rng.integers(limit or 1, size=shape))


def scan(step: Callable[..., list[Wire]], state: Sequence[Wire], sequences: Sequence[Wire]) -> list[Wire]:
    """`step` takes the state, whose parts are matrices, and an item of each sequence, and gives the next state.

    Return the last state, and then the sequence of the state's first part.
    """
    graph, first = state[0].graph, len(state[0].graph.nodes)
    inputs = [Wire(graph, graph.name(f"{graph.scope}/step")) for _ in (*state, *sequences)]
    following = step(*inputs)
    outputs = [*following, following[0].op("Identity")]
    sides = (
        [onnx.helper.make_tensor_value_info(wire.name, onnx.TensorProto.FLOAT, shape) for wire in wires]
        for wires, shape in ((inputs, None), (outputs, [None, None]))  # older runtimes need the outputs' ranks
    )
    body = onnx.helper.make_graph(graph.nodes[first:], "step", *sides)
    del graph.nodes[first:]
    return graph.node("Scan", [*state, *sequences], len(outputs), body=body, num_scan_inputs=len(sequences))
