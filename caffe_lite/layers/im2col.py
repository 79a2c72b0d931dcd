"""The patches that a convolution would read."""

import math

from caffe_lite import ops
from caffe_lite.core.registry import register_layer
from caffe_lite.layer import Blobs
from caffe_lite.layers.base import OpsLayer
from caffe_lite.layers.convolution_settings import spatial_axes


@register_layer("Im2col")
class Im2colLayer(OpsLayer):
    """Each channel becomes one channel for each tap of the kernel, over any number of spatial axes."""

    parameters = ("convolution_param",)

    def LayerSetUp(self, bottom: Blobs, top: Blobs) -> None:
        param = self.layer_param.convolution_param
        self.axis = self.axis_of(bottom[0], param.axis)
        self.spatial = spatial_axes(param, bottom[0].num_axes - self.axis - 1)

    def Reshape(self, bottom: Blobs, top: Blobs) -> None:
        self.require_axes(bottom[0], self.axis + 1 + len(self.spatial))
        shape, taps = bottom[0].shape, math.prod(axis.kernel for axis in self.spatial)
        sizes = [axis.convolved(size)[0] for axis, size in zip(self.spatial, shape[self.axis + 1 :])]
        if min(sizes, default=1) < 1:
            extents = tuple(axis.extent for axis in self.spatial)
            raise self.error(f"the kernel {extents} leaves no output for the shape {shape}")
        top[0].reshape(*shape[: self.axis], shape[self.axis] * taps, *sizes)

    def Forward_cpu(self, bottom: Blobs, top: Blobs) -> None:
        x, shape = bottom[0].value, top[0].shape
        first = self.axis + 1
        pads = [axis.convolved(size)[1] for axis, size in zip(self.spatial, x.shape[first:])]
        reach = [(size - 1) * axis.stride + axis.extent for axis, size in zip(self.spatial, shape[first:])]
        x = ops.pad(x, (*[0] * first, *pads), (*x.shape[:first], *reach))
        for index, axis in enumerate(self.spatial):
            x = x.windows(first + index, axis.extent, axis.stride).narrow(-1, 0, axis.kernel, axis.dilation)
        patches = x.permute(*range(first), *range(len(shape), len(x.shape)), *range(first, len(shape)))
        top[0].value = ops.copy(patches, shape)
