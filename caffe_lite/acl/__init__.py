"""The OpenCL path: each layer's accelerated subclass, and the flags that send it back to the CPU."""

from caffe_lite.acl.catalogue import accelerates
from caffe_lite.acl.device import current_device, list_devices, set_device
from caffe_lite.acl.operator import ACLOperator
from caffe_lite.acl.setters import process as _process
from caffe_lite.core.masks import Bypass, Log

flags = _process.flags
get_mode, set_mode_cpu, set_mode_gpu = _process.get_mode, _process.set_mode_cpu, _process.set_mode_gpu
get_bypass, set_bypass = _process.get_bypass, _process.set_bypass
get_bypass_layers, set_bypass_layers = _process.get_bypass_layers, _process.set_bypass_layers
get_accelerate_layers, set_accelerate_layers = _process.get_accelerate_layers, _process.set_accelerate_layers
get_schedule, set_schedule = _process.get_schedule, _process.set_schedule
get_strict, set_strict = _process.get_strict, _process.set_strict
get_log, set_log = _process.get_log, _process.set_log

__all__ = [
    "ACLOperator", "Bypass", "Log", "accelerates", "current_device", "flags", "get_bypass",
    "get_bypass_layers", "get_log", "get_mode", "get_schedule", "get_strict", "list_devices", "set_bypass",
    "set_bypass_layers", "set_device", "set_log", "set_mode_cpu", "set_mode_gpu", "set_schedule", "set_strict",
    "get_accelerate_layers", "set_accelerate_layers",
]  # fmt: skip
