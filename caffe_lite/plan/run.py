"""Runs a stage on a net's blobs: from a private copy of its inputs, storing only the blobs that someone looks at."""

import itertools
import weakref
from collections.abc import Container, Sequence
from itertools import compress, repeat
from operator import attrgetter

from caffe_lite.blob import Blob
from caffe_lite.core.storage import Storage
from caffe_lite.errors import DeviceError
from caffe_lite.ops import Value
from caffe_lite.plan.recording import Recording
from caffe_lite.plan.stage import Stage
from caffe_lite.plan.times import PassTimes
from caffe_lite.support.interrupts import attributes, item, publish
from caffe_lite.support.locks import Lock, is_held_by_this_thread
from caffe_lite.support.memory import Block

LastRun = tuple[int, "Run | None"]  # when a layer last ran (0 is never), and the run that can remake its values

ticks = itertools.count(1)
_is_watched = attrgetter("is_watched")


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
        self.compute(tuple(owed.values()), [storage.room(value.count) for storage, value in owed.items()])
        publish([attributes(owed, "debt", repeat(None))])

    def compute(self, values: tuple[Value, ...], blocks: Sequence[Block]) -> None:
        recording = self.recording
        if is_held_by_this_thread(recording.workspace.device_lock):  # a signal's handler, in the middle of a pass
            recording = recording.on_cpu()
        try:
            recording.plan(values).program.run([*self.inputs, *blocks])
        except DeviceError:  # the device is full, or was left behind by a fork
            recording.on_cpu().plan(values).program.run([*self.inputs, *blocks])


class StageRunner:
    """A pass takes two steps, each of which an interrupt finds either made or not.

    First the inputs are copied, and all the blobs that it writes get their shapes and become owed. From then on they
    read as its results. Then the program runs, and the blobs that it has stored are no longer owed.
    """

    def __init__(self, stage: Stage, blobs: Sequence[Blob], used_elsewhere: Container[Storage]) -> None:
        self.stage = stage
        self._tops = [blobs[number] for number in stage.top_blobs]
        self._sources = [blobs[slot].storage for slot in stage.inputs]
        self._written = [blobs[slot].storage for slot in stage.written]
        # An input that is written in place is never owed: a user who writes to it next would lose that to a settle.
        self._owable = self._written[: len(set(stage.written) - set(stage.inputs))]
        self._references = list(map(weakref.ref, self._owable))
        self._always_stored = [index for index, storage in enumerate(self._written) if storage in used_elsewhere]
        self._always_stored += range(len(self._owable), len(self._written))
        self._spare: dict[int, Block] = {}

    def outputs_for(self, recording: Recording, wanted: Container[Storage]) -> tuple[Value, ...]:
        """Those of a pass in which nothing else is looked at."""
        stored = {*self._always_stored, *(index for index, storage in enumerate(self._owable) if storage in wanted)}
        return tuple(recording.results[index] for index in sorted(stored))

    def run(self, recording: Recording, last_runs: list[LastRun], times: PassTimes | None) -> None:
        stage, owable = self.stage, self._owable
        sources = [storage.read(value.count) for storage, value in zip(self._sources, recording.inputs)]
        with stage.lock:
            stored = sorted({*self._always_stored, *compress(range(len(owable)), map(_is_watched, owable))})
            outputs = tuple([recording.results[index] for index in stored])
            plan = stage.plan(recording, outputs, stepwise=times is not None)
            spare, self._spare = self._spare, {}  # given back at the end, so that a pass that fails lets go of them
            copies = [_reused(spare, ~index, len(values)) for index, values in enumerate(sources)]
            run = Run(recording, copies, self._references, stage.lock)
            publish([
                *[item(block.array, slice(len(values)), values) for block, values in zip(copies, sources)],
                attributes(self._tops, "sized", recording.sizing.sizes),
                attributes(owable, "debt", repeat(run)),
                item(last_runs, slice(stage.first, stage.stop), [(next(ticks), run)] * len(stage.links)),
            ])  # fmt: skip

            blocks, changes = [], []
            for index, value in zip(stored, outputs):
                count = value.count
                block = self._written[index].room(count)
                if index >= len(owable):
                    block, target = _reused(spare, index, count), block
                    changes.append(item(target.array, slice(count), block.array[:count]))
                blocks.append(block)
            if times is None:
                plan.program.run(copies + blocks)
            else:
                times.run(plan, copies + blocks)
            publish([*changes, attributes(map(self._written.__getitem__, stored), "debt", repeat(None))])
            self._spare = spare
            for storage in compress(owable, map(_is_watched, owable)):
                storage.keep_views_current()


def _reused(spare: dict[int, Block], key: int, count: int) -> Block:
    if key not in spare or len(spare[key].array) < count:
        spare[key] = Block.allocate(count)
    return spare[key]
