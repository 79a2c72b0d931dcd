"""Splits a convolution of a few groups into one for each, where only then Winograd applies and wins."""

import math

import numpy as np

from caffe_lite import ops
from caffe_lite.backend.algorithms import Problem
from caffe_lite.backend.base import Backend, Backends
from caffe_lite.ops import Value
from caffe_lite.ops.nodes import Convolve
from caffe_lite.ops.value import Node, record
from caffe_lite.plan.graph import Graph

_MOST_GROUPS = 4  # each has launches of its own, and those of many small groups cost more than Winograd saves


def split_groups(graph: Graph, backends: Backends) -> Graph:
    def suits(node: Node, work: Convolve, backend: Backend) -> bool:
        return not graph.asks_for_bytes(node) and _suits(node, work, backend)

    return graph.expanded(Convolve, suits, _expand, backends)


def _suits(node: Node, work: Convolve, backend: Backend) -> bool:
    groups = node.inputs[0].shape[1] // work.weights.shape[1]
    if not 1 < groups <= _MOST_GROUPS:
        return False
    problem = Problem.of(node)
    if backend.winograd_cost(problem.enlarged) < math.inf:  # this side's Winograd takes these groups as they are
        return False
    single = problem._replace(groups=1)
    if backend.winograd_cost(single.enlarged) == math.inf:
        return False
    backend.foresee(problem)  # another size may decide otherwise
    backend.foresee(single)
    return groups * backend.winograd_cost(single) < backend.choices(problem)[0].cost


def _expand(node: Node, work: Convolve) -> Value:
    problem = Problem.of(node)
    inputs, outputs = problem.inputs, problem.outputs
    x, *residual = node.inputs
    parts = []
    for group in range(problem.groups):
        first = group * outputs
        epilogue = work.epilogue.select(slice(first, first + outputs))
        convolve = Convolve(work.weights.rearranged(_outputs, first, outputs), work.window, epilogue)
        operands = x.narrow(1, group * inputs, inputs), *(y.narrow(1, first, outputs) for y in residual)
        parts.append(record(convolve, operands, Value((problem.batch, outputs, *problem.out_size))))
    return ops.concatenate(parts, 1)


def _outputs(weights: np.ndarray, first: int, count: int) -> np.ndarray:
    return weights[first : first + count]
