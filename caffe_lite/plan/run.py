"""Runs a stage on a net's blobs: from a private copy of its inputs, storing only the blobs that someone looks at."""

import weakref
from collections.abc import Collection, Container, Mapping, Sequence
from operator import attrgetter
from typing import NamedTuple

from caffe_lite.blob import Blob
from caffe_lite.core.ledger import Ledger
from caffe_lite.core.moments import now
from caffe_lite.core.storage import Storage
from caffe_lite.errors import DeviceError
from caffe_lite.ops import Value
from caffe_lite.plan.lowering import Plan
from caffe_lite.plan.recording import Recording
from caffe_lite.plan.stage import Stage
from caffe_lite.plan.times import PassTimes
from caffe_lite.support.interrupts import publish
from caffe_lite.support.locks import Lock, is_held_by_this_thread
from caffe_lite.support.memory import Block
from caffe_lite.support.shapes import Size

_is_watched = attrgetter("is_watched")


class Run(NamedTuple):
    """An entry of the ledger: all that is needed to make some layers' tops again. A host layer's has no recording."""

    moment: int
    positions: range
    lock: Lock
    recording: Recording | None = None
    inputs: Sequence[Block] = ()
    sizes: Mapping[weakref.ref[Blob], Size] = {}
    values: Mapping[weakref.ref[Storage], Value] = {}

    def settle(self, _: Storage) -> None:
        """Reading one blob that was not stored brings them all."""
        alive = [(reference(), value) for reference, value in self.values.items()]
        owed = {storage: value for storage, value in alive if storage and storage.debt is self}
        self.remake(tuple(owed.values()), [storage.room(value.count) for storage, value in owed.items()])
        for storage in owed:
            storage.filled_at = self.moment

    def remake(self, values: tuple[Value, ...], blocks: Sequence[Block]) -> None:
        recording = self.recording
        assert recording is not None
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
    counts: dict[Storage, int]  # of the values that it stores
    asides: dict[Storage, Block]
    sizes: Mapping[weakref.ref[Blob], Size]
    values: Mapping[weakref.ref[Storage], Value]


class StageRunner:
    """A pass happens at one assignment, when its Run enters the ledger: from then on its tops read as its results.

    Running the program only spares their readers from settling. So an interrupt finds the last pass or this one.
    """

    def __init__(
        self,
        stage: Stage,
        blobs: Sequence[Blob],
        ledger: Ledger,
        used_elsewhere: Container[Storage],
        read_later: frozenset[int],
    ) -> None:
        self.stage = stage
        self.read_later = read_later  # the blobs that the rest of the pass reads, by number
        self._ledger = ledger
        self._positions = range(stage.first, stage.stop)
        self._tops = [blobs[number] for number in stage.top_blobs]
        self._sources = [blobs[slot].storage for slot in stage.inputs]
        self._written = [blobs[slot].storage for slot in stage.written]
        # An input is never owed: a user who wrote to it next, through a view, would lose that to a settle.
        self._owable = [each for each in self._written if each.source is ledger and each not in self._sources]
        self._never_owed = set(self._written).difference(self._owable)
        self._always_stored = self._never_owed.union(each for each in self._owable if each in used_elsewhere)
        self._prepared: _Prepared | None = None
        self._copies: list[Block] = []  # of the inputs
        self._asides: list[Block] = []

    def outputs_for(self, recording: Recording, wanted: Collection[Storage]) -> dict[Storage, Value]:
        """What a pass stores."""
        stored = self._always_stored.union(wanted)
        return {storage: value for storage, value in zip(self._written, recording.results) if storage in stored}

    def run(self, recording: Recording, times: PassTimes | None) -> None:
        inputs, copying = [], []
        counts = recording.input_counts
        for block, changes in map(Storage.snapshot, self._sources, counts, _grown(self._copies, counts)):
            inputs.append(block)
            copying += changes
        with self.stage.lock:
            prepared = self._prepare(recording, stepwise=times is not None)
            run = Run(now(), self._positions, self.stage.lock, recording, inputs, prepared.sizes, prepared.values)
            # The last run may have these very blocks, so they are filled in the step that replaces it.
            publish([*copying, self._ledger.entering(run)])
            self._store(run, prepared, times)
            for storage in filter(_is_watched, self._owable):
                storage.keep_views_current()

    def _prepare(self, recording: Recording, stepwise: bool) -> _Prepared:
        watched = list(filter(_is_watched, self._owable))
        key = recording, watched, stepwise
        if self._prepared is None or self._prepared.key != key:
            stored = self.outputs_for(recording, watched)
            plan = self.stage.plan(recording, tuple(stored.values()), stepwise)
            counts = {storage: value.count for storage, value in stored.items()}
            asides = dict(zip(self._never_owed, _grown(self._asides, [counts[each] for each in self._never_owed])))
            sizes = dict(zip(map(weakref.ref, self._tops), recording.sizes))
            results = zip(self._written, recording.results)
            values = {weakref.ref(storage): value for storage, value in results if storage not in self._never_owed}
            self._prepared = _Prepared(key, plan, counts, asides, sizes, values)
        return self._prepared

    def _store(self, run: Run, prepared: _Prepared, times: PassTimes | None) -> None:
        """A storage that is never owed must not be seen half written, so its values are made aside."""
        counts, asides = prepared.counts, prepared.asides
        rooms = dict(zip(counts, map(Storage.room, counts, counts.values())))
        blocks = [*run.inputs, *(rooms | asides).values()]
        if times is None:
            prepared.plan.program.run(blocks)
        else:
            times.run(prepared.plan, blocks)
        for storage, aside in asides.items():
            rooms[storage].array[: counts[storage]] = aside.array[: counts[storage]]
        for storage in rooms:
            storage.filled_at = run.moment


def _grown(blocks: list[Block], counts: Sequence[int]) -> list[Block]:
    """A block that is large enough for each count. The list keeps them for next time."""
    for index, count in enumerate(counts):
        if index == len(blocks) or len(blocks[index].array) < count:
            blocks[index : index + 1] = [Block.allocate(count)]
    return blocks.copy()
