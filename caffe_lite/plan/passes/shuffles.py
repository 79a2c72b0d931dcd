"""Folds ShuffleChannel into the weights of the convolutions after it, which can read channels in any order.

A shuffle, and each Slice, Concat and depthwise convolution that follows, only notes where its channels really lie.
A convolution then reads them in that order. What is left to copy is whole runs of channels, or nothing.
"""

from itertools import groupby

import numpy as np

from caffe_lite import ops
from caffe_lite.backend.algorithms import Problem
from caffe_lite.backend.base import Backends
from caffe_lite.ops import Value
from caffe_lite.ops.nodes import Convolve, Copy, Join
from caffe_lite.ops.value import Node, Recorder, View
from caffe_lite.plan.graph import Graph

Places = list[tuple[Value, int]]  # for each channel: the value that has it, and where
Run = tuple[Value, int, int]  # a value, the first of its channels, and their number

_TRANSPOSE = View("permute", (0, 2, 1, 3, 4))


def fold_shuffles(graph: Graph, backends: Backends) -> Graph:
    if not any(node.work == _TRANSPOSE for node in graph.nodes_of(View)):
        return graph
    folder = _Folder(graph, backends)
    for node in graph.nodes:
        folder.visit(node)
    if not folder.replacements:
        return graph
    return graph.with_replacements(folder.replacements).without_dead_nodes().replace(encodings=folder.encodings)


class _Folder:
    """A node that it has seen through stays in the graph, for any reader that needs the true order."""

    def __init__(self, graph: Graph, backends: Backends) -> None:
        self.backends = backends
        self.writers = {node.out: node for node in graph.nodes}
        self.encodings = dict(graph.encodings)
        self.places: dict[Value, Places] = {}
        self.replacements: dict[Value, list[Node]] = {}
        self.gathered: dict[tuple[object, ...], Value] = {}  # by the side and the runs

    def places_of(self, value: Value) -> Places:
        return self.places.get(value) or [(value, channel) for channel in range(value.shape[1])]

    def visit(self, node: Node) -> None:
        work = node.work
        if len(node.out.shape) != 4 or 0 in node.out.shape:
            return
        if shuffle := self._as_shuffle(node):
            x, groups = shuffle
            places, size = self.places_of(x), x.shape[1] // groups
            self.places[node.out] = [places[group * size + i] for i in range(size) for group in range(groups)]
        elif type(work) is Join and work.axis == 1 and any(part in self.places for part in node.inputs):
            self.places[node.out] = [place for part in node.inputs for place in self.places_of(part)]
        elif node.inputs and node.inputs[0] in self.places:
            if type(work) is View and work.kind == "narrow" and work.arguments[0] == 1:
                _, start, size, step = work.arguments
                self.places[node.out] = [self.places[node.inputs[0]][start + i * step] for i in range(size)]
            elif type(work) is Convolve:
                self._fold(node, work)

    def _as_shuffle(self, node: Node) -> tuple[Value, int] | None:
        """Its input and its number of groups, if the node ends a shuffle of channels."""
        turned = self.writers.get(node.inputs[0]) if type(node.work) in (Copy, View) else None
        if turned is None or type(turned.work) is not View or turned.work != _TRANSPOSE:
            return None
        split = self.writers.get(turned.inputs[0])
        if split is None or type(split.work) is not View or split.work.kind != "reshape":
            return None
        (x,), (n, groups, _, *size) = split.inputs, split.out.shape
        return (x, groups) if x.shape == node.out.shape == (n, x.shape[1], *size) else None

    def _fold(self, node: Node, work: Convolve) -> None:
        problem, places = Problem.of(node), self.places[node.inputs[0]]
        if problem.is_depthwise and len(node.inputs) > 1:  # its residual is in the true order
            return
        order = _reading_order(places, 1 if problem.is_depthwise else problem.groups)
        recorder = Recorder(self.backends.program.options, node.side)
        x = recorder.run(self._gather, node, [places[channel] for channel in order])
        if x is None:
            return
        copies = [part._replace(layer=node.layer) for part in recorder.nodes]
        if problem.is_depthwise:
            weights = work.weights.rearranged(_outputs_in_order, order)
            epilogue = work.epilogue.select(np.array(order))
            work, out = Convolve(weights, work.window, epilogue, keeps_ties=work.keeps_ties), Value(node.out.shape)
            self.replacements[node.out] = [*copies, node._replace(work=work, inputs=(x,), out=out), node]
            self.places[node.out] = [(out, place) for place in np.argsort(order).tolist()]
            if node.out in self.encodings:
                self.encodings[out] = self.encodings[node.out].select(np.array(order))
        else:
            prologue = work.prologue and work.prologue.select(np.array(order))
            work = work._replace(weights=work.weights.rearranged(_inputs_in_order, order), prologue=prologue)
            self.replacements[node.out] = [*copies, node._replace(work=work, inputs=(x, *node.inputs[1:]))]

    def _gather(self, node: Node, places: Places) -> Value | None:
        """One value with these channels, if that is cheap."""
        runs = _runs(places)
        key = node.side, *runs
        if key not in self.gathered:
            if groups := _transposed_blocks(runs):
                x = runs[0][0]
                blocks = x.reshape((x.shape[0], groups, len(runs) // groups, runs[0][2], *x.shape[2:]))
                self.gathered[key] = ops.copy(blocks.permute(0, 2, 1, 3, 4, 5), x.shape)
            elif len(runs) <= self.backends[node.side].most_small_copies:
                self.gathered[key] = ops.concatenate([x.narrow(1, start, size) for x, start, size in runs], 1)
        return self.gathered.get(key)


def _reading_order(places: Places, groups: int) -> tuple[int, ...]:
    """Each group's channels, in the order in which they lie."""
    ranks = {value: rank for rank, value in enumerate(dict.fromkeys(value for value, _ in places))}
    size = len(places) // groups
    return tuple(sorted(range(len(places)), key=lambda c: (c // size, ranks[places[c][0]], places[c][1])))


def _runs(places: Places) -> list[Run]:
    runs = []
    for (value, _), members in groupby(enumerate(places), lambda entry: (entry[1][0], entry[1][1] - entry[0])):
        channels = [channel for _, (_, channel) in members]
        runs.append((value, channels[0], len(channels)))
    return runs


def _transposed_blocks(runs: list[Run]) -> int:
    """If the runs read a value's (groups, others) blocks by columns, that number of groups; else 0."""
    x, _, size = runs[0]
    others = runs[1][1] // size if len(runs) > 1 else 0
    if not others or len(runs) * size != x.shape[1]:
        return 0
    groups = len(runs) // others
    by_columns = [(x, (group * others + other) * size, size) for other in range(others) for group in range(groups)]
    return groups if runs == by_columns else 0


def _outputs_in_order(weights: np.ndarray, order: tuple[int, ...]) -> np.ndarray:
    return weights[list(order)]


def _inputs_in_order(weights: np.ndarray, order: tuple[int, ...]) -> np.ndarray:
    inputs = weights.shape[1]
    by_group = zip(np.split(weights, len(order) // inputs), np.reshape(order, (-1, inputs)) % inputs)
    return np.concatenate([own[:, within] for own, within in by_group])
