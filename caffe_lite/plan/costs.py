"""How much arithmetic a graph stands for, whatever algorithm runs it."""

import math
from collections.abc import Iterable

from caffe_lite.ops import nodes
from caffe_lite.ops.value import Node


def flops_of(recorded: Iterable[Node]) -> int:
    """Of the sums of products, with a multiply-add as two. Elementwise work, pooling and resampling do not count."""
    return 2 * sum(map(_multiply_adds, recorded))


def _multiply_adds(node: Node) -> int:
    work = node.work
    if isinstance(work, nodes.Convolve | nodes.Product):
        return node.out.count * math.prod(work.weights.shape[1:])
    if isinstance(work, nodes.Deconvolve):
        return node.inputs[0].count * math.prod(work.weights.shape[1:])
    if isinstance(work, nodes.ConnectLocally):
        return node.out.count * math.prod(node.inputs[1].shape[1:3])
    return node.out.count * node.inputs[0].shape[1] if isinstance(work, nodes.Correlate) else 0
