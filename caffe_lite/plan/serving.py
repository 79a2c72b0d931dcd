"""`Net.infer`: a pass on blobs of the caller's own, which passes in other threads can overlap."""

from collections.abc import Collection, Mapping
from functools import cached_property

import numpy as np

from caffe_lite.blob import Blob
from caffe_lite.core.storage import InMemory, Storage
from caffe_lite.layer import Layer
from caffe_lite.plan.executor import Executor
from caffe_lite.plan.flow import Shapes
from caffe_lite.plan.run import StageRunner


class _PrivateBlobs(dict[int, Blob]):
    """Made on demand. They share their memory with each other as the net's do, and start with the net's shapes."""

    def __init__(self, executor: Executor) -> None:
        self._originals = executor.blobs
        self._storages: dict[Storage, Storage] = {}

    def __missing__(self, number: int) -> Blob:
        original = self._originals[number]
        blob = self[number] = Blob()
        blob.storage = self._storages.setdefault(original.storage, blob.storage)
        blob.sized = original.sized
        return blob


class Inference:
    def __init__(self, executor: Executor, wanted: Collection[int]) -> None:
        self._executor = executor
        self._wanted = wanted
        self._blobs = _PrivateBlobs(executor)

    def run(self, inputs: Mapping[int, np.ndarray]) -> dict[int, np.ndarray]:
        executor, blobs = self._executor, self._blobs
        for number, values in inputs.items():
            blobs[number].reshape(values.shape)
            blobs[number].data[...] = values
        position = 0
        while position <= executor.last and may_overlap(executor.wiring.layers[position]):
            position = executor.step(position, executor.last, blobs, self._run_stage, self._run_on_host)
        if position <= executor.last:
            with executor.lock:
                executor.walk(position, executor.last, blobs, self._run_stage, self._run_on_host)
        return {number: blobs[number].read().copy() for number in self._wanted}

    @cached_property
    def _last_readers(self) -> dict[int, int]:
        """By blob."""
        return {
            number: position for position, link in enumerate(self._executor.wiring.links) for number in link.bottoms
        }

    def _run_stage(self, runner: StageRunner, shapes: Shapes) -> None:
        stage, blobs, originals = runner.stage, self._blobs, self._executor.blobs
        needed = set(self._wanted)
        if stage.stop <= self._executor.last:
            needed.update(number for number, position in self._last_readers.items() if position >= stage.stop)
        storages = {originals[number].storage for number in needed}
        recording = self._executor.recording(stage, shapes)
        results = {
            slot: value for slot, value in zip(stage.written, recording.results) if originals[slot].storage in storages
        }
        inputs = [blobs[slot].storage.room(value.count) for slot, value in zip(stage.inputs, recording.inputs)]
        for slot, block in zip(results, stage.evaluate(recording, inputs, tuple(results.values()))):
            blobs[slot].storage.state = InMemory(block)
        for number, size in zip(stage.top_blobs, recording.sizes):
            if number in needed:
                blobs[number].sized = size

    def _run_on_host(self, position: int) -> None:
        layer, bottoms, tops = self._executor.wiring.links[position]
        if not may_overlap(layer):  # it may have filled its tops once, when it was set up
            for number in set(tops) - set(bottoms):
                original, blob = self._executor.blobs[number], self._blobs[number]
                if blob.storage.state is None:
                    blob.sized = original.sized
                    blob.data[...] = original.read()
        self._executor.call_on_host(position, self._blobs)


def may_overlap(layer: Layer) -> bool:
    return (layer.is_stateless and layer.is_built_in() and "Forward_cpu" not in vars(layer)) or not layer.is_host
