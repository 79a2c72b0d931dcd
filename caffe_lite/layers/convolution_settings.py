"""Reads a ConvolutionParameter's several spellings of sizes, for any number of spatial axes."""

from typing import Any, NamedTuple

from caffe_lite.errors import CaffeError
from caffe_lite.proto.caffe_pb2 import ConvolutionParameter
from caffe_lite.support.shapes import ceil_div


class Axis(NamedTuple):
    """How the kernel moves along one spatial axis."""

    kernel: int
    stride: int
    dilation: int
    before: int
    after: int
    same: bool  # pad_mode: SAME, where the padding follows the size

    @property
    def extent(self) -> int:
        return (self.kernel - 1) * self.dilation + 1

    def convolved(self, size: int) -> tuple[int, int]:
        """The output's size, and the padding before the input."""
        kernel, stride, dilation, before, after, same = self
        extent = (kernel - 1) * dilation + 1
        if not same:
            return (size + before + after - extent) // stride + 1, before
        out = ceil_div(size, stride)
        return out, max((out - 1) * stride + extent - size, 0) // 2

    def deconvolved(self, size: int) -> tuple[int, int]:
        """The output's size, and what is cut from its start."""
        if self.same:
            return size * self.stride, max(self.extent - self.stride, 0) // 2
        return (size - 1) * self.stride + self.extent - self.before - self.after, self.before


def _per_axis(param: ConvolutionParameter, field: str, prefix: str | None, count: int, default: int) -> list[int]:
    values = list(getattr(param, field))
    if prefix and (param.HasField(f"{prefix}_h") or param.HasField(f"{prefix}_w")):
        if count != 2 or values:
            raise CaffeError(f"{prefix}_h and {prefix}_w need two spatial axes, and exclude {field}")
        values = [getattr(param, f"{prefix}_h"), getattr(param, f"{prefix}_w")]
    if len(values) not in (0, 1, count):
        raise CaffeError(f"expected one {field}, or one for each of {count} spatial axes; found {len(values)}")
    values = values if len(values) == count else (values or [default]) * count
    if field != "pad" and 0 in values:
        raise CaffeError(f"{field} must be given, and above 0" if default == 0 else f"{field} must be above 0")
    return values


def side_pads(param: Any, pads: list[int]) -> tuple[list[int], list[int]]:
    """The padding before and after each axis, given a converter's pad_t, pad_l, pad_b and pad_r, if any."""
    if len(pads) != 2 and any(param.HasField(f"pad_{side}") for side in "tlbr"):
        raise CaffeError("pad_t, pad_l, pad_b and pad_r need two spatial axes")
    before, after = list(pads), list(pads)
    for ends, sides in (before, "tl"), (after, "br"):
        for axis, side in enumerate(sides):
            if param.HasField(f"pad_{side}"):
                ends[axis] = getattr(param, f"pad_{side}")
    return before, after


def spatial_axes(param: ConvolutionParameter, count: int) -> list[Axis]:
    kernel, stride = _per_axis(param, "kernel_size", "kernel", count, 0), _per_axis(param, "stride", "stride", count, 1)
    before, after = side_pads(param, _per_axis(param, "pad", "pad", count, 0))
    same = param.pad_mode == param.SAME
    return [Axis(*sizes, same) for sizes in zip(kernel, stride, _dilations(param, count), before, after)]


def _dilations(param: ConvolutionParameter, count: int) -> list[int]:
    """DeepLab 1 called them holes."""
    if not any(map(param.HasField, ("hole", "hole_h", "hole_w"))):
        return _per_axis(param, "dilation", None, count, 1)
    holes = [param.hole] * count if param.HasField("hole") else [param.hole_h, param.hole_w]
    has_sides = param.HasField("hole_h") or param.HasField("hole_w")
    if param.dilation or len(holes) != count or 0 in holes or (has_sides and param.HasField("hole")):
        raise CaffeError("expected one of dilation, hole, or hole_h with hole_w for two spatial axes; all above 0")
    return holes
