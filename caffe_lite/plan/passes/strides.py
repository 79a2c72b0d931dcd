"""Gives a strided convolution the stride 1, where Winograd then wins: squares of its input become channels."""

import math

import numpy as np

from caffe_lite import ops
from caffe_lite.backend.algorithms import Problem
from caffe_lite.backend.base import Backend, Backends
from caffe_lite.ops import Value, Window
from caffe_lite.ops.nodes import Convolve
from caffe_lite.ops.value import Node, record
from caffe_lite.plan.graph import Graph
from caffe_lite.support.shapes import ceil_div


def fold_strides(graph: Graph, backends: Backends) -> Graph:
    def suits(node: Node, work: Convolve, backend: Backend) -> bool:
        return not graph.asks_for_bytes(node) and _suits(node, work, backend)

    return graph.expanded(Convolve, suits, lambda node, work: _expand(node, work, graph), backends)


def _suits(node: Node, work: Convolve, backend: Backend) -> bool:
    kernel, stride = work.window.kernel[0], work.window.stride[0]
    if not 1 < stride < kernel or work.window != Window((kernel, kernel), (stride, stride), work.window.pad):
        return False
    problem = Problem.of(node)
    if not _pays(problem.enlarged, backend):
        return False
    backend.foresee(problem)  # another size may decide otherwise
    backend.foresee(_folded_problem(problem))
    return _pays(backend.as_ranked(problem), backend)


def _pays(problem: Problem, backend: Backend) -> bool:
    count = problem.batch * problem.groups * problem.inputs * math.prod(problem.size)
    cost = backend.winograd_cost(_folded_problem(problem)) + backend.folding_cost(count)
    return cost < backend.choices(problem)[0].cost


def _folded_problem(problem: Problem) -> Problem:
    stride = problem.window.stride[0]
    taps = ceil_div(problem.window.kernel[0], stride)
    size = problem.out_size[0] + taps - 1, problem.out_size[1] + taps - 1
    return problem._replace(inputs=problem.inputs * stride**2, size=size, window=Window((taps, taps)))


def _expand(node: Node, work: Convolve, graph: Graph) -> Value:
    x, *residual = node.inputs
    n, channels = x.shape[:2]
    stride = work.window.stride[0]
    folded = _folded_problem(Problem.of(node))
    height, width = folded.size
    # A square's values keep the order in which they lie: the net's inputs in planes, and its maps channels-last.
    # A group's channels must stay together, as they do in planes.
    inner = (1, 2, 3) if (x in graph.inputs and channels > 1) or folded.groups > 1 else (2, 3, 1)
    padded = ops.pad(x, (0, 0, *work.window.pad), (n, channels, height * stride, width * stride))
    squares = padded.reshape((n, channels, height, stride, width, stride)).permute(0, 1, 3, 5, 2, 4)
    x = ops.copy(squares.permute(0, *inner, 4, 5), (n, channels * stride**2, height, width))
    convolve = Convolve(work.weights.rearranged(_folded_weights, stride, inner), folded.window, work.epilogue)
    return record(convolve, (x, *residual), Value(node.out.shape))


def _folded_weights(w: np.ndarray, stride: int, inner: tuple[int, ...]) -> np.ndarray:
    outputs, channels, kernel, _ = w.shape
    taps = ceil_div(kernel, stride)
    w = np.pad(w, [(0, 0), (0, 0), (0, taps * stride - kernel), (0, taps * stride - kernel)])
    squares = w.reshape(outputs, channels, taps, stride, taps, stride).transpose(0, 1, 3, 5, 2, 4)
    return squares.transpose(0, *inner, 4, 5).reshape(outputs, -1, taps, taps)
