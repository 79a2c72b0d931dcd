"""The layers that undo a pooling, besides SegNet's Upsample."""

import numpy as np

from caffe_lite import ops
from caffe_lite.core.registry import register_layer
from caffe_lite.layer import Blobs
from caffe_lite.layers.base import OpsLayer
from caffe_lite.layers.pooling import pair_of
from caffe_lite.ops import Window
from caffe_lite.support.shapes import checked_count


@register_layer("Unpooling")
class UnpoolingLayer(OpsLayer):
    """MAX puts each value where a mask says, or else at its window's start. TILE adds it to its whole window, and AVE
    shares it out over the part of that which lies in the top."""

    bottoms = (1, 2)
    origin = "DeconvNet"
    parameters = ("unpooling_param",)

    def LayerSetUp(self, bottom: Blobs, top: Blobs) -> None:
        self.param = param = self.layer_param.unpooling_param
        self.kernel = pair_of(param, "kernel_size", "kernel")
        self.stride = pair_of(param, "stride", "stride")
        self.size = pair_of(param, "unpool_size", "unpool")
        self.require_positive(kernel_size=min(self.kernel), stride=min(self.stride), unpool_size=min(self.size))
        if any(pair_of(param, "pad", "pad")):
            raise self.error("it takes no padding")
        self.has_mask = len(bottom) > 1 and param.unpool == param.MAX

    def Reshape(self, bottom: Blobs, top: Blobs) -> None:
        self.require_axes(bottom[0], 4)
        shape = bottom[0].shape
        if bottom[-1].shape != shape:
            raise self.error(f"expected a mask of shape {shape}, found {bottom[-1].shape}")
        if not self.has_mask:
            checked_count((shape[1], *self.kernel, *self.stride))
            if any((count - 1) * step >= size for count, step, size in zip(shape[2:], self.stride, self.size)):
                raise self.error(f"the last window of the shape {shape} starts beyond the size {self.size}")
        top[0].reshape(*shape[:2], *self.size)

    def Forward_cpu(self, bottom: Blobs, top: Blobs) -> None:
        x, param = bottom[0].value, self.param
        if self.has_mask:
            top[0].value = ops.unpool(x, bottom[1].value, self.size)
            return
        if param.unpool == param.AVE:
            starts = (np.arange(count) * step for count, step in zip(x.shape[2:], self.stride))
            x = x / np.outer(*(np.minimum(side, size - at) for side, size, at in zip(self.kernel, self.size, starts)))
        window = Window((1, 1) if param.unpool == param.MAX else self.kernel, self.stride)
        ones = ops.constant(np.ones((x.shape[1], 1, *window.kernel)))
        spread = ops.deconvolve(x, ones, window, window.reach(*x.shape[2:]), groups=x.shape[1])
        top[0].value = spread if spread.shape == top[0].shape else ops.pad(spread, (0, 0, 0, 0), top[0].shape)


@register_layer("MaxUnpool", "MaxUnPool")
class MaxUnpoolLayer(OpsLayer):
    """Puts each value where the mask says, among zeros. The size is a third bottom's, or else `dst_h` and `dst_w`,
    or else what the pooling that `pool_k_h` and its like describe would have been given."""

    bottoms = (2, 3)
    origin = "OpenCV"
    other_origins = {"MaxUnPool": "PyTorch ports"}
    parameters = ("max_unpool_param",)

    def Reshape(self, bottom: Blobs, top: Blobs) -> None:
        for blob in bottom:
            self.require_axes(blob, 4)
        param, (n, channels, height, width) = self.layer_param.max_unpool_param, bottom[0].shape
        if bottom[1].shape != bottom[0].shape:
            raise self.error(f"expected a mask of shape {bottom[0].shape}, found {bottom[1].shape}")
        if len(bottom) == 3:
            rows, columns = bottom[2].shape[2:]
        elif param.HasField("dst_h") or not param.HasField("pool_k_h"):
            rows, columns = param.dst_h, param.dst_w
        else:
            rows = (height - 1) * param.pool_stride_h + param.pool_k_h - 2 * param.pool_pad_h
            columns = (width - 1) * param.pool_stride_w + param.pool_k_w - 2 * param.pool_pad_w
        self.require_positive(dst_h=rows, dst_w=columns)
        top[0].reshape(n, channels, rows, columns)

    def Forward_cpu(self, bottom: Blobs, top: Blobs) -> None:
        top[0].value = ops.unpool(bottom[0].value, bottom[1].value, top[0].shape[2:])
