"""Moves whatever formula is left after a convolution or a product into its kernel: any activation, in any order."""

from caffe_lite.backend.base import Backends
from caffe_lite.ops import Value
from caffe_lite.ops.epilogue import PerChannel, Tail
from caffe_lite.ops.formula import trace
from caffe_lite.ops.nodes import Convolve, Deconvolve, Product
from caffe_lite.ops.value import Map, Node
from caffe_lite.plan.graph import Graph
from caffe_lite.plan.passes.affine import channel_values


def make_tails(graph: Graph, backends: Backends) -> Graph:
    replacements: dict[Value, list[Node]] = {}
    ready = set(graph.inputs)
    for node in graph.nodes:
        reader = graph.sole_reader(node) if isinstance(node.work, (Convolve, Deconvolve, Product)) else None
        fused = _with_tail(node, reader, ready) if reader and reader.out not in replacements else None
        if fused:
            replacements |= {node.out: [fused], fused.out: []}
            ready.add(fused.out)
        ready.add(node.out)
    return graph.with_replacements(replacements)


def _with_tail(head: Node, reader: Node, ready: set[Value]) -> Node | None:
    """Besides the head's result, the formula may read values for each channel, and a residual that is `ready`."""
    work, x = head.work, head.out
    assert isinstance(work, (Convolve, Deconvolve, Product))
    if not isinstance(reader.work, Map) or reader.out.shape != x.shape:
        return None
    steps, numbers = trace(reader.work.formula(reader.inputs), len(reader.inputs))
    constants: list[PerChannel] = list(numbers)
    inputs, leaves = head.inputs, []
    for value in reader.inputs:
        if value is x:
            leaves.append(("tensor", (0,)))
        elif (values := channel_values(value, x)) is not None:
            leaves.append(("number", (len(constants),)))
            constants.append(values)
        elif value in ready and value.shape == x.shape and len(inputs) == 1 and not isinstance(work, Deconvolve):
            leaves.append(("tensor", (1,)))
            inputs = *inputs, value
        else:
            return None
    steps = tuple(leaves[operands[0]] if name == "tensor" else (name, operands) for name, operands in steps)
    if any(leaf not in steps for leaf in leaves):  # a formula that ignores an operand
        return None
    epilogue = work.epilogue._replace(tail=Tail(steps, tuple(constants)))
    return head.absorbing([reader], work._replace(epilogue=epilogue), inputs)
