"""Drops the nodes that no output and no check depends on."""

from caffe_lite.ops.backend import Backends
from caffe_lite.ops.graph import Graph
from caffe_lite.ops.nodes import Check


def drop_unused(graph: Graph, backends: Backends) -> Graph:
    needed = set(graph.outputs)
    kept = []
    for node in reversed(graph.nodes):
        if node.out in needed or isinstance(node.work, Check):
            needed.update(node.inputs)
            kept.append(node)
    return graph if len(kept) == len(graph.nodes) else graph.replace(nodes=kept[::-1])
