"""Goes through a range of a net's layers: stage by stage, and on the host for the layers between stages."""

import itertools
import time
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any, Protocol

from caffe_lite.assembly.wiring import Link, NumberedBlobs, Wiring
from caffe_lite.backend.program import Workspace
from caffe_lite.blob import BlobVec
from caffe_lite.core.dtypes import DType
from caffe_lite.core.ledger import Ledger
from caffe_lite.core.moments import Edits, now
from caffe_lite.core.options import Options
from caffe_lite.core.storage import Storage
from caffe_lite.errors import CaffeError, CaffeWarning, DeviceError
from caffe_lite.ops import Value
from caffe_lite.plan.flow import Shapes
from caffe_lite.plan.kept_tops import KeptTops
from caffe_lite.plan.precisions import asked_precisions
from caffe_lite.plan.recording import Recording
from caffe_lite.plan.run import Run, StageRunner
from caffe_lite.plan.scales import NO_SCALES, first_edited
from caffe_lite.plan.stage import Conditions, Stage
from caffe_lite.plan.times import PassTimes
from caffe_lite.support.interrupts import publish
from caffe_lite.support.locks import new_lock
from caffe_lite.support.recent import Recent

OnStage = Callable[[StageRunner, Shapes], None]
OnHost = Callable[[int], None]  # takes the layer's position


class Sides(Protocol):
    """What `acl.Placer` does for an executor."""

    def options(self) -> Options:
        """With another look at the environment."""

    def conditions(self) -> Conditions: ...

    def prepare(self, stage: Stage, shapes: Shapes) -> Conditions:
        """Do what must come before the layers are asked for their sides. Return the conditions as they are now."""

    def fall_back(self, stage: Stage, shapes: Shapes, error: DeviceError) -> None:
        """Move at least one layer off the device, or raise."""


class Executor:
    def __init__(self, wiring: Wiring, sides: Sides) -> None:
        self.wiring = wiring
        self.sides = sides
        self.lock = new_lock()  # held for a whole pass
        self.workspace = Workspace()
        self.last = len(wiring.links) - 1
        self.ledger = Ledger()
        self.blobs = list(wiring.blobs)  # and after them, those that layers carry from pass to pass
        self.links: list[Link] = []  # with the carried blobs
        self._users: dict[Storage, tuple[int, int]] = {}  # the first and the last layer that touch each
        for position, (layer, bottoms, tops) in enumerate(wiring.links):
            carried = tuple(range(len(self.blobs), len(self.blobs) + len(layer.carried_state())))
            self.blobs += layer.carried_state()
            self.links.append(Link(layer, bottoms + carried, tops + carried))
            for storage in [self.blobs[number].storage for number in (*bottoms, *tops)]:
                self._users[storage] = self._users.get(storage, (position,))[0], position
                storage.is_activation = True
        for blob in self.blobs:
            blob.ledger = self.ledger
            blob.storage.source = blob.storage.source or self.ledger
        self._carried = self.blobs[len(wiring.blobs) :]
        self._before_choices = frozenset(wiring.upstream(wiring.chosen_from))
        self.host_layers = [layer for layer in wiring.layers if layer.is_host]  # as the net was built
        self._leading_inputs = len(list(itertools.takewhile(lambda layer: layer.type == "Input", wiring.layers)))
        self.kept_tops = KeptTops()
        self.edits = Edits()
        self.notes: defaultdict[int, dict[str, Any]] = defaultdict(dict)  # by position: what backward passes keep
        self.forget_plans()

    def forget_plans(self) -> None:
        self._runners: Recent[StageRunner] = Recent(16 + len(self.links))  # callbacks run each layer alone

    def forward(self, first: int, last: int, wanted: Iterable[int] = (), times: PassTimes | None = None) -> None:
        """Run layers `first` to `last`, both included. `wanted` are blobs that the caller is about to read."""

        def run_stage(runner: StageRunner, shapes: Shapes) -> None:
            if times:
                times.begin_stage()
            runner.run(self.recording(runner.stage, shapes), times)

        def run_on_host(position: int) -> None:
            start = time.perf_counter()
            publish([self.ledger.entering(Run(now(), range(position, position + 1), self.wiring.lock))])
            self.call_on_host(position, *self._own_bottom_and_top(position))
            if times:
                times.add_host_layer(position, start)

        with self.lock:
            for number in wanted:
                self.blobs[number].storage.is_watched = True
            walk = self._walk_or_rewind if self._carried else self.walk
            walk(first if times else self.first_with_work(first), last, self.blobs, run_stage, run_on_host)

    def first_with_work(self, first: int) -> int:
        """An Input layer has none, unless a user has changed it."""
        return max(first, self._leading_inputs) if self.edits.are_all_noted else first

    def _walk_or_rewind(self, first: int, last: int, blobs: NumberedBlobs, on_stage: OnStage, on_host: OnHost) -> None:
        """A failed pass does not count as steps of a sequence."""
        carried = [(blob, blob.data.copy()) for blob in self._carried]
        try:
            self.walk(first, last, blobs, on_stage, on_host)
        except BaseException:
            for blob, values in carried:
                blob.reshape(values.shape)
                blob.data[...] = values
            raise

    def timed_forward(self, first: int, last: int, wanted: Iterable[int] = ()) -> PassTimes:
        times = PassTimes()
        self.forward(first, last, wanted, times)
        times.finish()
        return times

    def reshape(self) -> None:
        def reshape_stage(runner: StageRunner, shapes: Shapes) -> None:
            stage = runner.stage
            for number, size in zip(stage.top_blobs, stage.top_sizes(shapes, self.sides.conditions())):
                self.blobs[number].resize(*size)

        def reshape_on_host(position: int) -> None:
            self.wiring.layers[position].Reshape(*self._own_bottom_and_top(position))

        with self.lock:
            self.walk(0, self.last, self.blobs, reshape_stage, reshape_on_host)

    def asked_precisions(self) -> dict[int, DType]:
        return asked_precisions(dict(enumerate(self.wiring.layers)), self.sides.options())

    def stored_values(self, runner: StageRunner, recording: Recording) -> tuple[Value, ...]:
        """What a stage stores in a pass after which only the net's outputs are read."""
        outputs = {self.blobs[self.wiring.numbers[name]].storage for name in self.wiring.unread}
        return tuple(runner.outputs_for(recording, outputs).values())

    def walk(self, first: int, last: int, blobs: NumberedBlobs, on_stage: OnStage, on_host: OnHost) -> None:
        while first <= last:
            first = self.step(first, last, blobs, on_stage, on_host)

    def step(self, first: int, last: int, blobs: NumberedBlobs, on_stage: OnStage, on_host: OnHost) -> int:
        """Visit the stage or the host layer at `first`, and return where to go on.

        Each stage is looked at afresh, since the host layer before it may have edited a weight or a flag.
        """
        runner = self._runner(first, last)
        if runner is None:
            on_host(first)
            return first + 1
        shapes = tuple([blobs[number].shape for number in runner.stage.input_blobs])
        try:
            on_stage(runner, shapes)
        except DeviceError as error:
            self.sides.fall_back(runner.stage, shapes, error)
            return first
        return runner.stage.stop

    def recording(self, stage: Stage, shapes: Shapes) -> Recording:
        recording = stage.known_recording(shapes, self._for_stage(stage, self.sides.conditions()))
        if recording is None:
            with stage.lock:
                recording = stage.recording(shapes, self._for_stage(stage, self.sides.prepare(stage, shapes)))
            if recording.refusals:
                title = recording.titles[min(recording.refusals)]
                warnings.warn(f"{title} asks for int8, but runs in float32: {NO_SCALES}", CaffeWarning, stacklevel=1)
        return recording

    def _for_stage(self, stage: Stage, conditions: Conditions) -> Conditions:
        """Without the calibration if an earlier stage was edited. A stage looks after its own."""
        calibration = conditions.options.calibration
        earlier = self.wiring.layers[self._leading_inputs : stage.first]
        if calibration and earlier and first_edited(earlier, calibration):
            return conditions._replace(options=conditions.options._replace(calibration=None))
        return conditions

    def _own_bottom_and_top(self, position: int) -> tuple[BlobVec, BlobVec]:
        """The net's, for a call of a host layer."""
        bottom, top = self.wiring.blobs_of(position)
        if self.kept_tops:
            self.kept_tops.hand_back(top)
        return bottom, top

    def call_on_host(self, position: int, bottom: BlobVec, top: BlobVec) -> None:
        layer = self.wiring.layers[position]
        try:
            layer.Forward(bottom, top)
        except CaffeError as error:
            named = layer.named(error)
            raise named from None if named is not error else error.__cause__

    def stages(self, last: int) -> dict[int, Stage]:
        """Those that a pass up to `last` would run now, by their first positions."""
        found, position = {}, 0
        while position <= last:
            runner = self._runner(position, last)
            if runner is not None:
                found[position] = runner.stage
            position = position + 1 if runner is None else runner.stage.stop
        return found

    def _runner(self, first: int, last: int) -> StageRunner | None:
        """For the stage that starts at `first`, unless that is a host layer."""
        runner = self._runners.get((first, last))
        if runner is not None and runner.stage.revision.is_current():
            return runner
        if self.links[first].layer.is_host:
            return None
        with self.wiring.lock:
            latest = self._runners.get((first, last))
            if latest is not runner:  # another thread has just made one
                return self._runner(first, last)
            return self._runners.add((first, last), self._new_runner(first, last, runner.stage if runner else None))

    def _new_runner(self, first: int, last: int, outdated: Stage | None) -> StageRunner:
        links = self._stretch(first, last)
        stage = Stage(links, self.blobs, self.workspace, self.wiring.lock, self.edits, outdated, self._before_choices)
        users = {blob.storage: self._users.get(blob.storage, (first, first)) for blob in stage.blobs}
        used_elsewhere = {storage for storage, (a, b) in users.items() if a < first or b >= stage.stop}
        later_links = self.wiring.links[stage.stop : last + 1]
        read_later = frozenset(number for link in later_links for number in link.bottoms)
        return StageRunner(stage, self.blobs, self.ledger, used_elsewhere, read_later)

    def _stretch(self, first: int, last: int) -> dict[int, Link]:
        """Up to a host layer, or to one whose parameter shares the memory of a blob that is still to be computed."""
        links: dict[int, Link] = {}
        written: set[Storage] = set()
        for position in range(first, last + 1):
            link = self.links[position]
            if links and (link.layer.is_host or not written.isdisjoint([blob.storage for blob in link.layer.blobs])):
                break
            links[position] = link
            written.update([self.blobs[number].storage for number in link.tops])
        return links
