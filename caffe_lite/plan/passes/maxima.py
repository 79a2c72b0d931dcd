"""Has a max pooling start from the floor of the ReLU after it, which then has nothing left to do."""

import math

from caffe_lite.backend.base import Backends
from caffe_lite.ops import Value
from caffe_lite.ops.nodes import Pool
from caffe_lite.ops.value import Node
from caffe_lite.plan.graph import Graph
from caffe_lite.plan.passes.affine import channel_values, step_on


def floor_maxima(graph: Graph, backends: Backends) -> Graph:
    replacements: dict[Value, list[Node]] = {}
    for node in graph.nodes_of(Pool):
        reader = graph.sole_reader(node)
        if reader is None or node.work.kind != "max" or graph.asks_for_bytes(node):  # bytes are pooled as they are
            continue
        operation, other = step_on(node.out, reader)
        floor = channel_values(other, node.out)
        if operation == "at_least" and isinstance(floor, float) and node.work.floor < floor < math.inf:
            fused = node.absorbing([reader], node.work._replace(floor=floor), node.inputs)
            replacements |= {node.out: [fused], reader.out: []}
    return graph.with_replacements(replacements)
