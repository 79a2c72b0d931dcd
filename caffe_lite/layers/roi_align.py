"""The two layers that are both called ROIAlign."""

import math

import numpy as np

from caffe_lite import ops
from caffe_lite.blob import Blob
from caffe_lite.core.registry import register_layer
from caffe_lite.layer import Blobs
from caffe_lite.layers.roi_pooling import RegionLayer, widened
from caffe_lite.ops import Value, Window
from caffe_lite.support.shapes import Shape, checked_count


def _within(positions: Value, low: float, high: float) -> Value:
    """Elsewhere a NaN, at which sampling gives 0."""
    return ops.where(positions < low, math.nan, ops.where(positions > high, math.nan, positions))


@register_layer("ROIAlign")
class ROIAlignLayer(RegionLayer):
    """With `roi_pooling_param` it is Cascade R-CNN's: the map at the corners of the bins, so one more each way.

    With `roi_align_param` it is Detectron's: the mean of `sampling_ratio` squared points within each bin.
    """

    origin = "Cascade R-CNN, Detectron ports"
    parameters = ("roi_pooling_param", "roi_align_param")

    def LayerSetUp(self, bottom: Blobs, top: Blobs) -> None:
        layer = self.layer_param
        self.is_cascade = not layer.HasField("roi_align_param")
        param = layer.roi_pooling_param if self.is_cascade else layer.roi_align_param
        self.bins = param.pooled_h, param.pooled_w
        self.scale = param.spatial_scale
        self.ratio = layer.roi_align_param.sampling_ratio
        self.require_positive(pooled_h=self.bins[0], pooled_w=self.bins[1], spatial_scale=self.scale)
        if not self.is_cascade and self.ratio < 1:
            raise self.error(
                "forks read roi_align_param in different ways. For Detectron's, the mean of n x n points in each bin, "
                "give a sampling_ratio of n; no other is implemented"
            )

    def pooled_shape(self, x: Blob) -> Shape:
        checked_count((x.channels, *self.bins, self.ratio, self.ratio))
        return x.channels, *(count + self.is_cascade for count in self.bins)

    def Forward_cpu(self, bottom: Blobs, top: Blobs) -> None:
        x, regions = bottom[0].value, self.regions(bottom)
        if self.is_cascade:
            regions = widened(regions, self.layer_param.roi_pooling_param.pad_ratio)
        along = self._corners if self.is_cascade else self._inner_points
        rows = along(regions.narrow(1, 2, 1), regions.narrow(1, 4, 1), self.bins[0], x.shape[2])
        columns = along(regions.narrow(1, 1, 1), regions.narrow(1, 3, 1), self.bins[1], x.shape[3])
        points = (*rows.shape, columns.shape[1])
        rows, columns = rows.unsqueeze(2).broadcast(points), columns.unsqueeze(1).broadcast(points)
        y = ops.sample(x, rows, columns, regions.narrow(1, 0, 1), repeats_border=True)
        if not self.is_cascade and self.ratio > 1:
            y = ops.pool("average", y, Window((self.ratio,) * 2, (self.ratio,) * 2), self.bins)
        top[0].value = y

    def _corners(self, near: Value, far: Value, bins: int, size: int) -> Value:
        length = (far - near) * self.scale
        positions = near * self.scale - 0.5 + length / bins * np.arange(bins + 1)
        return ops.where(length > 0, _within(positions, -0.5, size - 0.5), math.nan)

    def _inner_points(self, near: Value, far: Value, bins: int, size: int) -> Value:
        length = ops.at_least((far - near) * self.scale, 1)
        count = bins * self.ratio
        return _within(near * self.scale + length * ((np.arange(count) + 0.5) / count), -1, size)
