"""Gives weights and maps the types that their layers ask for, as far as the algorithms take them.

A map is stored in a narrow dtype only if all its readers ask for that, so a layer in float32 never has its inputs
rounded for another's sake. Its writer's epilogue then converts it. A reader that needs a dtype which the map lacks
converts in its prologue, or else gets a Convert before it.
"""

from enum import IntEnum
from typing import NamedTuple

from caffe_lite.backend.algorithms import Problem
from caffe_lite.backend.base import Backends
from caffe_lite.core.dtypes import FLOAT32, DType, Types
from caffe_lite.ops import Value
from caffe_lite.ops.nodes import Convert, Convolve, Copy, Join, Product
from caffe_lite.ops.value import Map, Node, View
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
        self.offers: dict[Value, list[Types]] = {}  # by the result of a node with weights
        self.wishes: dict[Value, _Wish | None] = dict.fromkeys(graph.outputs)  # what all of a value's readers agree on
        self.narrowed: dict[Value, Value] = {}
        self.converted: dict[tuple[Value, DType], Value] = {}
        self.nodes: list[Node] = []
        self.granted: set[int] = set()
        self.refusals: dict[int, str] = {}

    def ask_algorithms(self, node: Node) -> None:
        if node.side is None:
            return
        backend = self.backends[node.side]
        for layer in self.precisions.keys() & node.layers:
            if self.precisions[layer] not in backend.narrow_dtypes:
                self.refusals[layer] = f"its side has only {' and '.join((FLOAT32, *backend.narrow_dtypes))}"
        dtype = self.precisions.get(node.layer)
        if isinstance(node.work, Convolve | Product) and dtype in backend.narrow_dtypes and node.out.count:
            problem = Problem.of(node)
            self.offers[node.out] = backend.offers(problem, dtype)
            backend.foresee(problem._replace(types=Types(FLOAT32, dtype)))
            if not self.offers[node.out]:
                algorithm = backend.choices(problem)[0].algorithm.name
                self.refusals[node.layer] = f"the {algorithm} algorithm gains nothing from it at these sizes"

    def note_wishes(self, node: Node) -> None:
        for index, value in enumerate(node.inputs):
            wish = self._wish_of(node, index)
            others = self.wishes.get(value, wish)
            agree = wish and others and wish.dtype == others.dtype
            self.wishes[value] = min(wish, others) if agree else None  # type: ignore[type-var]

    def _wish_of(self, node: Node, index: int) -> _Wish | None:
        """What a node could take one of its inputs in."""
        if node.side is None:
            return self.wishes.get(node.out)
        work, backend = node.work, self.backends[node.side]
        if isinstance(work, View | Join | Copy):  # they only move values, for their own readers
            wish = self.wishes.get(node.out)
            return wish if wish and wish.dtype in backend.narrow_dtypes else None
        if isinstance(work, Convolve | Product) and index == 0:
            narrow = [types.inputs for types in self.offers.get(node.out, ()) if types.inputs != FLOAT32]
            return _Wish(narrow[0], _Use.MULTIPLIES) if narrow and not Problem.of(node).has_prologue else None
        dtype, *others = {self.precisions.get(layer, FLOAT32) for layer in node.layers}
        can_read = not others and dtype in backend.narrow_dtypes and isinstance(work, backend.reads_narrow)
        return _Wish(dtype, _Use.READS) if can_read else None

    def add(self, node: Node) -> None:
        offers = self.offers.get(node.out)
        node = node.renamed(self.narrowed)
        if offers:
            node = self._with_types(node, offers)
        dtype = self._result_dtype(node)
        if dtype != FLOAT32:
            self.narrowed[node.out] = Value(node.out.shape, dtype=dtype)
            node = node.renamed(self.narrowed)
        self.nodes.append(node)
        if isinstance(node.work, Convolve | Product):
            used = {node.work.types.weights}
        else:
            used = {value.dtype for value in (*node.inputs, node.out)}
        self.granted.update(layer for layer in node.layers if self.precisions.get(layer) in used)

    def _with_types(self, node: Node, offers: list[Types]) -> Node:
        x = node.inputs[0]
        types = next((types for types in offers if types.inputs == x.dtype), offers[0])
        has_prologues = self.backends[node.side].takes_prologues and Problem.of(node).is_pointwise
        if types.inputs != x.dtype and not has_prologues:
            if (x, types.inputs) not in self.converted:
                self.converted[x, types.inputs] = Value(x.shape, dtype=types.inputs)
                self.nodes.append(Node(Convert(), (x,), self.converted[x, types.inputs], node.side, node.layer))
            x = self.converted[x, types.inputs]
        return node._replace(work=node.work._replace(types=types), inputs=(x, *node.inputs[1:]))

    def _result_dtype(self, node: Node) -> DType:
        work, wish = node.work, self.wishes.get(node.out)
        if isinstance(work, View):
            return node.inputs[0].dtype
        backend = self.backends[node.side]
        if wish is None or wish.dtype not in backend.narrow_dtypes or not isinstance(work, backend.writes_narrow):
            return FLOAT32
        if isinstance(work, Convolve | Product):
            is_rounded_already = work.types.weights == wish.dtype
        else:  # a formula may leave the dtype's range
            is_rounded_already = not isinstance(work, Map) and all(x.dtype == wish.dtype for x in node.inputs)
        return wish.dtype if wish.use == _Use.MULTIPLIES or is_rounded_already else FLOAT32
