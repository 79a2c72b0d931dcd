"""The base that decides, for every accelerated layer, whether it runs on OpenCL."""

import warnings
from typing import NamedTuple, TypeVar

from caffe_lite.acl import variables
from caffe_lite.acl.device import current_device, device_or_warn, opencl_side
from caffe_lite.acl.setters import matching_pattern
from caffe_lite.core import masks, registry
from caffe_lite.core.masks import Bypass
from caffe_lite.core.options import Options, process
from caffe_lite.errors import CaffeWarning, DeviceError
from caffe_lite.layer import Blobs, Placement
from caffe_lite.layers.base import OpsLayer
from caffe_lite.ops.value import current_recorder, on
from caffe_lite.plan.by_hand import run_by_hand

Accelerated = TypeVar("Accelerated", bound=type["ACLOperator"])

subclass_of: dict[type, type["ACLOperator"]] = {}  # the accelerated one, of each plain layer


class _Failure(NamedTuple):
    device: object
    size: int  # the bottoms' values. Fewer may fit, so they get another try.
    reason: str


class ACLOperator(OpsLayer, takes_real_blobs=True):
    """Runs a layer on the OpenCL device, or hands it back to the layer it is mixed into."""

    bypass_bit: Bypass = Bypass(0)
    measured: Placement | None = None  # the measured schedule's choice for the latest shapes
    _failure: _Failure | None = None

    def Forward_cpu(self, bottom: Blobs, top: Blobs) -> None:
        """Ask Bypass_acl, then run the layer's own Forward_cpu on the side that it chose."""
        if self.Bypass_acl(bottom, top):
            super().Forward_cpu(bottom, top)
        elif current_recorder.get():
            self.SetupACLOperator(bottom, top)
        else:
            try:
                run_by_hand(self, self.SetupACLOperator, bottom, top, current_device())
            except DeviceError as error:
                fall_back([(self, bottom)], error)
                super().Forward_cpu(bottom, top)

    def SetupACLOperator(self, bottom: Blobs, top: Blobs) -> None:
        """Record the layer's operations on the device. Called once for each shape; passes replay the result."""
        on(opencl_side(), super().Forward_cpu, bottom, top)

    def Bypass_acl(self, bottom: Blobs, top: Blobs) -> str | None:
        """The first reason to stay on the CPU, or None."""
        if self.options_scope is process:  # no net has read them
            variables.read_all()
        options = self.current_options()
        if options.mode == "cpu":
            return "CPU mode"
        if device_or_warn() is None:
            return "no working OpenCL device"
        return (
            self.unsupported(bottom, top)
            or self.failure(bottom)
            or self._flagged(options)
            or self._scheduled(options, bottom, top)
        )

    def unsupported(self, bottom: Blobs, top: Blobs) -> str | None:
        """Why the kernels cannot run these parameters, or None."""
        return None

    def fixed_rule(self, bottom: Blobs, top: Blobs) -> str | None:
        """Which of CaffeOnACL's fixed rules keeps this layer on the CPU, or None."""
        return None

    def failure(self, bottom: Blobs) -> str | None:
        """How the device failed this layer before, if it would again."""
        failure = self._failure
        if failure and failure.device is current_device() and sum(blob.count for blob in bottom) >= failure.size:
            return failure.reason
        return None

    def _flagged(self, options: Options) -> str | None:
        if self.force_bypass_acl_path:
            return "force_bypass_acl_path is set"
        if pattern := matching_pattern(self.name, options.layers):
            return f'bypassed by name ("{pattern}")'
        if options.accelerate_layers and matching_pattern(self.name, options.accelerate_layers) is None:
            return f"not among the layers to accelerate ({', '.join(options.accelerate_layers)})"
        if options.bypass & self.bypass_bit or options.bypass in (masks.MANUALS_EVERYTHING, masks.EVERYTHING):
            return f"the BYPASSACL mask {options.bypass:#x} covers {str(self.bypass_bit.name or 'it').lower()}"
        return None

    def _scheduled(self, options: Options, bottom: Blobs, top: Blobs) -> str | None:
        if options.placement is not None:
            return "the loaded placement" if (self.name, "cpu") in options.placement else None
        if options.schedule == "auto":
            return self.measured.reason if self.measured and self.measured.backend == "cpu" else None
        rule = options.schedule and self.fixed_rule(bottom, top)
        return f"fixed schedule: {rule}" if rule else None

    def placement(self, bottom: Blobs, top: Blobs) -> Placement:
        if reason := self.Bypass_acl(bottom, top):
            return Placement("cpu", reason)
        options = self.current_options()
        if options.placement is None and options.schedule == "auto" and self.measured:
            return self.measured
        if (self.name, "opencl") in (options.placement or ()):
            return Placement("opencl", "the loaded placement")
        return Placement("opencl", "no rule sends it to the CPU")


def fall_back(failed: list[tuple[ACLOperator, Blobs]], error: DeviceError) -> None:
    """Keep layers, given with their bottoms, off the device that failed them. In strict mode, raise instead."""
    first = failed[0][0]
    subject = first.message_title() + (f" and {len(failed) - 1} more" if len(failed) > 1 else "")
    if first.current_options().strict:
        raise DeviceError(f"{subject}: {error}") from error
    if any(layer._failure is None for layer, _ in failed):
        warnings.warn(f"{subject} will run on the CPU, since OpenCL failed: {error}", CaffeWarning, stacklevel=2)
    headline = str(error).partition("\n")[0]  # a compiler's log follows
    for layer, bottom in failed:
        layer._failure = _Failure(current_device(), sum(blob.count for blob in bottom), f"OpenCL failed: {headline}")


def accelerates(subclass: Accelerated) -> Accelerated:
    """For a plain layer that is registered already."""
    base = subclass.__bases__[-1]
    subclass_of[base] = subclass
    return registry.register_layer(*[name for name, creator in registry.creators.copy().items() if creator is base])(
        subclass
    )
