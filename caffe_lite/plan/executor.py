"""Runs a range of a net's layers: recordable stretches as stages, and the layers between them on the host."""

import functools
import itertools
from collections.abc import Iterable, Sequence
from typing import NamedTuple, Protocol

from caffe_lite.blob import Blob, BlobVec, Shape
from caffe_lite.core import changes, settings
from caffe_lite.core.recordable import RecordableLayer
from caffe_lite.core.storage import Storage
from caffe_lite.core.weights import Weights
from caffe_lite.errors import CaffeError, DeviceError
from caffe_lite.layer import Layer, Placement
from caffe_lite.ops import Ops
from caffe_lite.ops.program import Workspace
from caffe_lite.plan.graph import Node, Segment, Sizing
from caffe_lite.plan.stage import Owed, Recent, Stage
from caffe_lite.plan.tracer import Conditions, Plan
from caffe_lite.support.locks import ForkSafeLock


class Placer(Protocol):
    """Decides where recordable layers run."""

    def backend(self, side: str) -> type[Ops]: ...

    def place(self, stage: Stage, input_shapes: tuple[Shape, ...]) -> list[Placement]: ...

    def fall_back(self, stage: Stage, input_shapes: tuple[Shape, ...], error: DeviceError) -> None:
        """Move at least one layer off the device, or raise."""


class HostCall(NamedTuple):
    position: int
    layer: Layer
    bottom: BlobVec
    top: BlobVec


class Executor:
    def __init__(self, nodes: Sequence[Node], blobs: Sequence[Blob], placer: Placer) -> None:
        self.nodes, self.blobs, self.placer = list(nodes), list(blobs), placer
        self.lock, self.workspace = ForkSafeLock(), Workspace()
        self.storages: list[Storage] = []
        self._storage_of: list[int] = []
        self._recordable: list[bool] = []
        self._users: dict[int, tuple[int, int]] = {}  # by storage: the first and the last layer that touch it
        self._routes: Recent[list[Stage | HostCall]] = Recent(16 + len(nodes))  # callbacks run each layer alone
        self._watched: set[int] = set()  # storages that were read since the last pass, or have a live view
        self._weights: dict[int, tuple[Weights, ...]] = {}
        self._editable: list[RecordableLayer] = []  # layers with a parameter that has a live view
        self._seen = -1
        # For `backward`: when each layer last ran (0 is never), and the pass that can remake its values.
        self.last_runs: list[tuple[int, Owed | None]] = [(0, None)] * len(nodes)
        self._ticks = itertools.count(1)
        self._state = {}
        for position, node in enumerate(nodes):
            state = node.layer.state if isinstance(node.layer, RecordableLayer) else ()
            self._state[position] = tuple(range(len(self.blobs), len(self.blobs) + len(state)))
            self.blobs += state
        self._state_blobs = self.blobs[len(blobs) :]
        self._look_at_structure()

    def forward(self, first: int, last: int, wanted: Iterable[int] = ()) -> None:
        """Run layers `first` to `last`, both included. `wanted` are blobs that the caller is about to read."""
        with self.lock:
            observed = self.begin_pass(wanted)
            carried = [(blob, blob.data.copy()) for blob in self._state_blobs]
            try:
                for part in self.route(first, last):
                    if isinstance(part, Stage):
                        self.run_stage(part, observed)
                    else:
                        self.run_on_host(part)
            except BaseException:  # a failed pass does not count as steps of a sequence
                for blob, values in carried:
                    blob.reshape(values.shape)
                    blob.data[...] = values
                raise

    def reshape(self) -> None:
        with self.lock:
            self._refresh()
            for part in self.route(0, len(self.nodes) - 1):
                if isinstance(part, Stage):
                    self._resize(part.sizing(self.input_shapes(part)))
                else:
                    part.layer.Reshape(part.bottom, part.top)

    def placements(self) -> list[Placement]:
        with self.lock:
            self._refresh()
            found: list[Placement] = []
            for part in self.route(0, len(self.nodes) - 1):
                if isinstance(part, Stage):
                    found += self.placer.place(part, self.input_shapes(part))
                else:
                    found.append(part.layer.placement(part.bottom, part.top))
            return found

    def begin_pass(self, wanted: Iterable[int] = ()) -> set[int]:
        """Take note of changed flags and edited weights. Return the storages that the pass must store."""
        self._refresh()
        observed = self._watched.copy()
        self._watched.difference_update([number for number in observed if not self.storages[number].is_lent])
        observed.update([self._storage_of[blob] for blob in wanted])
        return observed

    def route(self, first: int, last: int) -> list[Stage | HostCall]:
        return self._routes.get((first, last), lambda: self._split(first, last))

    def input_shapes(self, stage: Stage) -> tuple[Shape, ...]:
        return tuple([self.blobs[number]._shape for number in stage.segment.input_blobs])

    def conditions(self, stage: Stage, shapes: tuple[Shape, ...]) -> Conditions:
        def decide() -> Conditions:
            sides = tuple(placement.backend for placement in self.placer.place(stage, shapes))
            weights = tuple(self._weights[operation.position] for operation in stage.segment.operations)
            return Conditions(shapes, sides, weights, settings.get_precision(), settings.get_num_threads())

        if stage.seen != self._seen:
            stage.conditions.clear()
            stage.seen = self._seen
        return stage.conditions.get(shapes, decide)

    def plan(self, stage: Stage, conditions: Conditions, exports: frozenset[int]) -> Plan:
        return stage.plan(conditions, exports)

    def run_on_host(self, call: HostCall) -> None:
        self.last_runs[call.position] = next(self._ticks), None
        try:
            call.layer.Forward(call.bottom, call.top)
        except CaffeError as error:
            named = call.layer.named(error)
            raise named from None if named is not error else error.__cause__

    def run_stage(self, stage: Stage, observed: set[int]) -> None:
        shapes = self.input_shapes(stage)  # asked once: resizing changes those of a recurrent state
        exports, sizing = stage.shared | (stage.written.keys() & observed), stage.sizing(shapes)
        stage.take_inputs(sizing.input_counts, self.storages)
        self._resize(sizing)
        while True:
            conditions = self.conditions(stage, shapes)
            owed = Owed(stage, conditions)
            first, count = stage.segment.operations[0].position, len(stage.segment.operations)
            self.last_runs[first : first + count] = [(next(self._ticks), owed)] * count
            for number in stage.written.keys() - exports:
                self.storages[number].pending = owed
            try:
                return stage.run(self.plan(stage, conditions, exports), self.storages, owed)
            except DeviceError as error:
                self.placer.fall_back(stage, conditions.input_shapes, error)
                stage.conditions.clear()

    def _resize(self, sizing: Sizing) -> None:
        for number, shape, count in sizing.results:
            blob = self.blobs[number]
            if blob._shape is not shape or blob._count != count:  # () is also the shape of a blob that has none yet
                blob._resize(shape, count)

    def _refresh(self) -> None:
        for layer in self._editable:
            layer.frozen_weights()  # notes a change if it finds one
        if self._seen != changes.current:
            now = changes.current
            self._look_at_structure()
            recorded = {
                p: n.layer
                for p, n in enumerate(self.nodes)
                if self._recordable[p] and isinstance(n.layer, RecordableLayer)
            }
            self._weights = {position: layer.frozen_weights() for position, layer in recorded.items()}
            self._editable = [
                layer for layer in recorded.values() if any(b._storage.may_be_edited for b in layer.blobs)
            ]
            self._seen = now

    def _look_at_structure(self) -> None:
        numbers: dict[Storage, int] = {}
        storage_of = [numbers.setdefault(blob._storage, len(numbers)) for blob in self.blobs]
        recordable = [isinstance(node.layer, RecordableLayer) and node.layer.is_recordable for node in self.nodes]
        if (list(numbers), storage_of, recordable) == (self.storages, self._storage_of, self._recordable):
            return
        self.storages, self._storage_of, self._recordable = list(numbers), storage_of, recordable
        self._routes.clear()
        self._users = {}
        for position, node in enumerate(self.nodes):
            for number in (storage_of[blob] for blob in (*node.bottoms, *node.tops)):
                self._users[number] = self._users.get(number, (position,))[0], position
        self._watched = {number for number, storage in enumerate(self.storages) if storage.is_lent}
        for number, storage in enumerate(self.storages):
            storage.on_lend = functools.partial(self._watched.add, number)

    def _split(self, first: int, last: int) -> list[Stage | HostCall]:
        route: list[Stage | HostCall] = []
        for recordable, group in itertools.groupby(range(first, last + 1), self._recordable.__getitem__):
            if recordable:
                route.append(self._stage(list(group)))
                continue
            for position in group:
                layer, *sides = self.nodes[position]
                route.append(HostCall(position, layer, *(BlobVec(self.blobs[n] for n in side) for side in sides)))
        return route

    def _stage(self, positions: list[int]) -> Stage:
        nodes = []
        for position in positions:
            layer, bottoms, tops = self.nodes[position]
            nodes.append((position, Node(layer, bottoms + self._state[position], tops + self._state[position])))
        segment = Segment(nodes, self._storage_of)
        shared = frozenset(
            number
            for number in segment.outputs
            if number in segment.inputs
            or self._users[number][0] < positions[0]
            or self._users[number][1] > positions[-1]
        )
        return Stage(segment, self.storages, shared, self.placer.backend, self.workspace, self.lock)
