"""`Net.infer`: a pass on blobs of the caller's own, which passes in other threads can overlap."""

import functools
import time
from collections.abc import Collection, Mapping, Sequence
from contextlib import nullcontext

import numpy as np

from caffe_lite.core.moments import now
from caffe_lite.core.storage import InMemory
from caffe_lite.errors import DeviceError
from caffe_lite.ops import Value
from caffe_lite.plan.executor import Executor
from caffe_lite.plan.flow import Shapes
from caffe_lite.plan.private_blobs import PrivateBlobs, may_overlap
from caffe_lite.plan.recording import Recording
from caffe_lite.plan.run import StageRunner
from caffe_lite.plan.stage import Stage
from caffe_lite.plan.times import PassTimes
from caffe_lite.support.memory import Block


class Inference:
    """One pass, up to the layer at `last`. It keeps the weights that it began with, whatever is loaded meanwhile."""

    def __init__(self, executor: Executor, wanted: Collection[int], last: int, times: PassTimes | None) -> None:
        self._executor = executor
        self._wanted = wanted
        self._last = last
        self._times = times
        self._blobs = PrivateBlobs(executor)

    def run(self, inputs: Mapping[int, np.ndarray]) -> dict[int, np.ndarray]:
        blobs = self._blobs
        for number, values in inputs.items():
            blobs[number].reshape(values.shape)
            blobs[number].data[...] = values
        # No stage holds a host layer's weights, so a load must wait for the whole of a pass that has any.
        has_host_weights = any(layer.blobs for layer in self._executor.host_layers)
        with self._executor.lock if has_host_weights else nullcontext():
            self._note_stages()
            self._run_layers()
        return {number: blobs[number].read().copy() for number in self._wanted}

    def _note_stages(self) -> None:
        """Each holds the weights of its time."""
        while not self._try_to_note_stages():
            with self._executor.wiring.lock:  # which holds back the net's own loads, though not a sharing net's
                if self._try_to_note_stages():
                    return

    def _try_to_note_stages(self) -> bool:
        self._began = now()
        self._stages = self._executor.stages(self._last)
        return not self._was_reloaded()

    def _was_reloaded(self) -> bool:
        return any(stage.revision.was_loaded_after(self._began) for stage in self._stages.values())

    def _run_layers(self) -> None:
        executor = self._executor
        position = 0 if self._times else executor.first_with_work(0)
        while position <= self._last and may_overlap(executor.wiring.layers[position]):
            position = executor.step(position, self._last, self._blobs, self._run_stage, self._run_on_host)
        if position <= self._last:
            with executor.lock:
                executor.walk(position, self._last, self._blobs, self._run_stage, self._run_on_host)

    def _run_on_host(self, position: int) -> None:
        start = time.perf_counter()
        self._blobs.call_host_layer(position, functools.partial(self._executor.call_on_host, position))
        if self._times:
            self._times.add_host_layer(position, start)

    def _run_stage(self, runner: StageRunner, shapes: Shapes) -> None:
        if self._times:
            self._times.begin_stage()
        needed = runner.read_later.union(self._wanted)
        if not self._was_reloaded():  # the latest stage, since a Python layer may have edited a weight or a flag
            self._evaluate(runner.stage, self._executor.recording(runner.stage, shapes), needed)
            return
        stage = self._stages.get(runner.stage.first, runner.stage)
        recording = self._executor.recording(stage, shapes)
        try:
            self._evaluate(stage, recording, needed)
        except DeviceError:  # moving a layer off the device would not reach this stage
            self._evaluate(stage, recording.on_cpu(), needed)

    def _evaluate(
        self, stage: Stage, recording: Recording, needed: Collection[int], extras: Sequence[Value] = ()
    ) -> list[Block]:
        """Fill the blobs that are needed, and return the extras."""
        blobs, originals = self._blobs, self._executor.blobs
        storages = {originals[number].storage for number in needed}
        results = {
            slot: value for slot, value in zip(stage.written, recording.results) if originals[slot].storage in storages
        }
        inputs = [blobs[slot].storage.room(value.count) for slot, value in zip(stage.inputs, recording.inputs)]
        blocks = stage.evaluate(recording, inputs, (*results.values(), *extras), self._times)
        for slot, block in zip(results, blocks):
            blobs[slot].storage.state = InMemory(block)
        for number, size in zip(stage.top_blobs, recording.sizes):
            if number in needed:
                blobs[number].sized = size
        return blocks[len(results) :]
