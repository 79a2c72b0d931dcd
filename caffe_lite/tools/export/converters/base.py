"""What the converter for a kind of node is given."""

import functools
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

from caffe_lite.ops.value import Node
from caffe_lite.support.shapes import Shape
from caffe_lite.tools.export.graph import NeedsFixedSizes, OnnxGraph, Operand, Wire
from caffe_lite.tools.export.sizes import Sizes

Fact = TypeVar("Fact")


class Site(NamedTuple):
    """One node, as it was recorded at each shape."""

    recorded: Sequence[Node]
    inputs: Sequence[Wire]
    sizes: Sizes

    @property
    def graph(self) -> OnnxGraph:
        return self.sizes.graph

    @property
    def node(self) -> Node:
        return self.recorded[0]

    @property
    def x(self) -> Wire:
        return self.inputs[0]

    @property
    def shapes(self) -> list[Shape]:
        """Of its result."""
        return [node.out.shape for node in self.recorded]

    def each(self, fact: Callable[[Node], Fact]) -> tuple[Fact, ...]:
        return tuple(map(fact, self.recorded))

    def same(self, fact: Callable[[Node], Fact]) -> Fact:
        """For what ONNX can take only as a constant."""
        first, *others = self.each(fact)
        if any(other != first for other in others):
            raise NeedsFixedSizes
        return first

    def planes(self) -> tuple[Shape, Shape]:
        """The height and width of its first input, and of its result."""
        return self.same(lambda node: (node.inputs[0].shape[2:], node.out.shape[2:]))

    def filled(self, value: Operand) -> Wire:
        return self.graph.op("Expand", value, self.sizes.vector(self.shapes))


@functools.singledispatch
def convert(work: object, at: Site) -> Wire:
    raise NotImplementedError(type(work).__name__)
