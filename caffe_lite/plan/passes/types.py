"""Gives weights and maps the types that their layers ask for, as far as the algorithms take them.

A map is stored in a narrow dtype only if all its readers ask for that, so a layer in float32 never has its inputs
rounded for another's sake. Its writer's epilogue then converts it. A reader that needs a dtype which the map lacks
converts in its prologue, or else gets a Convert before it.
"""

from enum import IntEnum
from typing import NamedTuple

from caffe_lite.backend.algorithms import Problem
from caffe_lite.backend.base import Backends
from caffe_lite.core.dtypes import FLOAT32, FLOATS, INT8, INTEGERS, DType, Types
from caffe_lite.core.encoding import Encoding
from caffe_lite.ops import Value
from caffe_lite.ops.nodes import Convert, Convolve, Copy, Join, Product
from caffe_lite.ops.value import Map, Node, View
from caffe_lite.plan.encodings import Encodings, only_moves
from caffe_lite.plan.graph import Graph


class _Use(IntEnum):
    READS = 1  # it may hold coordinates or the like, which must keep all their bits
    MULTIPLIES = 2  # by weights that are rounded as much


class _Wish(NamedTuple):
    dtype: DType
    use: _Use


def set_types(graph: Graph, backends: Backends) -> Graph:
    if not graph.precisions:
        return graph
    typing = _Typing(graph, backends)
    for node in graph.nodes:
        typing.ask_algorithms(node)
    for node in reversed(graph.nodes):
        typing.note_wishes(node)
    for node in graph.nodes:
        typing.add(node)
    return graph.replace(nodes=typing.nodes, granted=frozenset(typing.granted), refusals=typing.refusals)


class _Typing:
    def __init__(self, graph: Graph, backends: Backends) -> None:
        self.backends = backends
        self.precisions = graph.precisions
        self.encodings = Encodings(graph)
        self.offers: dict[Value, list[Types]] = {}  # by the result of a node with weights
        self.wishes: dict[Value, _Wish | None] = dict.fromkeys(graph.outputs)  # what all of a value's readers agree on
        self.narrowed: dict[Value, Value] = {}
        self.converted: dict[tuple[Value, DType], Value] = {}
        self.nodes: list[Node] = []
        self.granted: set[int] = set()
        self.refusals = dict(graph.refusals)

    def ask_algorithms(self, node: Node) -> None:
        if node.side is None:
            return
        backend = self.backends[node.side]
        for layer in self.precisions.keys() & node.layers:
            if self.precisions[layer] not in backend.narrow_dtypes:
                self.refusals[layer] = f"its side has only {' and '.join((FLOAT32, *backend.narrow_dtypes))}"
        dtype = self.precisions.get(node.layer)
        if not (isinstance(node.work, Convolve | Product) and dtype in backend.narrow_dtypes and node.out.count):
            return
        if dtype == INT8 and not self._input_encoding(node):
            self.refusals[node.layer] = "what it multiplies is no blob, and so has no scales"
            return
        problem = Problem.of(node)
        self.offers[node.out] = backend.offers(problem, dtype)
        if dtype != INT8:
            backend.foresee(problem._replace(types=Types(FLOAT32, dtype)))
        if not self.offers[node.out]:
            algorithm = backend.choices(problem)[0].algorithm.name
            self.refusals[node.layer] = f"the {algorithm} algorithm gains nothing from it at these sizes"

    def _input_encoding(self, node: Node) -> Encoding | None:
        return node.work.prologue.measured if Problem.of(node).has_prologue else self.encodings.covering(node.inputs[0])

    def note_wishes(self, node: Node) -> None:
        for index, value in enumerate(node.inputs):
            wish = self._wish_of(node, index)
            if wish and wish.dtype == INT8 and not self._can_take_bytes(node, value):
                wish = None
            others = self.wishes.get(value, wish)
            agree = wish and others and wish.dtype == others.dtype
            self.wishes[value] = min(wish, others) if agree else None  # type: ignore[type-var]

    def _can_take_bytes(self, node: Node, value: Value) -> bool:
        if isinstance(node.work, View | Copy):
            return node.out in self.encodings.handed_on
        is_joined_whole = not isinstance(node.work, Join) or self._joins_bytes(node)
        return is_joined_whole and self.encodings.exact(value) is not None

    def _joins_bytes(self, join: Node) -> bool:
        return join.out in self.encodings.handed_on and all(map(self.encodings.exact, join.inputs))

    def _wish_of(self, node: Node, index: int) -> _Wish | None:
        """What a node could take one of its inputs in."""
        if node.side is None:
            return self.wishes.get(node.out)
        work, backend = node.work, self.backends[node.side]
        if isinstance(work, View) or only_moves(node):  # for its own readers
            wish = self.wishes.get(node.out)
            if wish and wish.dtype in backend.narrow_dtypes:
                return wish
        if isinstance(work, Convolve | Product) and index == 0:
            return self._wish_to_multiply(node)
        tail = work.epilogue.tail if isinstance(work, Convolve | Product) else None
        if tail and tail.takes_residual and self.precisions.get(node.layer) == INT8:
            return None  # a tail does not decode bytes
        dtype, *others = {self.precisions.get(layer, FLOAT32) for layer in node.layers}
        can_read = not others and dtype in backend.narrow_dtypes and isinstance(work, backend.reads_narrow)
        return _Wish(dtype, _Use.READS) if can_read else None

    def _wish_to_multiply(self, node: Node) -> _Wish | None:
        types = next((types for types in self.offers.get(node.out, ()) if types.inputs != FLOAT32), None)
        if types is None or self.backends[node.side].needs_floats(Problem.of(node)._replace(types=types)):
            return None
        return _Wish(types.inputs, _Use.READS if types.weights == FLOAT32 else _Use.MULTIPLIES)

    def add(self, node: Node) -> None:
        dtype = self._result_dtype(node, self._types_of(node))
        if dtype != FLOAT32:
            self.narrowed[node.out] = self._stand_in(node.out, dtype)
        if self.offers.get(node.out):
            node = self._with_types(node)
        elif isinstance(node.work, Join) and dtype == INT8:
            node = node._replace(inputs=tuple(self._in_dtype(part, INT8, node) for part in node.inputs))
        node = node.renamed(self.narrowed)
        self.nodes.append(node)
        if isinstance(node.work, Convolve | Product):
            used = set(node.work.types)
        else:
            used = {value.dtype for value in (*node.inputs, node.out)}
        self.granted.update(layer for layer in node.layers if self.precisions.get(layer) in used)

    def _dtype_of(self, value: Value) -> DType:
        return self.narrowed.get(value, value).dtype

    def _stand_in(self, value: Value, dtype: DType) -> Value:
        return Value(value.shape, dtype=dtype, encoding=self.encodings.exact(value) if dtype == INT8 else None)

    def _types_of(self, node: Node) -> Types:
        """Of its offers: that for its input as it is, or else one that is worth converting it for."""
        offers = self.offers.get(node.out, ())
        fitting = [types for types in offers if types.inputs == self._dtype_of(node.inputs[0])]
        return [*fitting, *(types for types in offers if types.weights != FLOAT32), FLOATS][0]

    def _with_types(self, node: Node) -> Node:
        x, types = node.inputs[0], self._types_of(node)
        encoding = self._input_encoding(node) if types == INTEGERS else None
        backend, problem = self.backends[node.side], Problem.of(node)._replace(types=types)
        if not backend.converts_input(problem):
            x = self._in_dtype(x, types.inputs, node)
        return node._replace(work=node.work._replace(types=types, encoding=encoding), inputs=(x, *node.inputs[1:]))

    def _in_dtype(self, value: Value, dtype: DType, reader: Node) -> Value:
        if self._dtype_of(value) == dtype:
            return value
        if (value, dtype) not in self.converted:
            encoding = self.encodings.covering(value) if dtype == INT8 else None
            converted = self.converted[value, dtype] = Value(value.shape, dtype=dtype, encoding=encoding)
            self.nodes.append(Node(Convert(), (self.narrowed.get(value, value),), converted, reader.side, reader.layer))
        return self.converted[value, dtype]

    def _result_dtype(self, node: Node, types: Types) -> DType:
        work, wish = node.work, self.wishes.get(node.out)
        if isinstance(work, View):
            return self._dtype_of(node.inputs[0])
        backend = self.backends[node.side]
        if wish is None or wish.dtype not in backend.narrow_dtypes or not isinstance(work, backend.writes_narrow):
            return FLOAT32
        if wish.dtype == INT8:
            return INT8 if self._can_write_bytes(node) else FLOAT32
        if isinstance(work, Convolve | Product):
            is_rounded_already = wish.dtype in types
        else:  # a formula may leave the dtype's range
            is_rounded_already = not isinstance(work, Map) and all(self._dtype_of(x) == wish.dtype for x in node.inputs)
        return wish.dtype if wish.use == _Use.MULTIPLIES or is_rounded_already else FLOAT32

    def _can_write_bytes(self, node: Node) -> bool:
        if isinstance(node.work, Copy):
            return self._dtype_of(node.inputs[0]) == INT8
        if isinstance(node.work, Join):
            return self._joins_bytes(node)
        return self.encodings.exact(node.out) is not None
