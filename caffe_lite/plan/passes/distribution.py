"""Applies the elementwise layers after a Concat of channels to each of its parts, whose kernels can then take them."""

from caffe_lite.backend.base import Backends
from caffe_lite.ops import Value, constant, per_channel
from caffe_lite.ops.nodes import Convolve, Join
from caffe_lite.ops.value import Map, Node
from caffe_lite.plan.graph import Graph
from caffe_lite.plan.passes.affine import channel_values


def push_through_joins(graph: Graph, backends: Backends) -> Graph:
    joins = [(node, run) for node in graph.nodes_of(Join) if (run := _channelwise_run(graph, node))]
    writers = {node.out: node for node in graph.nodes} if joins else {}
    replacements: dict[Value, list[Node]] = {}
    for join, run in joins:
        convolved = sum(part.shape[1] for part in join.inputs if _is_convolved(graph, writers, part))
        if 2 * convolved >= join.out.shape[1]:  # else the next layer's prologue is the better place
            replacements |= {step.out: [] for step in run}
            replacements[join.out] = _distributed(join, run)
    return graph.with_replacements(replacements)


def _channelwise_run(graph: Graph, join: Node) -> list[Node]:
    """The nodes after a join that read nothing but the one before, and values for each channel."""
    run, last = [], join
    while join.work == Join(1) and (node := graph.sole_reader(last)) and isinstance(node.work, Map):
        others = [value for value in node.inputs if value is not last.out]
        if node.out.shape != last.out.shape or any(channel_values(value, last.out) is None for value in others):
            break
        run.append(last := node)
    return run


def _is_convolved(graph: Graph, writers: dict[Value, Node], part: Value) -> bool:
    """Whether a convolution makes it, perhaps through some formulas, for the join alone."""
    node = writers.get(part)
    while node and isinstance(node.work, Map) and graph.sole_reader(node):
        node = writers.get(node.inputs[0])
    return node is not None and isinstance(node.work, Convolve) and graph.sole_reader(node) is not None


def _distributed(join: Node, run: list[Node]) -> list[Node]:
    nodes, results, start = [], [], 0
    for part in join.inputs:
        whole = join.out
        for step in run:
            nodes.append(_on_part(step, whole, part, start))
            whole, part = step.out, nodes[-1].out
        results.append(part)
        start += part.shape[1]
    return [*nodes, join._replace(inputs=tuple(results), out=run[-1].out)]


def _on_part(node: Node, whole: Value, part: Value, start: int) -> Node:
    renamed = {whole: part} | {assignment.out: Value(part.shape) for assignment in node.work.assignments}
    for value in node.inputs:
        if value is not whole:
            values = value.array.reshape(-1)
            own = values if len(values) == 1 else values[start : start + part.shape[1]]
            renamed[value] = per_channel(constant(own), part)
    return node.renamed(renamed)
