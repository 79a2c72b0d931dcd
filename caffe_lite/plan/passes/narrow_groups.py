"""Joins neighbouring groups of a convolution in int8 until their outputs fill a vector. The new weights are zero."""

import numpy as np

from caffe_lite.backend.algorithms import Problem
from caffe_lite.backend.base import Backends
from caffe_lite.ops.nodes import Convolve
from caffe_lite.plan.graph import Graph


def widen_groups(graph: Graph, backends: Backends) -> Graph:
    replacements = {}
    for node in filter(graph.asks_for_bytes, graph.nodes_of(Convolve)):
        problem = Problem.of(node)
        joined = _groups_to_join(problem, backends[node.side].lanes)
        if joined > 1:
            weights = node.work.weights.rearranged(_along_the_diagonal, problem.groups, joined)
            replacements[node.out] = [node._replace(work=node.work._replace(weights=weights))]
    return graph.with_replacements(replacements)


def _groups_to_join(problem: Problem, lanes: int) -> int:
    if problem.is_depthwise and problem.groups >= 4:  # which has a kernel of its own
        return 1
    most = lanes // max(problem.outputs, 1)
    return max((count for count in range(1, most + 1) if problem.groups % count == 0), default=1)


def _along_the_diagonal(weights: np.ndarray, groups: int, joined: int) -> np.ndarray:
    outputs, inputs, *kernel = weights.shape
    wide = np.zeros((outputs, joined, inputs, *kernel), np.float32)
    wide[np.arange(outputs), np.arange(outputs) // (outputs // groups) % joined] = weights
    return wide.reshape(outputs, joined * inputs, *kernel)
