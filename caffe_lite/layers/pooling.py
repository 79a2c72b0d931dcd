"""Maximum, average and stochastic pooling."""

import math

import numpy as np

from caffe_lite.blob import Shape
from caffe_lite.core.recordable import Params, Tensors, Tops
from caffe_lite.core.registry import register_layer
from caffe_lite.layer import Blobs
from caffe_lite.layers.base import KernelLayer
from caffe_lite.layers.convolution_settings import side_pads
from caffe_lite.ops import Ops, Tensor, Top, Window
from caffe_lite.ops.base import CHANNELS_LAST
from caffe_lite.ops.window import Pair
from caffe_lite.proto.caffe_pb2 import TEST


@register_layer("Pooling")
class PoolingLayer(KernelLayer):
    """Sizes round up unless told otherwise. MAX may have a second top: each maximum's position in its plane."""

    tops = (1, 2)
    parameters = ("pooling_param",)

    def LayerSetUp(self, bottom: Blobs, top: Blobs) -> None:
        self.param = param = self.layer_param.pooling_param
        self.kernel, self.stride = self._pair("kernel_size", "kernel"), self._pair("stride", "stride")
        self.before, self.after = side_pads(param, list(self._pair("pad", "pad")))
        self.rounds_up = param.ceil_mode and param.round_mode == param.CEIL
        pads = *self.before, *self.after
        if len(top) > 1 and param.pool != param.MAX:
            raise self.error("only MAX pooling has a second top")
        if param.global_pooling:
            if any(self.kernel) or any(pads) or self.stride != (1, 1):
                raise self.error("global_pooling excludes kernel_size, pad and stride")
            return
        self.require_positive(kernel_size=min(self.kernel), stride=min(self.stride))
        if any(pad >= side for pad, side in zip(pads, self.kernel * 2)):
            raise self.error(f"the padding {max(pads)} must be smaller than the kernel {self.kernel}")
        if param.pool == param.STOCHASTIC and (any(pads) or self.phase != TEST):
            raise self.error("STOCHASTIC pooling runs only in the TEST phase, and without padding")

    def _pair(self, field: str, prefix: str) -> Pair:
        sides = f"{prefix}_h", f"{prefix}_w"
        given = [self.param.HasField(name) for name in (field, *sides)]
        if given[1] != given[2] or all(given):
            raise self.error(f"give either {field}, or both {sides[0]} and {sides[1]}")
        height, width = (getattr(self.param, name if given[1] else field) for name in sides)
        return height, width

    def _size(self, axis: int, size: int) -> int:
        stride, span = self.stride[axis], size + self.before[axis] + self.after[axis] - self.kernel[axis]
        out = (-(-span // stride) if self.rounds_up else span // stride) + 1
        padded = any(self.before) or any(self.after)
        return out - 1 if padded and (out - 1) * stride >= size + self.before[axis] else out

    def Reshape(self, bottom: Blobs, top: Blobs) -> None:
        self.require_axes(bottom[0], 4)
        n, channels, height, width = bottom[0].shape
        sizes = (1, 1) if self.param.global_pooling else (self._size(0, height), self._size(1, width))
        if min(*sizes, height, width) < 1:
            raise self.error(f"the kernel {self.kernel} leaves no output for the shape {bottom[0].shape}")
        for blob in top:
            blob.reshape(n, channels, *sizes)

    def window(self, height: int, width: int) -> Window:
        if self.param.global_pooling:
            return Window((height, width))
        return Window(self.kernel, self.stride, (self.before[0], self.before[1]))

    def compute(self, ops: Ops, bottom: Tensors, top: Tops, weights: Params) -> Tensors:
        (x,), param = bottom, self.param
        if param.pool == param.STOCHASTIC:  # each value weighted by itself
            squares, totals = (self._pool(ops, y, Top(top[0].shape)) for y in (ops.map(lambda x: x * x, x), x))
            return [ops.map(lambda a, b: a / (b + float(np.finfo(np.float32).tiny)), squares, totals)]
        return [self._pool(ops, x, top[0]), *(self._mask(ops, x, mask.shape) for mask in top[1:])]

    def _pool(self, ops: Ops, x: Tensor, top: Top) -> Tensor:
        window, largest = self.window(*x.shape[2:]), self.param.pool == self.param.MAX
        if top.shape[2:] == (1, 1) and window.kernel == x.shape[2:] and not any(self.before):
            return ops.reduce("max", x, (2, 3)) if largest else ops.mean(x, (2, 3))
        counted = [
            (-before, size + after) if self.param.avg_include_pad else (0, size)
            for size, before, after in zip(x.shape[2:], self.before, self.after)
        ]
        out = ops.map_for(top)
        ops.pool("max" if largest else "average", x, window, counted, out)
        return out

    def _mask(self, ops: Ops, x: Tensor, shape: Shape) -> Tensor:
        x, mask, window = ops.channels_last(x), ops.empty(shape, CHANNELS_LAST), self.window(*x.shape[2:])
        ops.launch(
            "pooling_mask", mask.count, math.prod(map(min, window.kernel, x.shape[2:])),
            x=x, pitch=x.pitch, height=x.shape[2], width=x.shape[3], channels=shape[1],
            y=mask, out_height=shape[2], out_width=shape[3],
            kernel_height=window.kernel[0], kernel_width=window.kernel[1],
            row_stride=window.stride[0], column_stride=window.stride[1], pad_top=window.pad[0], pad_left=window.pad[1],
        )  # fmt: skip
        return mask
