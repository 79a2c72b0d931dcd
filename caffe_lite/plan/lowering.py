"""From a graph to a plan: the passes run, values get their layouts, and each side picks its kernels."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from caffe_lite.backend import named_kernels  # noqa: F401  (it adds its rules to `lower`)
from caffe_lite.backend.base import Backend, Backends
from caffe_lite.backend.program import Origin, Program, Workspace
from caffe_lite.backend.rules import Task, lower
from caffe_lite.backend.tensor import Tensor
from caffe_lite.core.options import Options
from caffe_lite.cpu.backend import CpuBackend
from caffe_lite.errors import CaffeError, DeviceError, PlanAgain, with_title
from caffe_lite.ops import Value
from caffe_lite.ops.nodes import Softmax
from caffe_lite.ops.value import Map, Node, Recorder
from caffe_lite.plan.graph import Graph
from caffe_lite.plan.passes import PASSES
from caffe_lite.support.collector import collector_paused


class Plan(NamedTuple):
    graph: Graph  # after the passes. It keeps alive the weights that they rearranged.
    program: Program  # runs on a block for each of the graph's inputs, and then for each output


@collector_paused()
def make_plan(
    graph: Graph, options: Options, workspace: Workspace, titles: Mapping[int, str], stepwise: bool = False
) -> Plan:
    while True:
        with contextlib.suppress(PlanAgain):
            return _plan(graph, Program(workspace, options, titles), stepwise)


def _plan(graph: Graph, program: Program, stepwise: bool) -> Plan:
    backends = Backends(program)
    graph = rewritten(graph, backends)
    with _blaming_the_layer(program), np.errstate(all="ignore"):  # a weight may be infinite
        _Lowering(graph, backends).add_steps()
    program.link(stepwise)
    return Plan(graph.replace(), program)  # a copy, without the tables that the passes had it cache


def rewritten(graph: Graph, backends: Backends) -> Graph:
    """After the passes. Nothing is compiled, packed or run."""
    with _blaming_the_layer(backends.program):
        return Recorder(backends.program.options, None).run(_apply_passes, graph, backends)


def _apply_passes(graph: Graph, backends: Backends) -> Graph:
    for rewrite in PASSES:
        if rewrite.__name__ not in backends.program.options.skip_passes:
            graph = rewrite(graph, backends)
    return graph


@contextlib.contextmanager
def _blaming_the_layer(program: Program) -> Iterator[None]:
    try:
        yield
    except DeviceError as error:
        error.layer = program.origin.layer
        raise
    except CaffeError as error:
        raise with_title(error, program.titles.get(program.origin.layer, "")) from None


class _Lowering:
    def __init__(self, graph: Graph, backends: Backends) -> None:
        self.graph = graph
        self.backends = backends
        self.program = program = backends.program
        self.host = backends[CpuBackend]
        self.made: dict[Value, tuple[Backend, Tensor]] = {}
        self.crossed: dict[Value, Tensor] = {}  # on the other side
        self.wholes: dict[Value, Tensor] = {}  # of the joins that are written in place
        self.exits: dict[Value, list[Tensor]] = {}  # where each output is to be stored
        for value in graph.inputs:
            self.made[value] = self.host, Tensor.over(program.bind(value.count), value.shape)
        for value in graph.outputs:
            self.exits.setdefault(value, []).append(Tensor.over(program.bind(value.count), value.shape))

    def add_steps(self) -> None:
        for index, node in enumerate(self.graph.nodes):
            self.program.origin = Origin(index, node.layer, node.absorbed)
            backend = self.backends[node.side] if node.side else self._source(node.inputs[0])[0]
            result = self._lower(node, backend)
            if node.out in self.graph.passing:
                result.buffer.is_passing = True
            self.made[node.out] = backend, result
            for out in self.exits.pop(node.out, ()):
                backend.send(result, out)
        for value, outs in self.exits.items():  # inputs and constants that are outputs as they stand
            for out in outs:
                self.host.send(self._fetch(value, self.host), out)

    def _lower(self, node: Node, backend: Backend) -> Tensor:
        if 0 in node.out.shape:
            return backend.empty(node.out.shape)
        inputs = [self._fetch(value, backend) for value in node.inputs]
        return lower(node.work, Task(backend, node, inputs, self._home(node, backend, inputs)))

    def _source(self, value: Value) -> tuple[Backend, Tensor]:
        if value.constant is None:
            return self.made[value]
        return self.host, self.host.constant(value.constant, value.shape)

    def _fetch(self, value: Value, backend: Backend) -> Tensor:
        """A value on this side. It crosses at most once."""
        maker, tensor = self._source(value)
        if maker is backend or tensor.buffer.constant is not None:
            return tensor
        if value not in self.crossed:
            self.crossed[value] = maker.send(tensor) if backend is self.host else backend.receive(tensor)
        return self.crossed[value]

    def _home(self, node: Node, backend: Backend, inputs: Sequence[Tensor]) -> Tensor | None:
        value = node.out
        if value not in self.graph.homes:
            is_stored = value in self.exits and backend is self.host
            return self.exits[value][0] if is_stored and _writes_planes(node, inputs) else None
        whole, axis, start = self.graph.homes[value]
        if whole not in self.wholes:
            self.wholes[whole] = backend.room_for(whole)
        return self.wholes[whole].narrow(axis, start, value.shape[axis])


def _writes_planes(node: Node, inputs: Sequence[Tensor]) -> bool:
    """Whether its kernel can store in Caffe's order at no cost, and so needs no copy after it."""
    if isinstance(node.work, Map):
        return all(x.is_contiguous for x in inputs)
    return isinstance(node.work, Softmax)
