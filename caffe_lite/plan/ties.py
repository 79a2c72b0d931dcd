"""Where a picture is flat, Caffe's maps are flat to the last bit, and a pooling mask points to a window's first pixel.

So the convolutions before such a choice are marked, and get an algorithm that keeps equal values equal.
"""

from collections.abc import Collection

from caffe_lite.ops import Value
from caffe_lite.ops.nodes import Convolve, Deconvolve, PositionsOfMaxima
from caffe_lite.ops.value import Node


def keeping_ties(nodes: list[Node], layers: Collection[int]) -> list[Node]:
    """`layers` are those before a choice that a built-in layer makes, which may lie in a later stage."""
    if not layers and not any(map(_is_mask, nodes)):
        return nodes
    chosen_from: set[Value] = set()
    marked = []
    for node in reversed(nodes):
        if node.layer in layers or node.out in chosen_from or _is_mask(node):
            chosen_from.update(node.inputs)
            if isinstance(node.work, Convolve | Deconvolve):
                node = node._replace(work=node.work._replace(keeps_ties=True))
        marked.append(node)
    return marked[::-1]


def _is_mask(node: Node) -> bool:
    return type(node.work) is PositionsOfMaxima
