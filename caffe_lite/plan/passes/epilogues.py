"""Moves the elementwise nodes after a convolution or a product into its kernel, which then stores only once."""

import math
from collections.abc import Container

from caffe_lite.backend.base import Backends
from caffe_lite.ops import Value
from caffe_lite.ops.epilogue import Epilogue
from caffe_lite.ops.nodes import Convolve, Deconvolve, Product
from caffe_lite.ops.value import Node
from caffe_lite.plan.graph import Graph
from caffe_lite.plan.passes.affine import affine_run, channel_values, step_on


def make_epilogues(graph: Graph, backends: Backends) -> Graph:
    replacements: dict[Value, list[Node]] = {}
    ready = set(graph.inputs)
    for node in graph.nodes:
        work = node.work
        if isinstance(work, (Convolve, Deconvolve, Product)):
            # A deconvolution's pixels are put in order after its epilogue, so it can take no residual.
            residuals = () if isinstance(work, Deconvolve) else ready
            epilogue, residual, taken = standard_run(graph, work.epilogue, graph.sole_reader(node), node.out, residuals)
            inputs = node.inputs if residual is None else (*node.inputs, residual)
            if taken:
                replacements.update({step.out: [] for step in taken})
                replacements[node.out] = [node.absorbing(taken, work._replace(epilogue=epilogue), inputs)]
                ready.add(taken[-1].out)
        ready.add(node.out)
    return graph.with_replacements(replacements)


def standard_run(
    graph: Graph, epilogue: Epilogue, node: Node | None, x: Value, residuals: Container[Value]
) -> tuple[Epilogue, Value | None, list[Node]]:
    """The nodes from this one on that an epilogue's own steps can do to x. Before them: the epilogue with their work
    added, and its residual, which is one of the values given."""
    residual = None
    epilogue, taken = affine_run(graph, epilogue, node, x)
    if taken:
        x, node = taken[-1].out, graph.sole_reader(taken[-1])
    while node is not None:
        operation, other = step_on(x, node)
        operand = channel_values(other, x)
        if operation == "add" and isinstance(other, Value) and other in residuals and other.shape == x.shape:
            if residual is not None or epilogue.has_activation:
                break
            residual = other
        elif operation == "leaky" and operand is not None and not epilogue.has_activation:
            epilogue = epilogue._replace(slope=operand)
        elif operation == "at_least" and isinstance(operand, float) and operand < math.inf:
            if epilogue.has_activation:
                break
            epilogue = epilogue._replace(low=operand)
        elif operation == "at_most" and isinstance(operand, float) and epilogue.low <= operand <= epilogue.high:
            epilogue = epilogue._replace(high=operand)
        else:
            break
        taken.append(node)
        x, node = node.out, graph.sole_reader(node)
    return epilogue, residual, taken
