"""Runs one segment: from a private copy of its inputs, storing only the blobs that someone is looking at."""

import weakref
from collections import OrderedDict
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from caffe_lite.blob import Shape
from caffe_lite.core.storage import Storage
from caffe_lite.errors import DeviceError
from caffe_lite.ops.program import Workspace
from caffe_lite.plan.graph import Segment, Sizing
from caffe_lite.plan.tracer import Backends, Conditions, Plan, Tracer
from caffe_lite.support.locks import ForkSafeLock
from caffe_lite.support.memory import Block, GrowingBlock

Cached = TypeVar("Cached")

_REMEMBERED = 64  # shapes, and recordings, for each stage


class Recent(Generic[Cached]):
    """The most recently used results. functools' caches would tie their owner into a reference cycle."""

    def __init__(self, limit: int = _REMEMBERED) -> None:
        self._entries: OrderedDict[Hashable, Cached] = OrderedDict()
        self._limit = limit

    def get(self, key: Hashable, make: Callable[[], Cached]) -> Cached:
        entry = self._entries.get(key)
        if entry is None:
            entry = self._entries[key] = make()
            if len(self._entries) > self._limit:
                self._entries.popitem(last=False)
        else:
            self._entries.move_to_end(key)
        return entry

    def clear(self) -> None:
        self._entries.clear()


class Stage:
    """Storages hold on to a stage while their values are owed, so it refers to them only weakly."""

    def __init__(
        self, segment: Segment, storages: Sequence[Storage], shared: frozenset[int],
        backends: Backends, workspace: Workspace, lock: ForkSafeLock,
    ) -> None:  # fmt: skip
        self.segment, self.backends, self.workspace, self.lock = segment, backends, workspace, lock
        self.written = {number: weakref.ref(storages[number]) for number in segment.outputs}
        self.shared = shared  # written here and used elsewhere too, so always stored
        self.snapshots = [GrowingBlock() for _ in segment.inputs]
        self.sizings: Recent[Sizing] = Recent()
        self.conditions: Recent[Conditions] = Recent()
        self.plans: Recent[Plan] = Recent()
        self.seen = -1  # the change that `conditions` are as of
        self._weights: object = None

    def sizing(self, input_shapes: tuple[Shape, ...]) -> Sizing:
        return self.sizings.get(input_shapes, lambda: self.segment.size(input_shapes))

    def tracer(self, conditions: Conditions) -> Tracer:
        return Tracer(self.segment, self.sizing(conditions.input_shapes), conditions, self.backends, self.workspace)

    def plan(
        self,
        conditions: Conditions,
        exports: frozenset[int],
        trace: Callable[[Tracer, frozenset[int]], Plan] = Tracer.trace,
    ) -> Plan:
        if conditions.weights != self._weights:  # let go of the old weights
            self.plans.clear()
            self._weights = conditions.weights
        return self.plans.get((conditions, exports, trace), lambda: trace(self.tracer(conditions), exports))

    def take_inputs(self, counts: Sequence[int], storages: Sequence[Storage]) -> None:
        for number, count, snapshot in zip(self.segment.inputs, counts, self.snapshots):
            storages[number].reserve(count)  # a blob that was never given a shape has no room yet
            values = storages[number].values()
            snapshot.at_least(count).array[:count] = values[:count]

    def blocks(self, plan: Plan, storages: Sequence[Storage] | Mapping[int, Storage]) -> list[Block]:
        """What the plan's program runs on."""
        return [snapshot.block for snapshot in self.snapshots] + [storages[n].overwrite() for n in plan.exports]

    def run(self, plan: Plan, storages: Sequence[Storage] | Mapping[int, Storage], owed: "Owed") -> None:
        try:
            plan.program.run(self.blocks(plan, storages))
        except BaseException:  # nobody may read a half-written blob
            for number in plan.exports:
                if number not in self.shared:
                    storages[number].pending = owed
            raise


@dataclass(eq=False, slots=True)
class Owed:
    """The values that a pass did not store. Reading one settles them all, by running the pass again."""

    stage: Stage
    conditions: Conditions

    def __call__(self, _: Storage) -> None:
        stage = self.stage
        with stage.lock:
            storages = {n: s for n, ref in stage.written.items() if (s := ref()) is not None and s.pending is self}
            if storages:
                try:
                    self._settle(self.conditions, storages)
                except DeviceError:  # the device is full, or was left behind by a fork
                    self._settle(self.conditions._replace(sides=("cpu",) * len(self.conditions.sides)), storages)

    def _settle(self, conditions: Conditions, storages: dict[int, Storage]) -> None:
        self.stage.run(self.stage.plan(conditions, frozenset(storages)), storages, self)
