"""The OpenCL device as the flags see it. Nothing here loads OpenCL until a device is asked for."""

import functools
import os
import warnings
from typing import TYPE_CHECKING

from caffe_lite import changes, settings
from caffe_lite.errors import CaffeWarning

if TYPE_CHECKING:
    from caffe_lite.acl.opencl.devices import Device, DeviceInfo

if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=changes.note)  # the child has no device, so its nets must be placed afresh


def list_devices() -> "list[DeviceInfo]":
    from caffe_lite.acl.opencl import devices

    return devices.list_devices()


def current_device() -> "Device | None":
    """The device that GPU mode uses, or None if none works."""
    from caffe_lite.acl.opencl import devices

    return devices.current_device()


def set_device(device: int | str | None) -> None:
    """Choose a device by its index in `list_devices()` or by part of its name. None is the first that works."""
    from caffe_lite.acl.opencl import devices

    if settings.forced_mode() != "cpu":
        devices.select(device)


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
