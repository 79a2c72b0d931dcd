"""The layers between two host layers, at one revision, with their recordings."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from caffe_lite.assembly.wiring import Link
from caffe_lite.backend.program import Workspace
from caffe_lite.blob import Blob
from caffe_lite.core.moments import Edits
from caffe_lite.core.options import Options
from caffe_lite.layer import Placement
from caffe_lite.ops import Value
from caffe_lite.ops.value import Recorder
from caffe_lite.plan.flow import Flow, Shapes, Sizing
from caffe_lite.plan.lowering import Plan
from caffe_lite.plan.recording import Recording
from caffe_lite.plan.revision import Revision
from caffe_lite.plan.times import PassTimes
from caffe_lite.support.locks import Lock
from caffe_lite.support.memory import Block
from caffe_lite.support.recent import Recent
from caffe_lite.support.shapes import Size

_RECORDINGS = 64  # an image pyramid has a dozen sizes, and several pyramids should fit
# Other sizes may call for other forms of the same weights. Besides the latest recording's, a stage keeps so much.
_SPARE_SHARE = 0.5
_SPARE_BYTES = 16 << 20


class Conditions(NamedTuple):
    options: Options
    device: object  # None in CPU mode


class Stage(Flow):
    """A plan's key is this object, the input shapes, the conditions and the outputs.

    A stage is never updated. When its layers' settings or weights change, a new one takes its place.
    """

    def __init__(
        self,
        links: Mapping[int, Link],
        blobs: Sequence[Blob],
        workspace: Workspace,
        lock: Lock,
        edits: Edits,
        replaces: "Stage | None",
        before_choices: Collection[int] = (),
    ) -> None:
        numbers = list({number: None for _, bottoms, tops in links.values() for number in (*bottoms, *tops)})
        self.blobs = [blobs[number] for number in numbers]
        self.revision = Revision([link.layer for link in links.values()], self.blobs, edits)
        slots = {blob.storage: number for number, blob in zip(numbers, self.blobs)}
        super().__init__(links, {number: slots[blobs[number].storage] for number in numbers}, before_choices)
        self.first = min(links)
        self.stop = max(links) + 1
        self.workspace = workspace
        self.lock = lock  # the wiring's
        self._recordings: Recent[Recording] = Recent(_RECORDINGS)
        # Kept until there is a new plan, which can then take over the packed forms of the weights that stayed.
        self._outdated: object = replaces and (replaces._outdated or replaces._recordings)

    def known_recording(self, shapes: Shapes, conditions: Conditions) -> Recording | None:
        return self._recordings.get((shapes, conditions))

    def recording(self, shapes: Shapes, conditions: Conditions) -> Recording:
        with self.lock:
            known = self.known_recording(shapes, conditions)
            return known or self._recordings.add((shapes, conditions), self.record(shapes, conditions.options))

    def record(self, shapes: Shapes, options: Options) -> Recording:
        recording = Recording(self, shapes, options, self.revision.weights, self.workspace)
        self.revision.editables.accept_notes()
        return recording

    def top_sizes(self, shapes: Shapes, conditions: Conditions) -> list[Size]:
        return (self.known_recording(shapes, conditions) or self.reshaped(shapes, conditions)).sizes

    def reshaped(self, shapes: Shapes, conditions: Conditions) -> Sizing:
        with self.lock:
            return Recorder(conditions.options, None, self.revision.weights).run(self.sizing, shapes)

    def placements(self, shapes: Shapes, conditions: Conditions) -> list[Placement]:
        bottoms, tops, _ = self.reshaped(shapes, conditions)
        return [link.layer.placement(bottoms[position], tops[position]) for position, link in self.links.items()]

    def plan(self, recording: Recording, outputs: tuple[Value, ...], stepwise: bool = False) -> Plan:
        plan = recording.known_plan(outputs, stepwise)
        if plan is None:
            with self.lock:
                plan = recording.plan(outputs, stepwise)
                self._outdated = None
                if packed := recording.packed_sizes():
                    self._let_go_of_spare_weights(packed)
        return plan

    def _let_go_of_spare_weights(self, packed: dict[int, int]) -> None:
        """The two latest recordings always stay, so that two sizes can alternate without packing."""
        allowed = (1 + _SPARE_SHARE) * sum(packed.values()) + _SPARE_BYTES
        for age, (key, recording) in enumerate(self._recordings.latest_first()):
            together = packed | recording.packed_sizes()
            if age < 2 or len(together) == len(packed) or sum(together.values()) <= allowed:
                packed = together
            else:
                self._recordings.remove(key)

    def evaluate(
        self, recording: Recording, inputs: Sequence[Block], outputs: tuple[Value, ...], times: PassTimes | None = None
    ) -> list[Block]:
        """The outputs, in new memory. No blob is touched."""
        blocks = [Block.allocate(value.count) for value in outputs]
        if times is None:
            self.plan(recording, outputs).program.run([*inputs, *blocks])
        else:
            times.run(self.plan(recording, outputs, stepwise=True), [*inputs, *blocks])
        return blocks
