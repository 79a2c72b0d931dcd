"""Finds the OpenCL devices and chooses one. No driver is touched until a device is asked for."""

from collections.abc import Callable
from typing import Any, TypeVar

from caffe_lite.acl.opencl import driver
from caffe_lite.acl.opencl.device import Device as Device
from caffe_lite.acl.opencl.device import DeviceInfo as DeviceInfo
from caffe_lite.core import options
from caffe_lite.errors import CaffeError, DeviceError
from caffe_lite.support.interrupts import uninterrupted
from caffe_lite.support.locks import new_lock

Found = TypeVar("Found")
_KINDS = ("GPU", "accelerator", "CPU")
_ADVICE = (
    "install your GPU's OpenCL driver, or, to run OpenCL on the processor, PoCL "
    "(apt install pocl-opencl-icd, dnf install pocl, or conda install -c conda-forge pocl)"
)

_lock = new_lock()
_found: dict[int | None, Any] = {}  # what `open_device` gives for each index, and under None what `_discover` does


def _once(key: int | None, find: Callable[[], Found]) -> Found:
    """A failure is remembered too. So the work has a thread of its own, where no timer's exception can pass for one."""

    def remember() -> None:
        with _lock:
            if key not in _found:
                _found[key] = find()

    if key not in _found:
        uninterrupted(remember)
    return _found[key]


def _discover() -> tuple[list[tuple[DeviceInfo, Any]], str]:
    """The devices with their handles, and what to say if there are none."""
    return _once(None, _ask_drivers)


def _ask_drivers() -> tuple[list[tuple[DeviceInfo, Any]], str]:
    found = []
    try:
        with driver.calling("find an OpenCL driver") as cl:
            for platform in cl.get_platforms():
                try:
                    handles = platform.get_devices()
                except cl.Error:  # a driver for hardware that is absent
                    continue
                for handle in handles:
                    kind = 0 if handle.type & cl.device_type.GPU else 2 if handle.type & cl.device_type.CPU else 1
                    found.append((kind, bool(handle.host_unified_memory), handle))
            found.sort(key=lambda entry: entry[:2])  # discrete GPUs before integrated ones
            devices = [
                (DeviceInfo(index, h.name.strip(), h.platform.name.strip(), _KINDS[kind], h.driver_version), h)
                for index, (kind, _, h) in enumerate(found)
            ]
    except DeviceError as error:
        return [], str(error)
    return devices, "the installed OpenCL drivers list no device"


def list_devices() -> list[DeviceInfo]:
    """Every device that a driver lists, GPUs first."""
    return [info for info, _ in _discover()[0]]


def matching(wanted: int | str) -> list[DeviceInfo]:
    """By index, by kind, or by a part of the device's or the platform's name. An error if there are others only."""
    listed, text = list_devices(), str(wanted).strip().lower()
    if isinstance(wanted, int) or text.isdecimal():
        matches = [info for info in listed if info.index == int(text)]
    else:
        matches = [info for info in listed if text == info.kind.lower()]
        matches = matches or [info for info in listed if text in f"{info.name}\n{info.platform}".lower()]
    if listed and not matches:
        known = ", ".join(f"{info.index} ({info.name})" for info in listed)
        raise CaffeError(f"no OpenCL device matches {wanted!r}; the devices are {known}")
    return matches


def open_device(info: DeviceInfo) -> Device | str:
    """The device, or why it does not work."""
    if driver.abandoned:
        return driver.FORKED
    handle = _discover()[0][info.index][1]
    return _once(info.index, lambda: _device_or_fault(info, handle))


def _device_or_fault(info: DeviceInfo, handle: Any) -> Device | str:
    try:
        return Device(info, handle)
    except DeviceError as error:
        return str(error)


def _current() -> Device | str:
    if driver.abandoned:
        return driver.FORKED
    options.read_variables([options.VARIABLES["device"]])
    wanted = options.process.options.device
    faults = []
    for info in list_devices() if wanted is None else matching(wanted):
        opened = open_device(info)
        if isinstance(opened, Device):
            return opened
        faults.append(opened)
    return f"{'; '.join(faults) or _discover()[1]}; {_ADVICE}"


def current_device() -> Device | None:
    """The device that layers run on, or None if none works."""
    found = _current()
    return found if isinstance(found, Device) else None


def why_no_device() -> str:
    """What is wrong and how to mend it; empty if a device works."""
    found = _current()
    return "" if isinstance(found, Device) else found


def require_device() -> Device:
    found = _current()
    if not isinstance(found, Device):
        raise DeviceError(f"no OpenCL device: {found}")
    return found
