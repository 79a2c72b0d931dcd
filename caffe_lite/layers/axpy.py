"""The gate and the sum that end a squeeze-and-excitation block."""

import math

from caffe_lite.core.registry import register_layer
from caffe_lite.layer import MANY, Blobs
from caffe_lite.layers.base import OpsLayer


@register_layer("Axpy")
class AxpyLayer(OpsLayer):
    """y = gate * x + residual, with a gate for each channel of each sample."""

    bottoms = 3
    origin = "SENet"

    def Reshape(self, bottom: Blobs, top: Blobs) -> None:
        self.require_axes(bottom[1], 2, MANY)
        gate, x, residual = (blob.shape for blob in bottom)
        if gate[:2] != x[:2] or math.prod(gate[2:]) != 1 or residual != x:
            raise self.error(
                f"expected a gate of shape {x[:2]} and two bottoms of one shape, found {gate, x, residual}"
            )
        top[0].ReshapeLike(bottom[1])

    def Forward_cpu(self, bottom: Blobs, top: Blobs) -> None:
        gate, x, residual = (blob.value for blob in bottom)
        top[0].value = gate.reshape((*x.shape[:2], *[1] * (len(x.shape) - 2))) * x + residual
