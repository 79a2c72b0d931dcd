"""Merges elementwise nodes into one formula, wherever the values between them serve nothing else."""

from caffe_lite.backend.base import Backends
from caffe_lite.ops import Value
from caffe_lite.ops.value import Map, Node
from caffe_lite.plan.graph import Graph

_MOST_OPERANDS = 6  # an LSTM's cell has five; each is a stream from memory, and a pointer in a register
_MOST_NODES = 32  # which bounds the time to compile a formula


def merge_maps(graph: Graph, backends: Backends) -> Graph:
    root_of: dict[Value | None, Node] = {}
    members: dict[Value, list[Node]] = {}  # by the root's result; the last to run comes first
    operands: dict[Value, set[Value]] = {}
    for node in reversed(graph.nodes_of(Map)):
        root = _common_root(graph, node, root_of)
        if root is not None:
            merged = operands[root.out] - {node.out} | set(node.inputs)
            if len(merged) <= _MOST_OPERANDS and len(members[root.out]) < _MOST_NODES:
                root_of[node.out] = root
                members[root.out].append(node)
                operands[root.out] = merged
                continue
        root_of[node.out] = node
        members[node.out] = [node]
        operands[node.out] = set(node.inputs)
    replacements: dict[Value, list[Node]] = {}
    for out, group in members.items():
        if len(group) > 1:
            replacements.update({node.out: [] for node in group})
            replacements[out] = [_as_one(group[::-1])]
    return graph.with_replacements(replacements)


def _common_root(graph: Graph, node: Node, root_of: dict[Value | None, Node]) -> Node | None:
    """The formula that all of the node's readers are part of, if it is on the same side and no larger."""
    roots = [root_of.get(reader.out) for reader in graph.private_readers.get(node.out, ())]
    root = roots[0] if roots else None
    if root is None or any(other is not root for other in roots):
        return None
    return root if root.side is node.side and root.out.shape == node.out.shape else None


def _as_one(group: list[Node]) -> Node:
    inner = {node.out for node in group}
    inputs = tuple({value: None for node in group for value in node.inputs if value not in inner})
    assignments = tuple(step for node in group if isinstance(node.work, Map) for step in node.work.assignments)
    return group[0].absorbing(group[1:], Map(assignments), inputs)
