"""What the planners of single kernels need from the backend."""

from typing import Any

import numpy as np

from caffe_lite.acl.opencl import memory
from caffe_lite.acl.opencl.devices import require_device
from caffe_lite.acl.opencl.recording import Launch
from caffe_lite.acl.opencl.variant import variant_for
from caffe_lite.ops import Epilogue, Ops, Tensor
from caffe_lite.ops.program import Program
from caffe_lite.support.memory import LINE


class Recorder(Ops):
    side = "opencl"

    def __init__(self, program: Program) -> None:
        super().__init__(program)
        self.device = require_device()
        self.variant = variant_for(self.device)
        self.half = program.precision == "float16"

    def add(self, label: str, launch: Launch, flops: float = 0) -> None:
        self.record(label, launch, launch.tensors("INPUT") + launch.tensors("OUTPUT"), flops)

    def epilogue_arguments(self, epilogue: Epilogue, out: Tensor) -> tuple[dict[str, Any], list[int]]:
        """For epilogue.h and a channels-last map; and their spacings, for `vector_defines`."""
        channels = out.shape[1]
        table = np.zeros(3 * channels + LINE, np.float32)
        epilogue.write_rows(table[:-LINE].reshape(3, channels))
        residual = self.channels_last(epilogue.residual) if epilogue.residual else out
        arguments = {
            "y": out, "pitch": out.pitch, "residual": residual,
            "residual_pitch": residual.pitch if epilogue.residual else 0,
            "table": memory.constant(self.device, table), "channels": channels,
            "leaky": epilogue.slope is not None, "low": epilogue.low, "high": epilogue.high,
        }  # fmt: skip
        return arguments, [channels, out.offset, out.pitch, residual.offset, residual.pitch]
