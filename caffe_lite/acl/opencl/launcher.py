"""The part of the backend that its algorithms use."""

import math
from collections.abc import Callable, Hashable
from typing import Any

import numpy as np

from caffe_lite.acl.opencl import memory
from caffe_lite.acl.opencl.devices import require_device
from caffe_lite.acl.opencl.replay import Launch
from caffe_lite.acl.opencl.variant import variant_for
from caffe_lite.core.weights import Weights
from caffe_lite.ops.backend import Backend
from caffe_lite.ops.epilogue import Epilogue
from caffe_lite.ops.program import Program
from caffe_lite.ops.tensor import Tensor
from caffe_lite.support.memory import LINE


class Launcher(Backend):
    name = "opencl"
    cache_floats = math.inf  # each kernel covers a whole map

    def __init__(self, program: Program) -> None:
        super().__init__(program)
        self.device = require_device()
        self.variant = variant_for(self.device, program.options.variant)
        self.lanes = self.variant.lanes
        self.half = program.options.precision == "float16"

    def add(self, label: str, launch: Launch, flops: float = 0) -> None:
        tensors = launch.tensors("INPUT") + launch.tensors("OUTPUT")
        self.add_step(label, launch, [tensor.buffer for tensor in tensors], flops)

    def uploaded(self, weights: Weights, arrange: Callable[..., np.ndarray], *arguments: Hashable) -> memory.Memory:
        """`arrange(weights.array, *arguments)` on the device, uploaded once for all shapes."""
        return self.packed(weights, memory.upload_weights, self.device, self.half, arrange, *arguments)

    def epilogue_arguments(self, epilogue: Epilogue, out: Tensor) -> tuple[dict[str, Any], list[int]]:
        """For epilogue.h and a channels-last map; and their spacings, for `vector_defines`."""
        channels = out.shape[1]
        table = np.frombuffer(bytearray(epilogue.rows(channels) + bytes(4 * LINE)), np.float32)
        residual = self.channels_last(epilogue.residual) if epilogue.residual else out
        arguments = {
            "y": out, "pitch": out.pitch, "residual": residual,
            "residual_pitch": residual.pitch if epilogue.residual else 0,
            "table": memory.constant(self.device, table), "channels": channels,
            "leaky": epilogue.slope is not None, "low": epilogue.low, "high": epilogue.high,
        }  # fmt: skip
        return arguments, [channels, out.offset, out.pitch, residual.offset, residual.pitch]
