"""Tells a net's planner where each layer runs."""

import weakref
from collections.abc import Sequence
from typing import TYPE_CHECKING

from caffe_lite.acl import options
from caffe_lite.acl.device import current_device
from caffe_lite.acl.operator import ACLOperator, fall_back, opencl_ops
from caffe_lite.blob import Shape
from caffe_lite.core import changes
from caffe_lite.cpu.backend import CpuOps
from caffe_lite.errors import DeviceError
from caffe_lite.layer import Blobs, Layer, Placement
from caffe_lite.ops import Ops
from caffe_lite.plan.stage import Stage

if TYPE_CHECKING:
    from caffe_lite.acl.schedule.measured import MeasuredSchedule


class Placer:
    def __init__(self, layers: Sequence[Layer]) -> None:
        self.flags = options.NetFlags([layer.name for layer in layers])
        for layer in layers:
            if isinstance(layer, ACLOperator):
                layer.acl_flags = self.flags
        self._schedule: MeasuredSchedule | None = None
        self._recorded_on: weakref.WeakKeyDictionary[Stage, object] = weakref.WeakKeyDictionary()

    @staticmethod
    def backend(side: str) -> type[Ops]:
        return CpuOps if side == "cpu" else opencl_ops()

    def place(self, stage: Stage, input_shapes: tuple[Shape, ...]) -> list[Placement]:
        options.process.check_layer_names()
        while True:
            placements = self._by_flags(stage, input_shapes)
            if all(placement.backend == "cpu" for placement in placements):
                return placements
            if self._recorded_on.setdefault(stage, current_device()) is not current_device():
                stage.plans.clear()
                self._recorded_on[stage] = current_device()
            if self.flags.get_schedule() != "auto" or self.flags.loaded_placement is not None:
                return placements
            try:
                return self._by_measuring(stage, input_shapes, placements)
            except DeviceError as error:
                self.fall_back(stage, input_shapes, error)

    def measure_afresh(self) -> None:
        """Have the measured schedule forget what it knows."""
        self._schedule = _new_schedule(afresh=True)
        changes.note()

    def fall_back(self, stage: Stage, input_shapes: tuple[Shape, ...], error: DeviceError) -> None:
        """Move the layer to blame off the device, or all the stage's layers if none is to blame."""
        sizing = stage.sizing(input_shapes)
        on_device: dict[int | None, tuple[ACLOperator, Blobs]] = {
            op.position: (op.layer, bottom)
            for op, bottom, top in zip(stage.segment.operations, sizing.bottoms, sizing.tops)
            if isinstance(op.layer, ACLOperator) and not (op.layer.failure(bottom) or op.layer.Bypass_acl(bottom, top))
        }
        if not on_device:
            raise error
        fall_back([on_device[error.layer]] if error.layer in on_device else list(on_device.values()), error)

    def _by_flags(self, stage: Stage, input_shapes: tuple[Shape, ...]) -> list[Placement]:
        sizing, placements = stage.sizing(input_shapes), []
        for operation, bottom, top in zip(stage.segment.operations, sizing.bottoms, sizing.tops):
            if isinstance(operation.layer, ACLOperator):
                operation.layer.measured = None
            placements.append(operation.layer.placement(bottom, top))
        return placements

    def _by_measuring(self, stage: Stage, input_shapes: tuple[Shape, ...], flagged: list[Placement]) -> list[Placement]:
        self._schedule = self._schedule or _new_schedule(afresh=False)
        measured = self._schedule.place(stage, input_shapes, tuple(placement.backend for placement in flagged))
        for operation, placement in zip(stage.segment.operations, measured):
            if isinstance(operation.layer, ACLOperator):
                operation.layer.measured = placement
        return [before if before.backend == "cpu" else after for before, after in zip(flagged, measured)]


def _new_schedule(afresh: bool) -> "MeasuredSchedule":
    from caffe_lite.acl.schedule.measured import MeasuredSchedule

    return MeasuredSchedule(afresh)
