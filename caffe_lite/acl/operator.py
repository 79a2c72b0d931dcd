"""The base that decides, for every accelerated layer, whether it runs on OpenCL."""

import warnings
from typing import NamedTuple, TypeVar

from caffe_lite.acl import options
from caffe_lite.acl.bits import Bypass
from caffe_lite.acl.device import current_device, device_or_warn
from caffe_lite.core import registry
from caffe_lite.core.recordable import Params, Tensors, Tops, recordable
from caffe_lite.errors import CaffeWarning, DeviceError
from caffe_lite.layer import Blobs, Placement
from caffe_lite.layers.base import KernelLayer
from caffe_lite.ops import Ops

Accelerated = TypeVar("Accelerated", bound=type["ACLOperator"])


def opencl_ops() -> type[Ops]:
    from caffe_lite.acl.opencl.backend import OpenCLOps

    return OpenCLOps


class _Failure(NamedTuple):
    device: object
    size: int  # the bottoms' values. Fewer may fit, so they get another try.
    reason: str


class ACLOperator(KernelLayer):
    """Runs a layer on the OpenCL device, or hands it back to the layer it is mixed into."""

    bypass_bit: Bypass
    acl_flags: options.Flags = options.process  # a net gives its layers its own
    measured: Placement | None = None  # the measured schedule's choice for the latest shapes
    _failure: _Failure | None = None
    _configured_on: object = None

    def unsupported(self, bottom: Blobs, top: Blobs) -> str | None:
        """Why the kernels cannot run these parameters, or None."""
        return None

    def fixed_rule(self, bottom: Blobs, top: Blobs) -> str | None:
        """Which of CaffeOnACL's fixed rules keeps this layer on the CPU, or None."""
        return None

    def SetupACLOperator(self, ops: Ops, bottom: Tensors, top: Tops, weights: Params) -> Tensors:
        """Record the layer's work on the device. Called once for each shape; passes replay what it recorded."""
        return self.compute(ops, bottom, top, weights)

    def Bypass_acl(self, bottom: Blobs, top: Blobs) -> str | None:
        """The first reason to stay on the CPU, or None."""
        if self.acl_flags.get_mode() == "cpu":
            return "CPU mode"
        if device_or_warn() is None:
            return "no working OpenCL device"
        return self.unsupported(bottom, top) or self.failure(bottom) or self._flagged() or self._scheduled(bottom, top)

    def failure(self, bottom: Blobs) -> str | None:
        """How the device failed this layer before, if it would again."""
        failure = self._failure
        if failure and failure.device is current_device() and sum(blob.count for blob in bottom) >= failure.size:
            return failure.reason
        return None

    def _flagged(self) -> str | None:
        if self.force_bypass_acl_path:
            return "force_bypass_acl_path is set"
        if pattern := self.acl_flags.pattern_for(self.name):
            return f'bypassed by name ("{pattern}")'
        if self.acl_flags.masks(self.bypass_bit):
            return f"the BYPASSACL mask {self.acl_flags.get_bypass():#x} covers {str(self.bypass_bit.name).lower()}"
        return None

    def _scheduled(self, bottom: Blobs, top: Blobs) -> str | None:
        if (loaded := self.acl_flags.loaded_placement) is not None:
            return "the loaded placement" if loaded.get(self.name) == "cpu" else None
        schedule = self.acl_flags.get_schedule()
        if schedule == "auto":
            return self.measured.reason if self.measured and self.measured.backend == "cpu" else None
        rule = schedule and self.fixed_rule(bottom, top)
        return f"fixed schedule: {rule}" if rule else None

    def placement(self, bottom: Blobs, top: Blobs) -> Placement:
        if reason := self.Bypass_acl(bottom, top):
            return Placement("cpu", reason)
        if self.name in (self.acl_flags.loaded_placement or ()):
            return Placement("opencl", "the loaded placement")
        return Placement("opencl", "no rule sends it to the CPU")

    def record(self, ops: Ops, bottom: Tensors, top: Tops, weights: Params) -> Tensors:
        return (super().record if ops.side == "cpu" else self.SetupACLOperator)(ops, bottom, top, weights)

    @recordable
    def Forward_cpu(self, bottom: Blobs, top: Blobs) -> None:
        if not self.Bypass_acl(bottom, top):
            if self._configured_on is not current_device():
                self._configured, self._configured_on = None, current_device()
            try:
                return self.run_alone(opencl_ops(), bottom, top)
            except DeviceError as error:
                fall_back([(self, bottom)], error)
        super().Forward_cpu(bottom, top)


def fall_back(failed: list[tuple[ACLOperator, Blobs]], error: DeviceError) -> None:
    """Keep layers, given with their bottoms, off the device that failed them. In strict mode, raise instead."""
    first = failed[0][0]
    subject = f'layer "{first.name}" ({first.type})' + (f" and {len(failed) - 1} more" if len(failed) > 1 else "")
    if first.acl_flags.get_strict():
        raise DeviceError(f"{subject}: {error}") from error
    if any(layer._failure is None for layer, _ in failed):
        warnings.warn(f"{subject} will run on the CPU, since OpenCL failed: {error}", CaffeWarning, stacklevel=2)
    headline = str(error).partition("\n")[0]  # a compiler's log follows
    for layer, bottom in failed:
        layer._failure = _Failure(current_device(), sum(blob.count for blob in bottom), f"OpenCL failed: {headline}")


def accelerates(subclass: Accelerated) -> Accelerated:
    """Have the registry build this subclass wherever it would build the layer that is its last base."""
    base = subclass.__bases__[-1]
    return registry.register_layer(*(name for name, creator in registry.creators.items() if creator is base))(subclass)
