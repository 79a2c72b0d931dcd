"""The graph that a stage's layers make when Forward_cpu is called on stand-ins, and the plans made from it."""

import copy
import functools
import math
from collections.abc import Callable, Mapping

from caffe_lite.backend.base import Backends
from caffe_lite.backend.program import Program, Workspace
from caffe_lite.blob import Blob
from caffe_lite.core.dtypes import INT8
from caffe_lite.core.options import Options
from caffe_lite.core.weights import Weights
from caffe_lite.cpu.backend import CpuBackend
from caffe_lite.errors import CaffeError
from caffe_lite.layer import Blobs
from caffe_lite.ops import Value, full
from caffe_lite.ops.value import Recorder, Side, View, on
from caffe_lite.plan.flow import Flow, Shapes
from caffe_lite.plan.graph import Graph
from caffe_lite.plan.lowering import Plan, make_plan, rewritten
from caffe_lite.plan.precisions import asked_precisions
from caffe_lite.plan.scales import NO_SCALES, calibrated_positions, encodings_of
from caffe_lite.plan.ties import keeping_ties
from caffe_lite.support.recent import Recent

_PLANS = 8  # one for each set of values that is looked at
_LARGE = 1 << 18  # bytes; smaller forms of weights are not worth counting


class Recording:
    """It holds the weights and settings of its time, so it gives the same values whatever happens to the layers."""

    def __init__(
        self, flow: Flow, shapes: Shapes, options: Options, weights: Mapping[Blob, Weights], workspace: Workspace
    ) -> None:
        self.shapes = shapes
        self.options = options
        self.workspace = workspace
        self.titles = flow.titles
        recorder = _LayerRecorder(flow, shapes, options, weights)
        self.sizes = recorder.run(flow.sizing, shapes, recorder.record_layer).sizes  # of the flow's `top_blobs`
        self.nodes = keeping_ties(recorder.nodes, flow.before_choices)
        self.inputs = recorder.inputs  # for the flow's input slots
        self.input_counts = [value.count for value in self.inputs]
        self.results = [recorder.held[slot] for slot in flow.written]
        self.reads = recorder.reads  # by position: the values of the layer's bottoms
        self.writes = recorder.writes  # and of its tops
        calibrated = calibrated_positions(flow.layers, weights, options.calibration)
        self.encodings = encodings_of([(flow.layers[p], self.reads[p]) for p in calibrated], options.calibration)
        asked = asked_precisions(flow.layers, options)
        lacking = {position for position, dtype in asked.items() if dtype == INT8}.difference(calibrated)
        self.precisions = {position: dtype for position, dtype in asked.items() if position not in lacking}
        self.refusals = dict.fromkeys(lacking, NO_SCALES)
        self._plans: Recent[Plan] = Recent(_PLANS)

    def known_plan(self, outputs: tuple[Value, ...], stepwise: bool = False) -> Plan | None:
        return self._plans.get((outputs, stepwise))

    def plan(self, outputs: tuple[Value, ...], stepwise: bool = False) -> Plan:
        plan = self.known_plan(outputs, stepwise)
        if plan is None:
            plan = make_plan(self._graph(outputs), self.options, self.workspace, self.titles, stepwise)
            self._plans.add((outputs, stepwise), plan)
        return plan

    def rewritten(self, outputs: tuple[Value, ...]) -> Graph:
        """A plan's graph, without the work of making its program."""
        return rewritten(self._graph(outputs), Backends(Program(self.workspace, self.options, self.titles)))

    def _graph(self, outputs: tuple[Value, ...]) -> Graph:
        return Graph(
            self.nodes, self.inputs, outputs, self.precisions, refusals=self.refusals, encodings=self.encodings
        )

    def granted(self) -> set[int]:
        """The positions of the layers that its plans run in the precisions that they ask for."""
        return {position for _, plan in self._plans.latest_first() for position in plan.graph.granted}

    def packed_sizes(self) -> dict[int, int]:
        """The bytes of each large form of weights that its plans hold, by its identity."""
        plans = self._plans.latest_first()
        return {id(form): form.nbytes for _, plan in plans for form in plan.program.packed if form.nbytes >= _LARGE}

    def moved(self, sides: Mapping[int, Side]) -> "Recording":
        """With each layer on the side given for its position, and on the CPU if none is."""
        nodes = [node._replace(side=node.side and sides.get(node.layer, CpuBackend)) for node in self.nodes]
        return self.replace(nodes=nodes)

    def replace(self, **changes: object) -> "Recording":
        """A copy with other attributes, and so without the plans."""
        changed = copy.copy(self)
        vars(changed).update(changes, _plans=Recent(_PLANS))
        return changed

    def on_cpu(self) -> "Recording":
        return self if all(node.side in (CpuBackend, None) for node in self.nodes) else self.moved({})


class _LayerRecorder(Recorder):
    def __init__(self, flow: Flow, shapes: Shapes, options: Options, weights: Mapping[Blob, Weights]) -> None:
        super().__init__(options, CpuBackend, weights)
        self.flow = flow
        largest = sorted(zip(flow.input_blobs, shapes), key=lambda entry: math.prod(entry[1]))
        self.held = {flow.slot_of[blob]: Value(shape) for blob, shape in largest}  # by slot
        self.inputs = [self.held[slot] for slot in flow.inputs]
        self.reads: dict[int, list[Value]] = {}
        self.writes: dict[int, list[Value]] = {}
        self._sources: dict[Blob, Value] = {}  # what its slot held when each stand-in was given its value

    def record_layer(self, position: int, bottom: Blobs, top: Blobs) -> None:
        flow = self.flow
        layer, bottoms, tops = flow.links[position]
        self.layer = position
        reads = self.reads[position] = []
        for number, blob in zip(bottoms, bottom):
            held = self.held[flow.slot_of[number]]
            if self._sources.get(blob) is not held:
                self._sources[blob] = held
                blob.value = held if held.shape == blob.shape else on(None, _in_shape_of, blob, held)
            reads.append(blob.value)
        first = len(self.nodes)
        record_tops(functools.partial(flow.forward, layer), bottom, top)
        is_alias = position in flow.aliases
        writes = self.writes[position] = []
        for number, blob in zip(tops, top):
            if not is_alias:
                self.held[flow.slot_of[number]] = blob.value
            self._sources[blob] = self.held[flow.slot_of[number]]
            writes.append(blob.value)
        if is_alias and len(self.nodes) > first and top[0].count:
            self._leave_views_where_they_are(first)

    def _leave_views_where_they_are(self, first: int) -> None:
        """An alias does no work, so its side must not make a value cross."""
        if not all(isinstance(node.work, View) and node.work.kind == "reshape" for node in self.nodes[first:]):
            raise CaffeError("its tops share its bottom's memory, so it can only reshape; set aliases_bottom = False")
        self.nodes[first:] = [node._replace(side=None) for node in self.nodes[first:]]


def record_tops(forward: Callable[[Blobs, Blobs], None], bottom: Blobs, top: Blobs) -> None:
    """Have a layer give each top a value. It is not asked for empty ones."""
    if top and not any(blob.count for blob in top):
        for blob in top:
            blob.value = full(blob.shape, 0)
    else:
        forward(bottom, top)
    for blob in top:
        if not isinstance(blob.value, Value) or blob.value.shape != blob.shape:
            raise CaffeError(f"expected Forward_cpu to give a top a .value of shape {blob.shape}: {blob.value!r}")


def _in_shape_of(blob: Blob, value: Value) -> Value:
    """For one of several blobs that share their memory."""
    if blob.count > value.count:
        raise CaffeError(f"a bottom of shape {blob.shape} shares its memory with a blob of shape {value.shape}")
    if blob.count < value.count:
        value = value.reshape((value.count,)).narrow(0, 0, blob.count)
    return value.reshape(blob.shape)
