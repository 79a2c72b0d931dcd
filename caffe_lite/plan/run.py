"""Runs a stage on a net's blobs: from a private copy of its inputs, storing only the blobs that someone looks at."""

import itertools
import weakref
from collections.abc import Collection, Container, Sequence
from itertools import repeat
from operator import attrgetter, itemgetter
from typing import NamedTuple

import numpy as np

from caffe_lite.blob import Blob
from caffe_lite.core.storage import Storage
from caffe_lite.errors import DeviceError
from caffe_lite.ops import Value
from caffe_lite.plan.lowering import Plan
from caffe_lite.plan.recording import Recording
from caffe_lite.plan.stage import Stage
from caffe_lite.plan.times import PassTimes
from caffe_lite.support.interrupts import attributes, item, publish
from caffe_lite.support.locks import Lock, is_held_by_this_thread
from caffe_lite.support.memory import Block

LastRun = tuple[int, "Run | None"]  # when a layer last ran (0 is never), and the run that can remake its values

ticks = itertools.count(1)
_is_watched = attrgetter("is_watched")
_first = itemgetter(0)


class Run:
    """The debt of the blobs that a pass has not stored. Reading one settles them all, by running the graph again."""

    __slots__ = ("_storages", "inputs", "lock", "recording")

    def __init__(
        self, recording: Recording, inputs: Sequence[Block], storages: Sequence[weakref.ref[Storage]], lock: Lock
    ) -> None:
        self.recording = recording
        self.inputs = inputs
        self.lock = lock
        self._storages = storages  # weakly, since they refer to this

    def settle(self, _: Storage) -> None:
        alive = [(reference(), value) for reference, value in zip(self._storages, self.recording.results)]
        owed = {storage: value for storage, value in alive if storage is not None and storage.debt is self}
        self.remake(tuple(owed.values()), [storage.room(value.count) for storage, value in owed.items()])
        publish([attributes(owed, "debt", repeat(None))])

    def remake(self, values: tuple[Value, ...], blocks: Sequence[Block]) -> None:
        recording = self.recording
        if is_held_by_this_thread(recording.workspace.device_lock):  # a signal's handler, in the middle of a pass
            recording = recording.on_cpu()
        try:
            recording.plan(values).program.run([*self.inputs, *blocks])
        except DeviceError:  # the device is full, or was left behind by a fork
            recording.on_cpu().plan(values).program.run([*self.inputs, *blocks])


class _Prepared(NamedTuple):
    """What stays the same from one pass to the next, as long as the key does."""

    key: object
    plan: Plan
    copies: list[Block]  # of the inputs
    stored: list[tuple[Storage, int]]  # with their counts
    asides: list[Block]  # where the inputs that are written in place are computed


class StageRunner:
    """A pass takes two steps, each of which an interrupt finds either made or not.

    First the inputs are copied, and all the blobs that it writes get their shapes and become owed. From then on they
    read as its results. Then the program runs, and the blobs that it has stored are no longer owed.
    """

    def __init__(self, stage: Stage, blobs: Sequence[Blob], used_elsewhere: Container[Storage]) -> None:
        self.stage = stage
        self._tops = [blobs[number] for number in stage.top_blobs]
        self._sources = [blobs[slot].storage for slot in stage.inputs]
        self._owable = [blobs[slot].storage for slot in stage.written if slot not in stage.in_place]
        # These are never owed: a user who wrote to one next, through a view, would lose that to a settle.
        self._in_place = [blobs[slot].storage for slot in stage.written if slot in stage.in_place]
        self._references = list(map(weakref.ref, self._owable))
        self._always_stored = {storage for storage in self._owable if storage in used_elsewhere}
        self._prepared: _Prepared | None = None

    def outputs_for(self, recording: Recording, wanted: Collection[Storage]) -> dict[Storage, Value]:
        """What a pass stores."""
        stored = {*self._always_stored, *self._in_place, *wanted}
        return {
            storage: value
            for storage, value in zip(self._owable + self._in_place, recording.results)
            if storage in stored
        }

    def run(self, recording: Recording, last_runs: list[LastRun], times: PassTimes | None) -> None:
        sources = [storage.read(value.count) for storage, value in zip(self._sources, recording.inputs)]
        with self.stage.lock:
            self._run(recording, sources, last_runs, times)

    def _run(
        self, recording: Recording, sources: list[np.ndarray], last_runs: list[LastRun], times: PassTimes | None
    ) -> None:
        stage, owable = self.stage, self._owable
        prepared, self._prepared = self._prepared, None  # given back at the end: a pass that fails lets go of it
        watched = list(filter(_is_watched, owable))
        key = recording, watched, times is None
        if prepared is None or prepared.key != key:
            prepared = self._prepare(key, recording, watched, times is not None, prepared)
        _, plan, copies, stored, asides = prepared

        run = Run(recording, copies, self._references, stage.lock)
        changes = [item(block.array, slice(len(values)), values) for block, values in zip(copies, sources)]
        changes.append(attributes(self._tops, "sized", recording.sizes))
        changes.append(attributes(owable, "debt", repeat(run)))
        changes.append(item(last_runs, slice(stage.first, stage.stop), [(next(ticks), run)] * len(stage.links)))
        publish(changes)

        blocks = [storage.room(count) for storage, count in stored]
        changes = [attributes(map(_first, stored), "debt", repeat(None))]
        for index, aside in enumerate(asides, len(stored) - len(asides)):
            count = stored[index][1]
            changes.append(item(blocks[index].array, slice(count), aside.array[:count]))
            blocks[index] = aside
        if times is None:
            plan.program.run(copies + blocks)
        else:
            times.run(plan, copies + blocks)
        publish(changes)
        self._prepared = prepared
        for storage in filter(_is_watched, owable):
            storage.keep_views_current()

    def _prepare(
        self, key: object, recording: Recording, watched: list[Storage], stepwise: bool, earlier: _Prepared | None
    ) -> _Prepared:
        outputs = self.outputs_for(recording, watched)
        plan = self.stage.plan(recording, tuple(outputs.values()), stepwise)
        copies = _reused(earlier.copies if earlier else [], recording.inputs)
        asides = _reused(earlier.asides if earlier else [], [outputs[storage] for storage in self._in_place])
        return _Prepared(key, plan, copies, [(storage, value.count) for storage, value in outputs.items()], asides)


def _reused(blocks: Sequence[Block], values: Sequence[Value]) -> list[Block]:
    return [
        block if block and len(block.array) >= value.count else Block.allocate(value.count)
        for value, block in itertools.zip_longest(values, blocks)
    ]
