"""Has the parts of a Concat written straight into their places, so that it has nothing to copy."""

from caffe_lite.backend.base import Backends
from caffe_lite.ops import Value
from caffe_lite.ops.nodes import Convert, Convolve, Copy, Join, Pool
from caffe_lite.ops.value import Map, Node
from caffe_lite.plan.graph import Graph, Home


def join_in_place(graph: Graph, backends: Backends) -> Graph:
    joins = [node for node in graph.nodes_of(Join) if _can_write_in_place(node)]
    if not joins:
        return graph
    writers = {node.out: node.side for node in graph.nodes if _can_write_in_place(node)}
    homes: dict[Value, Home] = {}
    for join in reversed(joins):  # an outer join first, since an inner one lies within it
        axis = _free_axis(join.out)
        own = homes.get(join.out) or Home(join.out, axis, 0)
        start = own.start
        for part in join.inputs:
            if part not in homes and writers.get(part) is join.side and part.dtype == join.out.dtype:
                homes[part] = Home(own.whole, axis, start)
                homes[join.out] = own
            start += part.shape[axis]
    return graph.replace(homes=homes)


def _free_axis(value: Value) -> int:
    """The axis whose slices still have the layout that kernels want: a map's channels, or else the first."""
    return 1 if len(value.shape) == 4 else 0


def _can_write_in_place(node: Node) -> bool:
    if isinstance(node.work, Join):
        return node.work.axis == _free_axis(node.out)
    return isinstance(node.work, (Convolve, Pool, Map, Copy, Convert))
