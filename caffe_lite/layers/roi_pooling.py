"""Pooling of regions to a fixed size."""

import math

from caffe_lite.blob import Blob, Shape
from caffe_lite.core.recordable import Params, Tensors, Tops
from caffe_lite.core.registry import register_layer
from caffe_lite.layer import Blobs
from caffe_lite.layers.base import KernelLayer
from caffe_lite.ops import Ops
from caffe_lite.ops import formula as f
from caffe_lite.ops.base import CHANNELS_LAST

_TYPICAL_BIN = 8  # pixels, for the estimate of the work


class _RegionLayer(KernelLayer):
    """The bottoms are a map and rows of image, x1, y1, x2, y2. A bin that lies outside the map gives 0."""

    bottoms = 2
    position_sensitive: bool
    scale: float

    def pooled_shape(self, x: Blob) -> Shape:
        raise NotImplementedError

    def Reshape(self, bottom: Blobs, top: Blobs) -> None:
        x, regions = bottom
        self.require_axes(x, 4)
        self.require_positive(images=x.num, height=x.height, width=x.width)
        if math.prod(regions.shape[1:]) != 5:
            raise self.error(f"expected regions of shape (rows, 5), found {regions.shape}")
        top[0].reshape(regions.shape[0], *self.pooled_shape(x))

    def compute(self, ops: Ops, bottom: Tensors, top: Tops, weights: Params) -> Tensors:
        x, out = ops.channels_last(bottom[0]), ops.empty(top[0].shape, CHANNELS_LAST)
        (images, _, height, width), (rows, channels, out_height, out_width) = (x.shape, out.shape)
        regions = ops.contiguous(ops.reshape(bottom[1], (rows, 5)))
        ops.refuse_if(
            ops.map(lambda image: f.where(image >= 0, f.where(image < images, 0, 1), 1), regions.narrow(1, 0, 1)),
            lambda: self.error(f"each region must start with an image's index, from 0 to {images - 1}"),
        )
        ops.launch(
            "roi_pooling", rows * out_height * out_width, _TYPICAL_BIN * channels,
            x=x, pitch=x.pitch, images=images, height=height, width=width, regions=regions, scale=self.scale,
            sensitive=int(self.position_sensitive),
            y=out, channels=channels, out_height=out_height, out_width=out_width,
        )  # fmt: skip
        return [out]


@register_layer("ROIPooling")
class ROIPoolingLayer(_RegionLayer):
    """The maximum of each bin. A box is scaled, then rounded."""

    origin = "Fast R-CNN"
    parameters = ("roi_pooling_param",)
    position_sensitive = False

    def LayerSetUp(self, bottom: Blobs, top: Blobs) -> None:
        param = self.layer_param.roi_pooling_param
        listed = list(param.pooled_size)
        if listed and (len(listed) > 2 or param.HasField("pooled_h") or param.HasField("pooled_w")):
            raise self.error("give either one or two pooled_size, or pooled_h and pooled_w")
        self.bins = (listed[0], listed[-1]) if listed else (param.pooled_h, param.pooled_w)
        self.scale = param.spatial_scale
        self.require_positive(pooled_h=self.bins[0], pooled_w=self.bins[1], spatial_scale=self.scale)

    def pooled_shape(self, x: Blob) -> Shape:
        return x.channels, *self.bins


@register_layer("PSROIPooling")
class PSROIPoolingLayer(_RegionLayer):
    """Output (c, i, j) is the mean of bin (i, j) in channel (c G + i) G + j. A box is rounded, then scaled."""

    origin = "R-FCN"
    parameters = ("psroi_pooling_param",)
    position_sensitive = True

    def LayerSetUp(self, bottom: Blobs, top: Blobs) -> None:
        param = self.layer_param.psroi_pooling_param
        self.outputs, self.side, self.scale = (param.output_dim, param.group_size, param.spatial_scale)
        self.require_positive(output_dim=self.outputs, group_size=self.side, spatial_scale=self.scale)

    def pooled_shape(self, x: Blob) -> Shape:
        if x.channels != self.outputs * self.side**2:
            raise self.error(
                f"expected output_dim * group_size² = {self.outputs * self.side**2} channels, found the shape {x.shape}"
            )
        return self.outputs, self.side, self.side
