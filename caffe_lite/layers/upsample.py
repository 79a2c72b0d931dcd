"""The two forks' layers that are both called Upsample."""

import math

from caffe_lite.core.recordable import Params, Tensors, Tops
from caffe_lite.core.registry import register_layer
from caffe_lite.layer import Blobs
from caffe_lite.layers.base import KernelLayer
from caffe_lite.layers.resize_nearest import repeat_pixels
from caffe_lite.ops import Ops
from caffe_lite.ops.base import CHANNELS_LAST

_CACHE_LINE = 16  # values


@register_layer("Upsample")
class UpsampleLayer(KernelLayer):
    """With a pooling mask as second bottom, puts each value back where it came from, among zeros (SegNet).

    With one bottom, repeats each pixel (YOLO).
    """

    bottoms = (1, 2)
    origin = "SegNet, YOLO ports"
    parameters = ("upsample_param",)

    def LayerSetUp(self, bottom: Blobs, top: Blobs) -> None:
        self.param = param = self.layer_param.upsample_param
        given = {field.name for field, _ in param.ListFields()}
        if len(bottom) == 1 and given - {"scale", "scale_h", "scale_w"}:
            raise self.error("upsample_h, upsample_w, pad_out_h and pad_out_w need a pooling mask as second bottom")
        self.size = (param.upsample_h, param.upsample_w) if given & {"upsample_h", "upsample_w"} else None
        scale = param.scale if "scale" in given else 2 if len(bottom) > 1 else 1
        scales = (param.scale_h, param.scale_w) if given & {"scale_h", "scale_w"} else (scale, scale)
        if not all(value >= 1 and value % 1 == 0 for value in scales):
            raise self.error(f"expected whole scales of at least 1, found {scales}")
        self.scales = int(scales[0]), int(scales[1])

    def Reshape(self, bottom: Blobs, top: Blobs) -> None:
        self.require_axes(bottom[0], 4)
        n, channels, height, width = shape = bottom[0].shape
        if bottom[-1].shape != shape:
            raise self.error(f"expected a mask of shape {shape}, found {bottom[-1].shape}")
        scaled = (height * self.scales[0] - self.param.pad_out_h, width * self.scales[1] - self.param.pad_out_w)
        out_height, out_width = self.size or scaled
        self.require_positive(height=height, width=width, upsample_h=out_height, upsample_w=out_width)
        top[0].reshape(n, channels, out_height, out_width)

    def compute(self, ops: Ops, bottom: Tensors, top: Tops, weights: Params) -> Tensors:
        if len(bottom) == 1:
            return [repeat_pixels(ops, bottom[0], *self.scales, top[0])]
        x, mask = map(ops.channels_last, bottom)
        (n, channels, height, width), size = x.shape, top[0].shape[2:]
        block = _CACHE_LINE if ops.side == "cpu" else 1  # a device wants many items, and joins their reads itself
        out, strays = (ops.fill(ops.empty(top[0].shape, CHANNELS_LAST), 0), ops.empty((n * -(-channels // block),)))
        ops.launch(
            "unpool", strays.count, height * width * block,
            x=x, pitch=x.pitch, mask=mask, mask_pitch=mask.pitch, pixels=height * width, channels=channels, block=block,
            y=out, out_pixels=math.prod(size), strays=strays,
        )  # fmt: skip
        ops.refuse_if(
            strays, lambda: self.error(f"the mask points outside the size {size}: give the pooled map's size")
        )
        return [out]
