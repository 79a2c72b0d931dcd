"""Tells a net's planner where each layer runs."""

from collections.abc import Sequence

from caffe_lite.blob import Shape
from caffe_lite.cpu.backend import CpuOps
from caffe_lite.errors import DeviceError
from caffe_lite.layer import Layer, Placement
from caffe_lite.ops import Ops
from caffe_lite.plan.stage import Stage


class Placer:
    def __init__(self, layers: Sequence[Layer]) -> None:
        self.layers = layers

    @staticmethod
    def backend(side: str) -> type[Ops]:
        return CpuOps

    def place(self, stage: Stage, input_shapes: tuple[Shape, ...]) -> list[Placement]:
        sizing = stage.sizing(input_shapes)
        return [op.layer.placement(*blobs) for op, *blobs in zip(stage.segment.operations, sizing.bottoms, sizing.tops)]

    def fall_back(self, stage: Stage, error: DeviceError) -> None:
        raise error
