"""Runs a stage on a net's blobs: from a private copy of its inputs, storing only the blobs that someone looks at."""

import itertools
import weakref
from collections.abc import Collection, Container, Iterable, Sequence
from itertools import repeat
from operator import attrgetter, ne
from typing import NamedTuple

import numpy as np

from caffe_lite.blob import Blob, Size
from caffe_lite.core.storage import Clock, Storage, stirring
from caffe_lite.errors import DeviceError
from caffe_lite.ops import Value
from caffe_lite.plan.lowering import Plan
from caffe_lite.plan.recording import Recording
from caffe_lite.plan.stage import Stage
from caffe_lite.plan.times import PassTimes
from caffe_lite.support.interrupts import Change, attributes, item, only_if, publish
from caffe_lite.support.locks import Lock, is_held_by_this_thread
from caffe_lite.support.memory import Block

LastRun = tuple[int, "Run | None"]  # when a layer last ran (0 is never), and the run that can remake its values

ticks = itertools.count(1)
_is_watched = attrgetter("is_watched")
_stir = attrgetter("stir")


def _stirring(clocks: Iterable[Clock | None]) -> list[Change]:
    return [change for clock in clocks for change in stirring(clock)]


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
        publish([attributes(owed, "debt", repeat(None)), *_stirring({storage.clock for storage in owed})])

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
    run: Run
    stored: list[Storage]
    counts: list[int]  # of those
    stored_tops: dict[Blob, Size]
    asides: list[Block]  # where the inputs that are written in place are computed


class _LastPass(NamedTuple):
    prepared: _Prepared
    stirs: list[object]  # of the clocks, before it
    runs: list[LastRun]  # what it noted for the stage's layers


class StageRunner:
    """A pass takes two steps, each of which an interrupt finds either made or not.

    First the inputs are copied, and all the blobs that it writes get their shapes and become owed. From then on they
    read as its results. Then the program runs, and the blobs that it has stored are no longer owed.

    In a steady pass, the blobs that the last one did not store are still owed to its Run, which serves again.
    """

    def __init__(
        self, stage: Stage, blobs: Sequence[Blob], used_elsewhere: Container[Storage], read_later: frozenset[int]
    ) -> None:
        self.stage = stage
        self.read_later = read_later  # the blobs that the rest of the pass reads, by number
        self._tops = [blobs[number] for number in stage.top_blobs]
        self._sources = [blobs[slot].storage for slot in stage.inputs]
        self._owable = [blobs[slot].storage for slot in stage.written if slot not in stage.in_place]
        # These are never owed: a user who wrote to one next, through a view, would lose that to a settle.
        self._in_place = [blobs[slot].storage for slot in stage.written if slot in stage.in_place]
        self._references = list(map(weakref.ref, self._owable))
        self._always_stored = {storage for storage in self._owable if storage in used_elsewhere}
        self._clocks = list({blob.storage.clock for blob in self._tops})
        self._last: _LastPass | None = None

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
        last, self._last = self._last, None  # given back at the end: a pass that fails lets go of it
        layers, stirs = slice(self.stage.first, self.stage.stop), list(map(_stir, self._clocks))
        if last and last.runs == last_runs[layers] and last.stirs == stirs:
            steady = last.prepared
            watchable = steady.stored[: len(steady.stored) - len(self._in_place)]
        else:
            steady, watchable = None, self._owable
        key = recording, list(filter(_is_watched, watchable)), times is not None
        prepared = last.prepared if last and last.prepared.key == key else self._prepare(*key, last)
        run, stored_tops = prepared.run, prepared.stored_tops

        changes = [item(block.array, slice(len(values)), values) for block, values in zip(run.inputs, sources)]
        owing = [attributes(self._tops, "sized", recording.sizes), attributes(self._owable, "debt", repeat(run))]
        if prepared is steady:
            is_stirred = map(ne, map(list, [map(_stir, self._clocks)]), [stirs])  # by a signal's handler, just now
            changes += only_if(is_stirred, owing), attributes(stored_tops, "sized", stored_tops.values())
            changes.append(attributes(watchable, "debt", repeat(run)))
        else:
            changes += owing
            if not last or last.runs != last_runs[layers]:  # it may take blobs from a Run that is steady
                changes += _stirring(self._clocks)
        runs: list[LastRun] = [(next(ticks), run)] * len(self.stage.links)
        publish([*changes, item(last_runs, layers, runs)])

        self._store(prepared, times)
        self._last = _LastPass(prepared, stirs, runs)
        is_still_steady = prepared is steady and stirs == list(map(_stir, self._clocks))
        for storage in filter(_is_watched, watchable if is_still_steady else self._owable):
            storage.keep_views_current()

    def _store(self, prepared: _Prepared, times: PassTimes | None) -> None:
        _, plan, run, stored, counts, _, asides = prepared
        blocks = list(map(Storage.room, stored, counts))
        changes = [attributes(stored, "debt", repeat(None))]
        for index, aside in enumerate(asides, len(stored) - len(asides)):
            changes.append(item(blocks[index].array, slice(counts[index]), aside.array[: counts[index]]))
            blocks[index] = aside
        if times is None:
            plan.program.run([*run.inputs, *blocks])
        else:
            times.run(plan, [*run.inputs, *blocks])
        publish(changes)

    def _prepare(
        self, recording: Recording, watched: list[Storage], stepwise: bool, last: _LastPass | None
    ) -> _Prepared:
        outputs = self.outputs_for(recording, watched)
        plan = self.stage.plan(recording, tuple(outputs.values()), stepwise)
        copies = _reused(last.prepared.run.inputs if last else [], recording.inputs)
        asides = _reused(last.prepared.asides if last else [], [outputs[storage] for storage in self._in_place])
        run = Run(recording, copies, self._references, self.stage.lock)
        tops = {blob: size for blob, size in zip(self._tops, recording.sizes) if blob.storage in outputs}
        counts = [value.count for value in outputs.values()]
        return _Prepared((recording, watched, stepwise), plan, run, list(outputs), counts, tops, asides)


def _reused(blocks: Sequence[Block], values: Sequence[Value]) -> list[Block]:
    return [
        block if block and len(block.array) >= value.count else Block.allocate(value.count)
        for value, block in itertools.zip_longest(values, blocks)
    ]
