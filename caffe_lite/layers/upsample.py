"""The two forks' layers that are both called Upsample."""

from caffe_lite import ops
from caffe_lite.core.registry import register_layer
from caffe_lite.layer import Blobs
from caffe_lite.layers.base import OpsLayer
from caffe_lite.layers.resize_nearest import repeat_pixels


@register_layer("Upsample")
class UpsampleLayer(OpsLayer):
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

    def Forward_cpu(self, bottom: Blobs, top: Blobs) -> None:
        if len(bottom) == 1:
            top[0].value = repeat_pixels(bottom[0].value, *self.scales)
        else:
            top[0].value = ops.unpool(bottom[0].value, bottom[1].value, top[0].shape[2:])
