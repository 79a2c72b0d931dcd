"""Marks the maps that are too large for the cache and that only the next kernel reads.

A side may then run the two kernels row by row, so that such a map never exists whole.
"""

from itertools import pairwise

from caffe_lite.backend.base import Backends
from caffe_lite.core.dtypes import BYTES
from caffe_lite.ops.nodes import Convolve, Pool
from caffe_lite.plan.graph import Graph


def chain_rows(graph: Graph, backends: Backends) -> Graph:
    passing = frozenset(
        node.out
        for node, following in pairwise(graph.nodes)
        if isinstance(node.work, (Convolve, Pool))
        and isinstance(following.work, (Convolve, Pool))
        and node.out.count * BYTES[node.out.dtype] >= 4 * backends[node.side].cache_floats
        and graph.sole_reader(node) is following
    )
    return graph.replace(passing=passing) if passing else graph
