"""The part of the backend that its algorithms use."""

import math
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

import numpy as np

from caffe_lite.acl.opencl import memory
from caffe_lite.acl.opencl.devices import require_device
from caffe_lite.acl.opencl.formulas import statements
from caffe_lite.acl.opencl.memory import Memory
from caffe_lite.acl.opencl.replay import Launch
from caffe_lite.acl.opencl.variant import variant_for
from caffe_lite.backend.algorithms import Convolution, Destination
from caffe_lite.backend.base import Backend
from caffe_lite.backend.program import Program
from caffe_lite.core.dtypes import FLOAT16, FLOAT32, Types
from caffe_lite.errors import DeviceError
from caffe_lite.support.memory import LINE

HALF_WEIGHTS = Types(FLOAT32, FLOAT16)
HALVES = Types(FLOAT16, FLOAT16)


def any_inputs(backend: object, problem: object, variant: object) -> list[Types]:
    return [HALVES, HALF_WEIGHTS]


class Finishing(NamedTuple):
    """What a launch gives epilogue.h."""

    arguments: dict[str, Any]
    spacings: list[int]  # for `vector_defines`
    defines: dict[str, Any]


def _tail_defines(destination: Destination) -> dict[str, Any]:
    tail = destination.epilogue.tail
    if tail is None:
        return {}
    lines = statements(tail.steps, ("value", "other").__getitem__, lambda row: f"TABLE({3 + row}, channel)")
    return {"TAIL(channel)": " ".join([*lines, "value = result;"]), "ADDS_RESIDUAL": destination.adds_residual}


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

    def add(self, label: str, launch: Launch, flops: float = 0) -> None:
        tensors = launch.tensors("INPUT") + launch.tensors("OUTPUT")
        launch = launch._replace(defines=launch.defines | {"ON_CPU": not self.variant.is_gpu})
        self.add_step(label, launch, [tensor.buffer for tensor in tensors], flops)

    def require_short_loops(self, rounds: float) -> None:
        if rounds > self.device.longest_loop:
            raise DeviceError(f"a work-item would loop {rounds:,.0f} times, and {self.device.name} would cut it short")

    def uploaded(self, convolution: Convolution, arrange: Callable[..., np.ndarray], *arguments: Hashable) -> Memory:
        """`arrange(its weights, *arguments)` on the device, uploaded once for all shapes."""
        dtype = convolution.problem.types.weights
        return self.packed(convolution.weights, memory.upload_weights, self.device, dtype, arrange, *arguments)

    def finishing(self, destination: Destination) -> Finishing:
        out, epilogue, given, *_ = destination
        channels = out.shape[1]
        table = np.frombuffer(bytearray(epilogue.rows(channels) + bytes(4 * LINE)), np.float32)
        residual = self.channels_last(given) if given else out
        arguments = {
            "y": out, "pitch": out.pitch, "residual": residual,
            "residual_pitch": residual.pitch if given else 0,
            "table": memory.constant(self.device, table), "channels": channels,
            "leaky": epilogue.slope is not None, "low": epilogue.low, "high": epilogue.high,
        }  # fmt: skip
        spacings = [channels, out.offset, out.pitch, residual.offset, residual.pitch]
        return Finishing(arguments, spacings, _tail_defines(destination))
