"""Moves BatchNorm, Scale and ReLU before a pointwise convolution into its kernel, as DenseNet has them."""

from caffe_lite.backend.algorithms import Problem
from caffe_lite.backend.base import Backends
from caffe_lite.ops import Value
from caffe_lite.ops.epilogue import Epilogue
from caffe_lite.ops.nodes import Convolve
from caffe_lite.ops.value import Map, Node
from caffe_lite.plan.graph import Graph
from caffe_lite.plan.passes.epilogues import standard_run


def make_prologues(graph: Graph, backends: Backends) -> Graph:
    replacements: dict[Value, list[Node]] = {}
    tried: set[Value] = set()  # the rest of a run leads to the same reader as the whole of it
    for node in graph.nodes_of(Map):
        if node.out in tried or not backends[node.side].takes_prologues:
            continue
        x = next((value for value in node.inputs if value.constant is None), node.inputs[0])
        prologue, _, run = standard_run(graph, Epilogue(), node, x, residuals=())
        tried.update(step.out for step in run)
        reader = graph.sole_reader(run[-1]) if run else None
        if reader and _is_pointwise_on(reader, run[-1].out):
            layers = [layer for step in run for layer in step.layers]
            work = reader.work._replace(prologue=prologue._replace(measured=graph.encodings.get(run[-1].out)))
            fused = reader._replace(work=work, inputs=(x, *reader.inputs[1:]))
            replacements |= {step.out: [] for step in run}
            replacements[reader.out] = [fused._replace(absorbed=(*layers, *reader.absorbed))]
    return graph.with_replacements(replacements)


def _is_pointwise_on(node: Node, x: Value) -> bool:
    """Padding's zeros would come after the prologue."""
    return isinstance(node.work, Convolve) and node.inputs[0] is x and Problem.of(node).is_pointwise
