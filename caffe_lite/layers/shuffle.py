"""Layers that move values between channels and pixels: each is a transposition of a reshaped view."""

from caffe_lite import ops
from caffe_lite.core.registry import register_layer
from caffe_lite.layer import Blobs
from caffe_lite.layers.base import OpsLayer
from caffe_lite.support.shapes import Shape


class ShuffleLayer(OpsLayer):
    def split(self, shape: Shape) -> tuple[Shape, tuple[int, ...], Shape]:
        """The shape to view a bottom in, the transposition of that view, and the top's shape."""
        raise NotImplementedError

    def Reshape(self, bottom: Blobs, top: Blobs) -> None:
        self.require_axes(bottom[0], 4)
        top[0].reshape(self.split(bottom[0].shape)[2])

    def divided(self, size: int, divisor: int, shape: Shape) -> int:
        if size % divisor:
            raise self.error(f"expected {size} in the shape {shape} to be a multiple of {divisor}")
        return size // divisor

    def Forward_cpu(self, bottom: Blobs, top: Blobs) -> None:
        view, order, shape = self.split(bottom[0].shape)
        top[0].value = ops.copy(bottom[0].value.reshape(view).permute(*order), shape)


@register_layer("ShuffleChannel")
class ShuffleChannelLayer(ShuffleLayer):
    """Views the channels as (group, C / group), and transposes that."""

    origin = "ShuffleNet"
    parameters = ("shuffle_channel_param",)

    def split(self, shape: Shape) -> tuple[Shape, tuple[int, ...], Shape]:
        (n, channels, height, width), groups = (shape, self.layer_param.shuffle_channel_param.group)
        self.require_positive(group=groups)
        return ((n, groups, self.divided(channels, groups, shape), height, width), (0, 2, 1, 3, 4), shape)


@register_layer("Reorg")
class ReorgLayer(ShuffleLayer):
    """Darknet's permutation, which gives the shape of space-to-depth but not its order."""

    origin = "YOLO ports"
    parameters = ("reorg_param",)

    def split(self, shape: Shape) -> tuple[Shape, tuple[int, ...], Shape]:
        (n, channels, height, width), s = shape, self.layer_param.reorg_param.stride
        self.require_positive(stride=s)
        out = (n, channels * s * s, self.divided(height, s, shape), self.divided(width, s, shape))
        return ((n, self.divided(channels, s * s, shape), height, s, width, s), (0, 3, 5, 1, 2, 4), out)


@register_layer("DepthToSpace")
class DepthToSpaceLayer(ShuffleLayer):
    """TensorFlow's order: the channels are (row in the block, column in the block, output channel)."""

    origin = "TensorFlow ports"
    parameters = ("depth_to_space_param",)

    def split(self, shape: Shape) -> tuple[Shape, tuple[int, ...], Shape]:
        param = self.layer_param.depth_to_space_param
        self.require_positive(block_size=(s := param.block_size))
        if param.data_format == "NCHW":
            n, channels, height, width = shape
            depth = self.divided(channels, s * s, shape)
            return ((n, s, s, depth, height, width), (0, 3, 4, 1, 5, 2), (n, depth, height * s, width * s))
        if param.data_format == "NHWC":
            n, height, width, channels = shape
            depth = self.divided(channels, s * s, shape)
            return ((n, height, width, s, s, depth), (0, 1, 3, 2, 4, 5), (n, height * s, width * s, depth))
        raise self.error(f'expected the data_format "NCHW" or "NHWC", found {param.data_format!r}')


@register_layer("PixelShuffle")
class PixelShuffleLayer(ShuffleLayer):
    """PyTorch's order: the channels are (output channel, row in the block, column in the block)."""

    origin = "PyTorch ports, Intel Caffe"
    parameters = ("pixelshuffle_param",)

    def split(self, shape: Shape) -> tuple[Shape, tuple[int, ...], Shape]:
        (n, channels, height, width), s = shape, self.layer_param.pixelshuffle_param.upscale_factor
        self.require_positive(upscale_factor=s)
        depth = self.divided(channels, s * s, shape)
        return ((n, depth, s, s, height, width), (0, 1, 4, 2, 5, 3), (n, depth, height * s, width * s))
