"""Nodes in the order in which they run."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

from caffe_lite.backend.base import Backend, Backends
from caffe_lite.backend.program import Origin
from caffe_lite.core.dtypes import INT8, DType
from caffe_lite.core.encoding import Encoding
from caffe_lite.ops.nodes import Check
from caffe_lite.ops.value import Map, Node, Recorder, Value, View, record

Kind = TypeVar("Kind")


class Home(NamedTuple):
    """Where a value is to be written: its share of a larger one."""

    whole: Value
    axis: int
    start: int


@dataclass(frozen=True, eq=False)
class Graph:
    """A pass gives a new one."""

    nodes: Sequence[Node]
    inputs: Sequence[Value]
    outputs: Sequence[Value]  # what someone looks at, which no pass may drop
    precisions: Mapping[int, DType] = field(default_factory=dict)  # that layers ask for, by position, besides float32
    granted: frozenset[int] = frozenset()  # the layers that run in those
    refusals: Mapping[int, str] = field(default_factory=dict)  # why others do not
    encodings: Mapping[Value, Encoding] = field(default_factory=dict)  # measured, for values that could be bytes
    homes: Mapping[Value, Home] = field(default_factory=dict)
    passing: frozenset[Value] = frozenset()  # maps that need never exist whole: their reader can take them row by row

    def replace(self, **changes: Any) -> "Graph":
        return replace(self, **changes)

    def with_replacements(self, replacements: Mapping[Value, Sequence[Node]]) -> "Graph":
        """With other nodes, or none, in the place of each one whose result is a key."""
        if not replacements:
            return self
        return self.replace(nodes=[part for node in self.nodes for part in replacements.get(node.out, (node,))])

    def without_dead_nodes(self) -> "Graph":
        """Without the nodes that serve no output and no check."""
        needed, kept = set(self.outputs), []
        for node in reversed(self.nodes):
            if node.out in needed or isinstance(node.work, Check):
                needed.update(node.inputs)
                kept.append(node)
        return self.replace(nodes=kept[::-1])

    def asks_for_bytes(self, node: Node) -> bool:
        """Of a side that has them."""
        return self.precisions.get(node.layer) == INT8 and node.side is not None and INT8 in node.side.narrow_dtypes

    def nodes_of(self, kind: type) -> list[Node]:
        return [node for node in self.nodes if type(node.work) is kind]

    @cached_property
    def private_readers(self) -> dict[Value, list[Node]]:
        """The readers of each value that is read and is no output."""
        readers: dict[Value, list[Node]] = {}
        for node in self.nodes:
            for value in node.inputs:
                readers.setdefault(value, []).append(node)
        for value in self.outputs:
            readers.pop(value, None)
        return readers

    def sole_reader(self, node: Node) -> Node | None:
        """The one node, on the same side, that a node's result serves."""
        readers = self.private_readers.get(node.out, ())
        return readers[0] if len(readers) == 1 and readers[0].side is node.side else None

    def expanded(
        self,
        kind: type[Kind],
        suits: Callable[[Node, Kind, Backend], bool],
        expand: Callable[[Node, Kind], Value],
        backends: Backends,
    ) -> "Graph":
        """With each node of a kind that `suits` replaced by the operations that `expand` calls."""
        replacements = {}
        for node in self.nodes:
            work = node.work
            if type(work) is kind and 0 not in node.out.shape and suits(node, work, backends[node.side]):
                backends.program.origin = Origin(layer=node.layer)  # for the blame
                recorder = Recorder(backends.program.options, node.side)
                result = recorder.run(expand, node, work)
                if recorder.nodes[-1].out is not result or isinstance(recorder.nodes[-1].work, Map):
                    recorder.run(record, View("reshape", (result.shape,)), (result,), node.out)
                parts = [part._replace(layer=node.layer, absorbed=node.absorbed) for part in recorder.nodes]
                replacements[node.out] = [*parts[:-1], parts[-1]._replace(out=node.out)]
        return self.with_replacements(replacements)
