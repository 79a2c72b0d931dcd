"""Cascade R-CNN's step from one stage's boxes to the next's."""

import math

import numpy as np

from caffe_lite import ops
from caffe_lite.core.registry import register_layer
from caffe_lite.errors import CaffeError
from caffe_lite.layer import Blobs
from caffe_lite.layers.base import OpsLayer
from caffe_lite.proto.caffe_pb2 import TEST, BBoxRegParameter


def offset_statistics(param: BBoxRegParameter) -> tuple[np.ndarray, np.ndarray]:
    """The mean and the deviation of the offsets of x, y, width and height, which the net gives standardised."""
    if not param.bbox_mean or not param.bbox_std:
        return np.zeros(4, np.float32), np.ones(4, np.float32)
    if not len(param.bbox_mean) == len(param.bbox_std) == 4:
        raise CaffeError(
            f"expected four bbox_mean and bbox_std, found {len(param.bbox_mean)} and {len(param.bbox_std)}"
        )
    return np.array(param.bbox_mean, np.float32), np.array(param.bbox_std, np.float32)


@register_layer("DecodeBBox")
class DecodeBBoxLayer(OpsLayer):
    """The bottoms are offsets (rows, 8), of which the last four count, and rows of image, x1, y1, x2, y2 to move."""

    bottoms = 2
    origin = "Cascade R-CNN, MS-CNN"
    parameters = ("bbox_reg_param", "decode_bbox_param")

    def LayerSetUp(self, bottom: Blobs, top: Blobs) -> None:
        if self.phase != TEST:
            raise self.error("it runs only in the TEST phase")
        self.mean, self.deviation = offset_statistics(self.layer_param.bbox_reg_param)

    def Reshape(self, bottom: Blobs, top: Blobs) -> None:
        shapes = [blob.shape for blob in bottom]
        rows = shapes[1][0] if shapes[1] else 0
        if [(*shape[:1], math.prod(shape[1:])) for shape in shapes] != [(rows, 8), (rows, 5)]:
            raise self.error(f"expected bottoms of shapes (rows, 8) and (rows, 5), found {shapes[0]} and {shapes[1]}")
        top[0].reshape(rows, 5, 1, 1)

    def Forward_cpu(self, bottom: Blobs, top: Blobs) -> None:
        rows = top[0].shape[0]
        offsets = bottom[0].value.reshape((rows, 8)).narrow(1, 4, 4) * self.deviation + self.mean
        regions = bottom[1].value.reshape((rows, 5))
        near, far = regions.narrow(1, 1, 2), regions.narrow(1, 3, 2)
        sizes = far - near + 1
        centres = offsets.narrow(1, 0, 2) * sizes + (near + far) * 0.5
        reach = (sizes * ops.exp(offsets.narrow(1, 2, 2)) - 1) * 0.5
        moved = ops.concatenate([regions.narrow(1, 0, 1), centres - reach, centres + reach], 1)
        top[0].value = moved.reshape(top[0].shape)
