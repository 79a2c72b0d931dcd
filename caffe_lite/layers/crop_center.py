"""Cutting a margin off both ends of each axis."""

from caffe_lite.core.registry import register_layer
from caffe_lite.layer import Blobs
from caffe_lite.layers.base import OpsLayer


@register_layer("CropCenter")
class CropCenterLayer(OpsLayer):
    """Axis i loses crop_size[i] entries at each end."""

    origin = "waifu2x"
    parameters = ("crop_center_param",)

    def Reshape(self, bottom: Blobs, top: Blobs) -> None:
        margins, shape = (list(self.layer_param.crop_center_param.crop_size), bottom[0].shape)
        if len(margins) != len(shape) or any(2 * margin > size for margin, size in zip(margins, shape)):
            raise self.error(f"expected a crop_size that fits each axis of the shape {shape}, found {margins}")
        top[0].reshape(*(size - 2 * margin for margin, size in zip(margins, shape)))

    def Forward_cpu(self, bottom: Blobs, top: Blobs) -> None:
        x = bottom[0].value
        for axis, margin in enumerate(self.layer_param.crop_center_param.crop_size):
            x = x.narrow(axis, margin, top[0].shape[axis])
        top[0].value = x
