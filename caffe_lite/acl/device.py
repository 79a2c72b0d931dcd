"""The OpenCL device as the flags see it. Nothing here loads OpenCL until a device is asked for."""

import contextlib
import functools
import os
import warnings
from collections.abc import Iterator
from typing import TYPE_CHECKING

from caffe_lite.core import settings
from caffe_lite.errors import CaffeWarning

if TYPE_CHECKING:
    from caffe_lite.acl.opencl.devices import Device, DeviceInfo

_chosen: int | str | None = None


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

    global _chosen
    if settings.forced_mode() != "cpu":
        devices.select(device)
        _chosen = device


@contextlib.contextmanager
def using_device(device: int | str) -> Iterator[None]:
    before = _chosen
    set_device(device)
    try:
        yield
    finally:
        set_device(before)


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
