"""Tells a net's planner where each layer runs."""

import weakref
from collections.abc import Sequence

from caffe_lite.acl import options
from caffe_lite.acl.device import current_device
from caffe_lite.acl.operator import ACLOperator, fall_back, opencl_ops
from caffe_lite.blob import Shape
from caffe_lite.cpu.backend import CpuOps
from caffe_lite.errors import DeviceError
from caffe_lite.layer import Blobs, Layer, Placement
from caffe_lite.ops import Ops
from caffe_lite.plan.stage import Stage


class Placer:
    def __init__(self, layers: Sequence[Layer]) -> None:
        self.flags = options.NetFlags([layer.name for layer in layers])
        for layer in layers:
            if isinstance(layer, ACLOperator):
                layer.acl_flags = self.flags
        self._recorded_on: weakref.WeakKeyDictionary[Stage, object] = weakref.WeakKeyDictionary()

    @staticmethod
    def backend(side: str) -> type[Ops]:
        return CpuOps if side == "cpu" else opencl_ops()

    def place(self, stage: Stage, input_shapes: tuple[Shape, ...]) -> list[Placement]:
        options.process.check_layer_names()
        placements = self._by_flags(stage, input_shapes)
        if all(placement.backend == "cpu" for placement in placements):
            return placements
        if self._recorded_on.setdefault(stage, current_device()) is not current_device():
            stage.plans.clear()
            self._recorded_on[stage] = current_device()
        return placements

    def _by_flags(self, stage: Stage, input_shapes: tuple[Shape, ...]) -> list[Placement]:
        sizing = stage.sizing(input_shapes)
        return [op.layer.placement(*blobs) for op, *blobs in zip(stage.segment.operations, sizing.bottoms, sizing.tops)]

    def fall_back(self, stage: Stage, input_shapes: tuple[Shape, ...], error: DeviceError) -> None:
        """Move the layer to blame off the device, or all the stage's layers if none is to blame."""
        sizing = stage.sizing(input_shapes)
        on_device: dict[int | None, tuple[ACLOperator, Blobs]] = {
            op.position: (op.layer, bottom)
            for op, bottom, top in zip(stage.segment.operations, sizing.bottoms, sizing.tops)
            if isinstance(op.layer, ACLOperator)
            and not op.layer.Bypass_acl(bottom, top)
            and not op.layer._failed(bottom)
        }
        if not on_device:
            raise error
        fall_back([on_device[error.layer]] if error.layer in on_device else list(on_device.values()), error)
