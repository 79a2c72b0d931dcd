"""Carries the diffs of a layer's tops back through its nodes, the last first."""

import functools
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence

import numpy as np

from caffe_lite.backend.program import Workspace
from caffe_lite.core.options import Options, get_num_threads
from caffe_lite.cpu.backend import CpuBackend
from caffe_lite.gradients import formulas, moves, sampling, windows  # noqa: F401  (they add their rules to `gradient`)
from caffe_lite.gradients.rules import Part, Site, gradient
from caffe_lite.gradients.step import Gradients, Step
from caffe_lite.layer import Blobs
from caffe_lite.ops import Value
from caffe_lite.ops.value import Recorder
from caffe_lite.plan.graph import Graph
from caffe_lite.plan.lowering import Plan, make_plan
from caffe_lite.plan.revision import Revision
from caffe_lite.plan.sketch import Sketch, sketch
from caffe_lite.support.memory import Block
from caffe_lite.support.recent import Recent

_REMEMBERED = 16  # shapes for each layer; DeepDream cycles through a handful of octaves

Shares = list[np.ndarray | Part]


def through_nodes(step: Step, forward: Callable[[Blobs, Blobs], None]) -> Gradients:
    """`forward` is the layer's Forward_cpu, as it is written in operations."""
    recorded, plans = _sketch_for(step, forward)
    step.require_tops([value.shape for value in recorded.tops[: len(step.top)]])
    wanted = {value for value, is_wanted in zip(recorded.bottoms, step.wanted) if is_wanted and value.count}
    following = set(wanted)
    for node in recorded.nodes:
        if node.out.count and not following.isdisjoint(node.inputs):
            following.add(node.out)

    shares: defaultdict[Value, Shares] = defaultdict(list)
    for value, blob in zip(recorded.tops, step.top):
        shares[value].append(blob.diff)
    values = _Forward(step, recorded, plans)
    for node in reversed(recorded.nodes):
        if node.out in following and node.out in shares:
            dy = _total(node.out, shares.pop(node.out))
            for which, value in enumerate(node.inputs):
                if value in following and (share := gradient(node.work, Site(node, dy, which, values))) is not None:
                    shares[value].append(share)
    if wanted.isdisjoint(shares) and not following.isdisjoint(recorded.tops):
        raise step.layer.error("its gradient is not implemented, since its tops change only in steps")
    return [_total(value, shares[value]) if flag else None for value, flag in zip(recorded.bottoms, step.wanted)]


def _total(value: Value, shares: Shares) -> np.ndarray:
    wholes = [share for share in shares if not isinstance(share, Part)]
    if wholes and len(wholes) == len(shares):
        return functools.reduce(np.add, wholes)
    total = np.zeros(value.shape, np.float32)
    for share in shares:
        where, values = share if isinstance(share, Part) else (..., share)
        total[where] += values
    return total


def _sketch_for(step: Step, forward: Callable[[Blobs, Blobs], None]) -> tuple[Sketch, dict[Hashable, Plan]]:
    """With the plans that were made for it. Both are kept for as long as the layer's settings and weights are."""
    layer, notes = step.layer, step.notes
    if "_sketches" not in notes or not notes["_sketches"][0].is_current():
        notes["_sketches"] = Revision([layer], (), step.edits), Recent(_REMEMBERED)
    revision, known = notes["_sketches"]
    carried = len(layer.carried_state())
    shapes = [blob.shape for blob in step.bottom] + [step.x(len(step.bottom) + i).shape for i in range(carried)]
    key = *shapes, len(step.top)
    if (found := known.get(key)) is None:
        found = known.add(key, (sketch(layer, shapes, len(step.top) + carried, revision.weights, forward), {}))
        revision.editables.accept_notes()
    return found


class _Forward:
    """The values inside a layer are made again, all at once, when a rule first asks for one."""

    def __init__(self, step: Step, recorded: Sketch, plans: dict[Hashable, Plan]) -> None:
        self.is_in_place = any(blob in step.top for blob in step.bottom)
        self._step = step
        self._recorded = recorded
        self._plans = plans
        self._inner: dict[Value, np.ndarray] = {}

    def array_of(self, value: Value) -> np.ndarray:
        bottoms, tops = self._recorded.bottoms, self._recorded.tops[: len(self._step.top)]
        if value.constant is not None:
            return value.array
        if value in bottoms:
            return self._step.x(bottoms.index(value))
        if value in tops:
            return self._step.y(tops.index(value))
        if not self._inner:
            inner = [node.out for node in self._recorded.nodes]
            arrays = [self._step.x(index) for index in range(len(bottoms))]
            results = self._run("inner", lambda: Graph(self._recorded.nodes, bottoms, inner), arrays)
            self._inner = dict(zip(inner, results))
        return self._inner[value]

    def run(self, operation: Callable[..., Value], x: np.ndarray, *settings: Hashable) -> np.ndarray:
        def record() -> Graph:
            recorder, given = Recorder(Options(threads=1), CpuBackend), Value(x.shape)
            result = recorder.run(operation, given, *settings)
            return Graph(recorder.nodes, [given], [result])

        return self._run((operation, x.shape, settings), record, [x])[0]

    def _run(self, name: Hashable, record: Callable[[], Graph], arrays: Sequence[np.ndarray]) -> list[np.ndarray]:
        layer, workspace = self._step.layer, self._step.workspace
        options = Options(get_num_threads(), direct_convolution=layer.options_scope.options.direct_convolution)
        if (name, options) not in self._plans:
            titles = {0: layer.message_title()}
            self._plans[name, options] = make_plan(record(), options, workspace or Workspace(), titles)
        graph, program = self._plans[name, options]
        results = [Block.allocate(value.count) for value in graph.outputs]
        program.run([*map(Block.over, arrays), *results])
        return [block.array.reshape(value.shape) for block, value in zip(results, graph.outputs)]
