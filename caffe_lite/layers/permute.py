"""Layers that reorder the axes of a blob, or reverse one."""

from caffe_lite import ops
from caffe_lite.core.registry import register_layer
from caffe_lite.layer import Blobs
from caffe_lite.layers.base import OpsLayer


@register_layer("Permute")
class PermuteLayer(OpsLayer):
    """Top axis i is bottom axis order[i]. Axes that are left out follow in their own order."""

    origin = "SSD"
    parameters = ("permute_param",)

    def listed(self) -> list[int]:
        return list(self.layer_param.permute_param.order)

    def order(self, rank: int) -> list[int]:
        """The bottom's axis for each of the top's."""
        listed = self.listed()
        return listed + [axis for axis in range(rank) if axis not in listed]

    def Reshape(self, bottom: Blobs, top: Blobs) -> None:
        shape = bottom[0].shape
        order = self.order(len(shape))
        if len(order) != len(shape):
            raise self.error(f"expected different axes of the shape {shape}, found {self.listed()}")
        top[0].reshape(*(shape[axis] for axis in order))

    def Forward_cpu(self, bottom: Blobs, top: Blobs) -> None:
        top[0].value = bottom[0].value.permute(*self.order(bottom[0].num_axes))


@register_layer("Transpose")
class TransposeLayer(PermuteLayer):
    origin = "CTPN"
    parameters = ("transpose_param",)

    def listed(self) -> list[int]:
        return list(self.layer_param.transpose_param.dim)

    def Reshape(self, bottom: Blobs, top: Blobs) -> None:
        if len(self.listed()) != bottom[0].num_axes:  # other forks mean other things by a shorter list
            raise self.error(f"expected a dim for each axis of the shape {bottom[0].shape}, found {self.listed()}")
        super().Reshape(bottom, top)


@register_layer("Reverse")
class ReverseLayer(OpsLayer):
    origin = "CTPN"
    parameters = ("reverse_param",)

    def Reshape(self, bottom: Blobs, top: Blobs) -> None:
        self.axis_of(bottom[0], self.layer_param.reverse_param.axis)
        super().Reshape(bottom, top)

    def Forward_cpu(self, bottom: Blobs, top: Blobs) -> None:
        x, axis = bottom[0].value, self.layer_param.reverse_param.axis
        top[0].value = ops.copy(x.narrow(axis, x.shape[axis] - 1, x.shape[axis], -1), x.shape)
