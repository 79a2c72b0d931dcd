"""How kernels are shaped for a kind of device: wide vectors in few work-items, or float4 in many."""

from collections.abc import Iterable
from typing import NamedTuple

from caffe_lite.acl.opencl.device import Device
from caffe_lite.core.options import VARIABLES, one_of
from caffe_lite.support.shapes import ceil_div

CPU_PATCH_CHANNELS = 512
# With their lanes. "mobile" is for GPUs that gain nothing from local memory.
NAMES = {"cpu4": 4, "cpu8": 8, "cpu16": 16, "gpu": 4, "mobile": 4}


class Variant(NamedTuple):
    name: str
    lanes: int
    group: int  # work-items in a work-group, where any number would do

    @property
    def is_gpu(self) -> bool:
        return not self.name.startswith("cpu")

    @property
    def fine_group(self) -> int:
        """For items that do too little to be scheduled one by one."""
        return self.group if self.is_gpu else 64

    def lanes_for(self, channels: int) -> int:
        """Channels that would not fill a vector are not worth the masked accesses."""
        return next(lanes for lanes in (self.lanes, 4, 1) if lanes <= max(channels, 1))

    def patches(self, shape: tuple[int, ...], columns: int, channels: int) -> tuple[int, dict[str, int]]:
        """The items of a map, and the arguments of patch.h: rows on a CPU, so many columns and channels on a GPU."""
        n, depth, height, width = shape
        if not self.is_gpu:
            columns, channels = min(width, 64 * columns), min(depth, CPU_PATCH_CHANNELS)
        arguments = {"out_height": height, "out_width": width, "patch_columns": columns, "patch_channels": channels}
        return n * height * ceil_div(width, columns) * ceil_div(depth, channels), arguments


def variant_for(device: Device, asked: str) -> Variant:
    if device.info.kind == "CPU" and not device.emulates_a_gpu:
        natural = f"cpu{min(max(device.vector_width, 4), 16)}"
    else:
        natural = "gpu" if device.has_local_memory else "mobile"
    name = asked or natural
    one_of(tuple(NAMES), name, VARIABLES["variant"].name)
    group = 1 if name.startswith("cpu") else min(device.largest_group, 128 if name == "gpu" else 64)
    return Variant(name, NAMES[name], 1 << group.bit_length() - 1)


def vector_defines(lanes: int, spacings: Iterable[int]) -> dict[str, int]:
    """For vectors.h, from every count, offset and step that decides where a vector starts or ends."""
    return {"LANES": lanes, "RAGGED": any(spacing % lanes for spacing in spacings)}
