"""Pooling of regions to a fixed size."""

import math

from caffe_lite import ops
from caffe_lite.blob import Blob
from caffe_lite.core.registry import register_layer
from caffe_lite.layer import Blobs
from caffe_lite.layers.base import OpsLayer
from caffe_lite.layers.lookup import require_indices
from caffe_lite.ops import Value
from caffe_lite.support.shapes import Shape


def widened(regions: Value, ratio: float) -> Value:
    """MS-CNN's context: each box with this part of its size added on every side."""
    if not ratio:
        return regions
    near, far = regions.narrow(1, 1, 2), regions.narrow(1, 3, 2)
    margin = (far - near + 1) * ratio
    return ops.concatenate([regions.narrow(1, 0, 1), near - margin, far + margin], 1)


class RegionLayer(OpsLayer):
    """The bottoms are a map and rows of image, x1, y1, x2, y2. A bin that lies outside the map gives 0."""

    bottoms = 2
    scale: float  # from the regions' units to the map's pixels

    def pooled_shape(self, x: Blob) -> Shape:
        raise NotImplementedError

    def Reshape(self, bottom: Blobs, top: Blobs) -> None:
        x, regions = bottom
        self.require_axes(x, 4)
        self.require_positive(images=x.num, height=x.height, width=x.width)
        if math.prod(regions.shape[1:]) != 5:
            raise self.error(f"expected regions of shape (rows, 5), found {regions.shape}")
        top[0].reshape(regions.shape[0], *self.pooled_shape(x))

    def regions(self, bottom: Blobs) -> Value:
        images, regions = bottom[0].num, bottom[1].value.reshape((bottom[1].shape[0], 5))
        message = f"each region must start with an image's index, from 0 to {images - 1}"
        require_indices(regions.narrow(1, 0, 1), images, message)
        return regions


@register_layer("ROIPooling")
class ROIPoolingLayer(RegionLayer):
    """The maximum of each bin. A box is scaled, then rounded."""

    origin = "Fast R-CNN"
    parameters = ("roi_pooling_param",)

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

    def Forward_cpu(self, bottom: Blobs, top: Blobs) -> None:
        regions = widened(self.regions(bottom), self.layer_param.roi_pooling_param.pad_ratio)
        top[0].value = ops.pool_regions(bottom[0].value, regions, self.scale, self.bins)


@register_layer("PSROIPooling")
class PSROIPoolingLayer(RegionLayer):
    """Output (c, i, j) is the mean of bin (i, j) in channel (c G + i) G + j. A box is rounded, then scaled."""

    origin = "R-FCN"
    parameters = ("psroi_pooling_param",)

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

    def Forward_cpu(self, bottom: Blobs, top: Blobs) -> None:
        bins = self.side, self.side
        top[0].value = ops.pool_regions(
            bottom[0].value, self.regions(bottom), self.scale, bins, position_sensitive=True
        )
