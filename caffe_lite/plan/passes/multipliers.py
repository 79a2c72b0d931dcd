"""Makes a convolution with one input and a few outputs in each group depthwise, by repeating its inputs."""

from caffe_lite import ops
from caffe_lite.backend.algorithms import Problem
from caffe_lite.backend.base import Backend, Backends
from caffe_lite.ops import Value
from caffe_lite.ops.nodes import Convolve
from caffe_lite.ops.value import Node, record
from caffe_lite.plan.graph import Graph


def repeat_inputs(graph: Graph, backends: Backends) -> Graph:
    return graph.expanded(Convolve, _suits, _expand, backends)


def _suits(node: Node, work: Convolve, backend: Backend) -> bool:
    if work.weights.shape[1] > 1:
        return False
    problem = Problem.of(node)
    if not 1 < problem.outputs < backend.lanes:  # a group that fills a vector needs no help
        return False
    repeated = problem._replace(groups=problem.groups * problem.outputs, outputs=1)
    return problem.groups > 1 and backend.choices(repeated)[0].algorithm.name == "depthwise"


def _expand(node: Node, work: Convolve) -> Value:
    x, *residual = node.inputs
    n, channels = node.out.shape[:2]
    repeated = ops.copy(x.repeated(2, channels // x.shape[1]), (n, channels, *x.shape[2:]))
    return record(work, (repeated, *residual), Value(node.out.shape))
