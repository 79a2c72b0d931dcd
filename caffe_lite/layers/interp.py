"""Bilinear resizing with the corners aligned."""

from collections.abc import Sequence

from caffe_lite import ops
from caffe_lite.core.registry import register_layer
from caffe_lite.layer import Blobs
from caffe_lite.layers.base import OpsLayer
from caffe_lite.support.shapes import Shape


@register_layer("Interp")
class InterpLayer(OpsLayer):
    """Crops by -pad_beg and -pad_end, then samples at o (in - 1) / (out - 1). A second bottom gives the size."""

    bottoms = (1, 2)
    origin = "DeepLab, PSPNet"
    parameters = ("interp_param",)

    def LayerSetUp(self, bottom: Blobs, top: Blobs) -> None:
        self.param = param = self.layer_param.interp_param
        if max(param.pad_beg, param.pad_end) > 0:
            raise self.error(f"pad_beg and pad_end crop, so cannot be above 0; found {param.pad_beg, param.pad_end}")
        self.require_positive(zoom_factor=param.zoom_factor, shrink_factor=param.shrink_factor)
        factors = param.HasField("zoom_factor") + param.HasField("shrink_factor")
        self.is_fixed = factors != 1 and param.HasField("height") and param.HasField("width")
        if not (factors or self.is_fixed or len(bottom) > 1):
            raise self.error("expected zoom_factor, shrink_factor, both height and width, or a second bottom")

    def cropped(self, shape: Shape) -> list[int]:
        return [size + self.param.pad_beg + self.param.pad_end for size in shape[2:]]

    def Reshape(self, bottom: Blobs, top: Blobs) -> None:
        for blob in bottom:
            self.require_axes(blob, 4)
        param, cropped = self.param, self.cropped(bottom[0].shape)
        sizes: Sequence[int] = [(size - 1) // param.shrink_factor * param.zoom_factor + 1 for size in cropped]
        if len(bottom) > 1:
            sizes = bottom[1].shape[2:]
        elif self.is_fixed:
            sizes = param.height, param.width
        elif param.zoom_multiplies and param.shrink_factor == 1:
            sizes = [size * param.zoom_factor for size in cropped]
        if min(*cropped, *sizes) < 1:
            raise self.error(
                f"cannot resize the shape {bottom[0].shape}, cropped to {tuple(cropped)}, to {tuple(sizes)}"
            )
        top[0].reshape(*bottom[0].shape[:2], *sizes)

    def Forward_cpu(self, bottom: Blobs, top: Blobs) -> None:
        height, width = self.cropped(bottom[0].shape)
        x = bottom[0].value.narrow(2, -self.param.pad_beg, height).narrow(3, -self.param.pad_beg, width)
        shape = top[0].shape
        if height == width == 1:
            top[0].value = ops.copy(x.broadcast(shape), shape)
        else:
            top[0].value = x if x.shape == shape else ops.interpolate(x, shape[2:])
