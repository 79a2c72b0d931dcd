"""The OpenCL device as the flags see it. Nothing here loads OpenCL until a device is asked for."""

import functools
import operator
import os
import warnings
from typing import TYPE_CHECKING

from caffe_lite.compat.diagnostics import log
from caffe_lite.core import options
from caffe_lite.errors import CaffeWarning
from caffe_lite.ops.value import Side

if TYPE_CHECKING:
    from caffe_lite.acl.opencl.devices import Device, DeviceInfo


def list_devices() -> "list[DeviceInfo]":
    """The OpenCL devices, in the order that `set_device` numbers them."""
    from caffe_lite.acl.opencl import devices

    return devices.list_devices()


def current_device() -> "Device | None":
    """The device that GPU mode uses, or None if none works."""
    from caffe_lite.acl.opencl import devices

    return devices.current_device()


def set_device(device: int | str | None) -> None:
    """Choose a device by its index in `list_devices()` or by part of its name. None is the first that works."""
    if options.from_variable("mode") == "cpu":
        return
    wanted = device if isinstance(device, str | None) else operator.index(device)
    # Scripts ask for device 0 out of habit, often before they fork, so that one is not looked up.
    if wanted is not None and wanted != 0 and options.from_variable("device") is None:
        from caffe_lite.acl.opencl import devices

        devices.matching(wanted)
    options.set_for_process("device", wanted)


def opencl_side() -> Side:
    from caffe_lite.acl.opencl.backend import OpenCLBackend

    return OpenCLBackend


def device_or_warn() -> "Device | None":
    """The current device. A process that has none is told so, once."""
    device = current_device()
    if device is None:
        _warn_once(os.getpid())
    return device


@functools.cache
def _warn_once(process: int) -> None:
    from caffe_lite.acl.opencl import devices

    warnings.warn(f"GPU mode runs on the CPU: {devices.why_no_device()}", CaffeWarning, stacklevel=4)


@functools.cache
def advise_cpu_mode() -> None:
    """Scripts ask for the GPU out of habit. It is no warning, since nothing is wrong."""
    if current_device() is not None and all(info.kind == "CPU" for info in list_devices()):
        log("caffe_lite: OpenCL has only the CPU here, so CPU mode is likely to be faster (CAFFE_LITE_MODE=cpu)")
