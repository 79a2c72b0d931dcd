"""The layers that take a part of their bottom, or none of it."""

from itertools import pairwise

from caffe_lite.core.registry import register_layer
from caffe_lite.layer import MANY, Blobs
from caffe_lite.layers.base import AliasLayer, OpsLayer


@register_layer("Slice")
class SliceLayer(AliasLayer):
    """Cuts an axis at each `slice_point`, or evenly. With one top it shares the bottom's memory, as in Caffe."""

    tops = (1, MANY)
    parameters = ("slice_param",)

    def LayerSetUp(self, bottom: Blobs, top: Blobs) -> None:
        param = self.layer_param.slice_param
        if param.HasField("axis") and param.HasField("slice_dim"):
            raise self.error("give either axis or slice_dim, not both")
        self.axis = param.slice_dim if param.HasField("slice_dim") else param.axis
        self.points = list(param.slice_point)
        if self.points and len(self.points) != len(top) - 1:
            raise self.error(f"expected {len(top) - 1} slice_point(s) for {len(top)} tops, found {len(self.points)}")
        if any(start >= stop for start, stop in pairwise([0, *self.points])):
            raise self.error(f"each slice_point must be above 0 and above the one before, found {self.points}")
        self.aliases_bottom = len(top) == 1
        super().LayerSetUp(bottom, top)

    def Reshape(self, bottom: Blobs, top: Blobs) -> None:
        axis, shape = self.axis_of(bottom[0], self.axis), bottom[0].shape
        if self.points and self.points[-1] > shape[axis]:
            raise self.error(f"slice_point {self.points[-1]} is beyond axis {axis} of the shape {shape}")
        if not self.points and shape[axis] % len(top):
            raise self.error(f"axis {axis} of the shape {shape} does not divide evenly among {len(top)} tops")
        points = self.points or [shape[axis] // len(top) * index for index in range(1, len(top))]
        for blob, (start, stop) in zip(top, pairwise([0, *points, shape[axis]])):
            blob.reshape(*shape[:axis], stop - start, *shape[axis + 1 :])

    def Forward_cpu(self, bottom: Blobs, top: Blobs) -> None:
        start = 0
        for blob in top:
            blob.value = bottom[0].value.narrow(self.axis, start, blob.shape[self.axis])
            start += blob.shape[self.axis]


@register_layer("Crop")
class CropLayer(OpsLayer):
    """Cuts the first bottom to the second's sizes from `axis` on, starting at `offset`."""

    bottoms = 2
    parameters = ("crop_param",)

    def offsets(self, rank: int) -> list[int]:
        """Where the top starts along each axis."""
        param = self.layer_param.crop_param
        first, given = param.axis % rank, list(param.offset) or [0]
        if len(given) not in (1, rank - first):
            raise self.error(f"expected one offset, or one for each of {rank - first} axes; found {len(given)}")
        return [0] * first + (given * (rank - first) if len(given) == 1 else given)

    def Reshape(self, bottom: Blobs, top: Blobs) -> None:
        first, shape = self.axis_of(bottom[0], self.layer_param.crop_param.axis), bottom[0].shape
        self.require_axes(bottom[1], len(shape))
        sizes, offsets = (*shape[:first], *bottom[1].shape[first:]), self.offsets(len(shape))
        if any(offset + size > limit for offset, size, limit in zip(offsets, sizes, shape)):
            raise self.error(f"a crop of {sizes} at the offsets {tuple(offsets)} does not fit the shape {shape}")
        top[0].reshape(*sizes)

    def Forward_cpu(self, bottom: Blobs, top: Blobs) -> None:
        x, shape = bottom[0].value, top[0].shape
        for axis, offset in enumerate(self.offsets(len(shape))):
            x = x.narrow(axis, offset, shape[axis])
        top[0].value = x


@register_layer("AutoCrop")
class AutoCropLayer(CropLayer):
    """A Crop whose offset lines its bottoms up. The net works that out from the layers before it."""

    origin = "RCF"


@register_layer("Silence")
class SilenceLayer(AliasLayer):
    """Keeps its bottoms from being outputs of the net."""

    bottoms, tops = (1, MANY), 0

    def Reshape(self, bottom: Blobs, top: Blobs) -> None:
        """It has no tops."""

    def Forward_cpu(self, bottom: Blobs, top: Blobs) -> None:
        """It does nothing."""
