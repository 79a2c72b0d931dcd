"""Maximum, average and stochastic pooling."""

from typing import Any

import numpy as np

from caffe_lite import ops
from caffe_lite.core.registry import register_layer
from caffe_lite.errors import CaffeError
from caffe_lite.layer import Blobs
from caffe_lite.layers.base import OpsLayer
from caffe_lite.layers.convolution_settings import side_pads
from caffe_lite.ops import Value, Window
from caffe_lite.ops.nodes import Pooling
from caffe_lite.ops.window import Pair
from caffe_lite.proto.caffe_pb2 import TEST
from caffe_lite.support.shapes import Shape, ceil_div


def pair_of(param: Any, field: str, prefix: str) -> Pair:
    """A setting for the height and the width, which has one field for both and one for each."""
    sides = f"{prefix}_h", f"{prefix}_w"
    given = [param.HasField(name) for name in (field, *sides)]
    if given[1] != given[2] or all(given):
        raise CaffeError(f"give either {field}, or both {sides[0]} and {sides[1]}")
    height, width = (getattr(param, name if given[1] else field) for name in sides)
    return height, width


@register_layer("Pooling")
class PoolingLayer(OpsLayer):
    """Sizes round up unless told otherwise. MAX may have a second top: each maximum's position in its plane."""

    tops = (1, 2)
    parameters = ("pooling_param",)

    def LayerSetUp(self, bottom: Blobs, top: Blobs) -> None:
        self.param = param = self.layer_param.pooling_param
        self.kernel, self.stride = pair_of(param, "kernel_size", "kernel"), pair_of(param, "stride", "stride")
        self.before, self.after = side_pads(param, list(pair_of(param, "pad", "pad")))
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

    def _size(self, axis: int, size: int) -> int:
        stride, span = self.stride[axis], size + self.before[axis] + self.after[axis] - self.kernel[axis]
        out = (ceil_div(span, stride) if self.rounds_up else span // stride) + 1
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

    @property
    def counts_padding(self) -> bool:
        """In the divisor of an average."""
        return self.param.avg_include_pad and self.param.pool not in (self.param.AVE_EXC_PAD, self.param.AVE_TF)

    def chooses_among_pixels(self, bottom: Blobs, top: Blobs) -> bool:
        return len(top) > 1

    def window(self, height: int, width: int) -> Window:
        if self.param.global_pooling:
            return Window((height, width))
        return Window(self.kernel, self.stride, (self.before[0], self.before[1]))

    def Forward_cpu(self, bottom: Blobs, top: Blobs) -> None:
        x, size = bottom[0].value, top[0].shape[2:]
        top[0].value = self.pooled(x, size)
        for mask in top[1:]:
            mask.value = ops.positions_of_maxima(x, self.window(*x.shape[2:]), size)

    def pooled(self, x: Value, size: Shape) -> Value:
        if self.param.pool == self.param.MAX:
            return self._pool("max", x, size)
        if self.param.pool != self.param.STOCHASTIC:
            return self._pool("average", x, size)
        # STOCHASTIC weights each value by itself.
        return self._pool("average", x * x, size) / (self._pool("average", x, size) + np.finfo(np.float32).tiny.item())

    def _pool(self, kind: Pooling, x: Value, size: Shape) -> Value:
        window = self.window(*x.shape[2:])
        if self.param.global_pooling:
            return ops.maximum(x, (2, 3)) if kind == "max" else ops.mean(x, (2, 3))
        padded = [(-before, side + after) for side, before, after in zip(x.shape[2:], self.before, self.after)]
        return ops.pool(kind, x, window, size, padded if self.counts_padding else ())
