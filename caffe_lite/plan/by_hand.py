"""A call of a layer's Forward_cpu on real blobs: a pass through a stage of that one layer."""

from collections.abc import Callable

import numpy as np

from caffe_lite.assembly.wiring import Link
from caffe_lite.backend.program import Workspace
from caffe_lite.blob import Blob
from caffe_lite.core.moments import Edits, now
from caffe_lite.errors import CaffeError
from caffe_lite.layer import Blobs, Layer
from caffe_lite.plan.flow import Shapes
from caffe_lite.plan.stage import Conditions, Stage
from caffe_lite.support.interrupts import Change, attribute, item, publish
from caffe_lite.support.locks import new_lock
from caffe_lite.support.memory import Block

Verb = Callable[[Blobs, Blobs], None]


class OneLayer(Stage):
    """Its shapes are the bottoms' and then the tops', since Reshape has already seen the real blobs."""

    def __init__(self, layer: Layer, verb: Verb, bottoms: int, tops: int, replaces: Stage | None) -> None:
        link = Link(layer, tuple(range(bottoms)), tuple(range(bottoms, bottoms + tops)))
        super().__init__({0: link}, [Blob() for _ in range(bottoms + tops)], Workspace(), new_lock(), Edits(), replaces)
        self.call = verb, bottoms, tops
        self.overwritten: dict[Blob, np.ndarray] = {}  # what the last call found in the bottoms that are tops too

    def reshape(self, layer: Layer, bottom: Blobs, top: Blobs, shapes: Shapes) -> None:
        for blob, shape in zip(top, shapes[len(bottom) :]):
            blob.reshape(shape)

    def forward(self, layer: Layer, bottom: Blobs, top: Blobs) -> None:
        self.call[0](bottom, top)


def run_by_hand(layer: Layer, verb: Verb, bottom: Blobs, top: Blobs, device: object = None) -> None:
    """`verb` is a method of the layer that is written in operations."""
    bottom = [*bottom, *layer.carried_state()]
    top = [*top, *layer.carried_state()]
    shapes = tuple(blob.shape for blob in bottom)
    inputs = [Block.copy_of(blob.read()) for blob in bottom]  # before Reshape, since a top may be the same blob
    try:
        layer.Reshape(bottom, top)
    except CaffeError as error:
        raise layer.named(error) from None
    stage = vars(layer).get("_by_hand")
    if stage is None or stage.call != (verb, len(bottom), len(top)) or not stage.revision.is_current():
        stage = vars(layer)["_by_hand"] = OneLayer(layer, verb, len(bottom), len(top), stage)
    found = {blob: block.array.reshape(shape) for blob, block, shape in zip(bottom, inputs, shapes)}
    stage.overwritten = {blob: values for blob, values in found.items() if blob in top}
    shapes += tuple(blob.shape for blob in top)
    recording = stage.recording(shapes, Conditions(layer.current_options(), device))
    changes: list[Change] = []
    for blob, block in zip(top, stage.evaluate(recording, inputs, tuple(recording.results))):
        room = blob.storage.room(len(block.array))
        changes += item(room.array, slice(len(block.array)), block.array), attribute(blob.storage, "filled_at", now())
    publish(changes)


def overwritten_by(layer: Layer, blob: Blob) -> np.ndarray | None:
    """The values that the layer replaced, if its last call by hand worked in place on this blob."""
    stage: OneLayer | None = vars(layer).get("_by_hand")
    return stage.overwritten.get(blob) if stage else None
