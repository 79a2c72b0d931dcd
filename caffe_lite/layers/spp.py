"""Spatial pyramid pooling."""

from caffe_lite import ops
from caffe_lite.blob import Blob
from caffe_lite.core.registry import register_layer
from caffe_lite.layer import Blobs
from caffe_lite.layers.base import OpsLayer
from caffe_lite.layers.pooling import PoolingLayer
from caffe_lite.proto.caffe_pb2 import LayerParameter, Phase
from caffe_lite.support.shapes import Shape, ceil_div


@register_layer("SPP")
class SPPLayer(OpsLayer):
    """Level l pools the map into about 2^l by 2^l bins. Levels are flattened and joined; a single one stays 4-D."""

    parameters = ("spp_param",)

    def LayerSetUp(self, bottom: Blobs, top: Blobs) -> None:
        self.param = self.layer_param.spp_param
        self.require_positive(pyramid_height=self.param.pyramid_height)

    def levels(self, shape: Shape) -> list[tuple[PoolingLayer, Blob]]:
        """For a bottom of this shape, each level's pooling and a stand-in for its top."""
        levels = []
        for level in range(self.param.pyramid_height):
            param = LayerParameter(name=self.name, type=self.type, phase=Phase.Name(self.phase))
            pooling = param.pooling_param
            pooling.pool = pooling.PoolMethod.Value(self.param.PoolMethod.Name(self.param.pool))
            for side, size in zip("hw", shape[2:]):
                kernel = ceil_div(size, 2**level)
                pad = (kernel * 2**level - size + 1) // 2
                if pad >= kernel:
                    height = self.param.pyramid_height
                    raise self.error(f"pyramid_height {height} leaves empty bins at level {level} of the shape {shape}")
                for field, value in ("kernel", kernel), ("stride", kernel), ("pad", pad):
                    setattr(pooling, f"{field}_{side}", value)
            layer, pooled = PoolingLayer(param), Blob()
            layer.SetUp([Blob(shape)], [pooled])
            levels.append((layer, pooled))
        return levels

    def Reshape(self, bottom: Blobs, top: Blobs) -> None:
        self.require_axes(bottom[0], 4)
        pooled = [blob for _, blob in self.levels(bottom[0].shape)]
        joined = bottom[0].num, sum(blob.channels * blob.height * blob.width for blob in pooled)
        top[0].reshape(pooled[0].shape if len(pooled) == 1 else joined)

    def Forward_cpu(self, bottom: Blobs, top: Blobs) -> None:
        x = bottom[0].value
        levels = [layer.pooled(x, blob.shape[2:]) for layer, blob in self.levels(x.shape)]
        rows = [level.reshape((x.shape[0], level.count // x.shape[0])) for level in levels]
        top[0].value = ops.concatenate(rows, 1).reshape(top[0].shape)
