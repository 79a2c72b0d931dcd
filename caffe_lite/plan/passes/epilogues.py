"""Moves the elementwise nodes after a convolution or a product into its kernel, which then stores only once."""

import math

from caffe_lite.ops import Value
from caffe_lite.ops.backend import Backends
from caffe_lite.ops.epilogue import Epilogue
from caffe_lite.ops.graph import Graph
from caffe_lite.ops.nodes import Convolve, Deconvolve, Product
from caffe_lite.ops.value import Node
from caffe_lite.plan.passes.affine import affine_run, channel_values, step_on


def make_epilogues(graph: Graph, backends: Backends) -> Graph:
    replacements: dict[Value, list[Node]] = {}
    ready = set(graph.inputs)
    for node in graph.nodes:
        work = node.work
        if isinstance(work, (Convolve, Deconvolve, Product)):
            epilogue, inputs, taken = _take_on(graph, node, work.epilogue, ready)
            if taken:
                replacements.update({step.out: [] for step in taken})
                replacements[node.out] = [node.absorbing(taken, work._replace(epilogue=epilogue), inputs)]
                ready.add(taken[-1].out)
        ready.add(node.out)
    return graph.with_replacements(replacements)


def _take_on(
    graph: Graph, head: Node, epilogue: Epilogue, ready: set[Value]
) -> tuple[Epilogue, tuple[Value, ...], list[Node]]:
    """The head's new epilogue and inputs, and the nodes whose work it does. A residual must be `ready` before it."""
    inputs = head.inputs
    epilogue, taken = affine_run(graph, epilogue, graph.sole_reader(head), head.out)
    last = taken[-1] if taken else head
    takes_residual = not isinstance(head.work, Deconvolve)  # whose pixels are put in order after its epilogue
    while (node := graph.sole_reader(last)) is not None:
        operation, other = step_on(last.out, node)
        operand = channel_values(other, last.out)
        if operation == "add" and isinstance(other, Value) and other in ready and other.shape == last.out.shape:
            if not takes_residual or len(inputs) > 1 or epilogue.has_activation:
                break
            inputs = *inputs, other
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
        last = node
    return epilogue, inputs, taken
