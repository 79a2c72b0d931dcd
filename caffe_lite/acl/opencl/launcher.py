"""The part of the backend that its algorithms use."""

import math
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

import numpy as np

from caffe_lite.acl.opencl import memory
from caffe_lite.acl.opencl.devices import require_device
from caffe_lite.acl.opencl.formulas import statements
from caffe_lite.acl.opencl.replay import Launch
from caffe_lite.acl.opencl.variant import variant_for
from caffe_lite.core.weights import Weights
from caffe_lite.errors import DeviceError
from caffe_lite.ops.backend import Backend
from caffe_lite.ops.epilogue import Epilogue
from caffe_lite.ops.program import Program
from caffe_lite.ops.tensor import Tensor
from caffe_lite.support.memory import LINE


class Finishing(NamedTuple):
    """What a launch gives epilogue.h."""

    arguments: dict[str, Any]
    spacings: list[int]  # for `vector_defines`
    defines: dict[str, Any]


def _tail_defines(epilogue: Epilogue) -> dict[str, Any]:
    if epilogue.tail is None:
        return {}
    lines = statements(epilogue.tail.steps, ("value", "other").__getitem__, lambda row: f"TABLE({3 + row}, channel)")
    return {"TAIL(channel)": " ".join([*lines, "value = result;"]), "ADDS_RESIDUAL": epilogue.adds_residual}


class Launcher(Backend):
    name = "opencl"
    cache_floats = math.inf  # each kernel covers a whole map
    most_small_copies = 1  # each is a launch
    takes_prologues = False  # an item has one panel, and would repeat the work for each

    def __init__(self, program: Program) -> None:
        super().__init__(program)
        self.device = require_device()
        self.variant = variant_for(self.device, program.options.variant)
        self.lanes = self.variant.lanes
        self.half = program.options.precision == "float16"

    def add(self, label: str, launch: Launch, flops: float = 0) -> None:
        tensors = launch.tensors("INPUT") + launch.tensors("OUTPUT")
        launch = launch._replace(defines=launch.defines | {"ON_CPU": not self.variant.is_gpu})
        self.add_step(label, launch, [tensor.buffer for tensor in tensors], flops)

    def require_short_loops(self, rounds: float) -> None:
        if rounds > self.device.longest_loop:
            raise DeviceError(f"a work-item would loop {rounds:,.0f} times, and {self.device.name} would cut it short")

    def uploaded(self, weights: Weights, arrange: Callable[..., np.ndarray], *arguments: Hashable) -> memory.Memory:
        """`arrange(weights.array, *arguments)` on the device, uploaded once for all shapes."""
        self.program.uses_halves |= self.half
        return self.packed(weights, memory.upload_weights, self.device, self.half, arrange, *arguments)

    def finishing(self, epilogue: Epilogue, out: Tensor) -> Finishing:
        """For a channels-last map."""
        channels = out.shape[1]
        table = np.frombuffer(bytearray(epilogue.rows(channels) + bytes(4 * LINE)), np.float32)
        residual = self.channels_last(epilogue.residual) if epilogue.residual else out
        arguments = {
            "y": out, "pitch": out.pitch, "residual": residual,
            "residual_pitch": residual.pitch if epilogue.residual else 0,
            "table": memory.constant(self.device, table), "channels": channels,
            "leaky": epilogue.slope is not None, "low": epilogue.low, "high": epilogue.high,
        }  # fmt: skip
        spacings = [channels, out.offset, out.pitch, residual.offset, residual.pitch]
        return Finishing(arguments, spacings, _tail_defines(epilogue))
