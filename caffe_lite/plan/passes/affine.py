"""Turns a run of constant scales and shifts, such as BatchNorm and Scale make, into one of each."""

import numpy as np

from caffe_lite.backend.base import Backends
from caffe_lite.ops import Value, constant, per_channel
from caffe_lite.ops.epilogue import Epilogue, PerChannel
from caffe_lite.ops.value import Assignment, Map, Node, Operation
from caffe_lite.plan.graph import Graph

_LARGEST_SHIFT = 256  # which float32 rounds by up to 1.5e-5


def fold_affine(graph: Graph, backends: Backends) -> Graph:
    replacements: dict[Value, list[Node]] = {}
    for node in graph.nodes_of(Map):
        if node.out in replacements:
            continue
        x = next((value for value in node.inputs if value.constant is None), node.inputs[0])
        epilogue, run = affine_run(graph, Epilogue(), node, x)
        if len(run) > 2:  # else it costs no more as it is
            replacements.update({step.out: [] for step in run})
            replacements[node.out] = [_scale_and_shift(x, epilogue, run)]
    return graph.with_replacements(replacements)


def affine_run(graph: Graph, epilogue: Epilogue, node: Node | None, x: Value) -> tuple[Epilogue, list[Node]]:
    """The nodes from this one on that only scale and shift x's channels, and the epilogue with their work added."""
    run = []
    while node is not None:
        operation, other = step_on(x, node)
        operand = channel_values(other, x) if operation in ("add", "subtract", "multiply", "divide") else None
        if operand is None:
            break
        if operation in ("add", "subtract"):
            epilogue = epilogue.then_add(operand if operation == "add" else -operand)
        else:
            scaled = epilogue.then_multiply(operand if operation == "multiply" else np.divide(1, operand))
            if _would_cancel_badly(epilogue.shift, scaled.shift):
                break
            epilogue = scaled
        run.append(node)
        x, node = node.out, graph.sole_reader(node)
    return epilogue, run


def _would_cancel_badly(shift: PerChannel | None, scaled: PerChannel | None) -> bool:
    """(x - mean) * factor is 0 where x is the mean, but x * factor - mean * factor keeps the rounding of both."""
    if shift is None or scaled is None:
        return False
    magnitudes = np.abs(scaled)
    if magnitudes.max(initial=0) <= _LARGEST_SHIFT:
        return False
    return bool(np.any(magnitudes > np.maximum(np.abs(shift), _LARGEST_SHIFT)))


def step_on(x: Value, node: Node) -> tuple[Operation, Value | float | None]:
    """The operation and its second operand, if the node is one operation on x that keeps its shape."""
    if isinstance(node.work, Map) and len(node.work.assignments) == 1 and node.out.shape == x.shape:
        _, operation, arguments = node.work.assignments[0]
        if len(arguments) == 2 and arguments[0] is x:
            return operation, arguments[1]
        if operation in ("add", "multiply"):
            return operation, arguments[0]
    return "", None


def channel_values(operand: Value | float | None, x: Value) -> PerChannel | None:
    """An operand that is known beforehand, and has one value for each of x's channels or one for all."""
    if not isinstance(operand, Value):
        return operand
    if operand.constant is None:
        return None
    count, channel_axis = operand.count, len(operand.shape) - len(x.shape) + 1
    if count == 1:
        return operand.constant.array.item()
    is_per_channel = 0 <= channel_axis < len(operand.shape) and operand.shape[channel_axis] == count
    return operand.constant.array.reshape(-1) if is_per_channel else None


def _scale_and_shift(x: Value, epilogue: Epilogue, run: list[Node]) -> Node:
    scale = per_channel(constant(1 if epilogue.scale is None else epilogue.scale), x)
    shift = per_channel(constant(0 if epilogue.shift is None else epilogue.shift), x)
    scaled = Value(x.shape)
    work = Map((Assignment(scaled, "multiply", (x, scale)), Assignment(run[-1].out, "add", (scaled, shift))))
    return run[0].absorbing(run[1:], work, (x, scale, shift))
