"""The OpenCL path: each layer's accelerated subclass, and the flags that send it back to the CPU."""

from caffe_lite import settings
from caffe_lite.acl import layers as layers
from caffe_lite.acl.placer import Placer as Placer


def set_mode_cpu() -> None:
    settings.set_mode("cpu")


def set_mode_gpu() -> None:
    settings.set_mode("gpu")


def set_device(device: int) -> None:
    pass


def current_device() -> None:
    return None


def set_strict(strict: bool = True) -> None:
    pass
