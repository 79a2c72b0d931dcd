"""A convolution whose taps move."""

from typing import Any

import numpy as np

from caffe_lite import ops
from caffe_lite.core.registry import register_layer
from caffe_lite.layer import Blobs
from caffe_lite.layers.base import OpsLayer
from caffe_lite.layers.convolution import ConvolutionLayer
from caffe_lite.layers.warp import sample_inside
from caffe_lite.ops import Window
from caffe_lite.proto.caffe_pb2 import ConvolutionParameter
from caffe_lite.support.shapes import checked_count


@register_layer("DeformableConvolution")
class DeformableConvolutionLayer(ConvolutionLayer, OpsLayer):
    """The second bottom moves each tap of each output, down and across, for each deformable group of channels."""

    bottoms, tops = (2, 2), (1, 1)
    origin = "Deformable ConvNets"
    parameters = ("deformable_convolution_param",)

    def settings(self) -> Any:
        given = {field.name: value for field, value in self.layer_param.deformable_convolution_param.ListFields()}
        given.pop("deformable_group", None)
        return ConvolutionParameter(**given)

    def LayerSetUp(self, bottom: Blobs, top: Blobs) -> None:
        self.require_axes(bottom[0], 4)
        super().LayerSetUp(bottom[:1], top)
        self.moved_groups = self.layer_param.deformable_convolution_param.deformable_group
        if self.axis != 1 or not self.moved_groups or self.inputs % self.moved_groups:
            raise self.error(f"expected axis 1, and a deformable_group that divides {self.inputs} channels")

    def Reshape(self, bottom: Blobs, top: Blobs) -> None:
        super().Reshape(bottom[:1], top)
        n, _, height, width = top[0].shape
        taps = self.spatial[0].kernel * self.spatial[1].kernel
        expected = n, 2 * taps * self.moved_groups, height, width
        if bottom[1].shape != expected:
            raise self.error(f"expected offsets of shape {expected}, found {bottom[1].shape}")
        checked_count((n, self.inputs, taps, height, width))

    def Forward_cpu(self, bottom: Blobs, top: Blobs) -> None:
        """Each output's taps are gathered into a patch of their own, which a strided convolution then reads."""
        x, (n, _, height, width) = bottom[0].value, top[0].shape
        down, across = self.spatial
        maps, kernel = n * self.moved_groups, (down.kernel, across.kernel)
        patches = maps, height * down.kernel, width * across.kernel
        offsets = bottom[1].value.reshape((maps, *kernel, 2, height, width)).permute(3, 0, 4, 1, 5, 2)
        rows = offsets.narrow(0, 0, 1).reshape(patches) + self.sources(down, height, down.before).reshape(-1, 1)
        columns = offsets.narrow(0, 1, 1).reshape(patches) + np.ravel(self.sources(across, width, across.before))
        grouped = x.reshape((maps, self.inputs // self.moved_groups, *x.shape[2:]))
        gathered = sample_inside(grouped, rows, columns).reshape((n, self.inputs, *patches[1:]))
        weights, *bias = self.blob_values()
        top[0].value = ops.convolve(gathered, weights, Window(kernel, kernel), (height, width), *bias)
