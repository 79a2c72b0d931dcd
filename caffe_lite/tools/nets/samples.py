"""Small nets with random weights: some that reach every OpenCL kernel, and typical layers of real networks."""

from collections.abc import Callable
from typing import Any

import numpy as np

from caffe_lite.net import Net
from caffe_lite.proto.caffe_pb2 import TEST, LayerParameter, NetParameter

Layers = list[LayerParameter]


def _layer(kind: str, bottoms: str, tops: str, **fields: Any) -> LayerParameter:
    return LayerParameter(name=tops.split()[0], type=kind, bottom=bottoms.split(), top=tops.split(), **fields)


def _input(*shape: int, name: str = "x") -> LayerParameter:
    return _layer("Input", "", name, input_param={"shape": [{"dim": shape}]})


def _convolution(
    bottom: str, top: str, outputs: int, kernel: int, stride: int = 1, group: int = 1, kind: str = "Convolution"
) -> LayerParameter:
    geometry = {"kernel_size": [kernel], "stride": [stride], "pad": [kernel // 2]}
    return _layer(kind, bottom, top, convolution_param={"num_output": outputs, "group": group, **geometry})


def _pooling(bottom: str, tops: str, pool: str, **geometry: Any) -> LayerParameter:
    return _layer("Pooling", bottom, tops, pooling_param={"pool": pool, **geometry})


def _product(bottom: str, top: str, outputs: int) -> LayerParameter:
    return _layer("InnerProduct", bottom, top, inner_product_param={"num_output": outputs})


_FIELD = {"num_iterations": 1, "spatial_filter_weight": 1, "bilateral_filter_weight": 1}

# Sizes are odd, so that vectors, tiles and work-groups are left part full.
KERNEL_NETS: dict[str, Layers] = {
    "residual block": [
        _input(2, 3, 9, 7), _convolution("x", "a", 20, 3, 2), _convolution("a", "b", 20, 3),
        _layer("Scale", "b", "c"), _layer("Eltwise", "a c", "d"), _layer("PReLU", "d", "y"),
    ],
    "inverted bottleneck": [
        _input(1, 8, 6, 9), _convolution("x", "a", 32, 1), _convolution("a", "b", 32, 3, group=32),
        _layer("ReLU6", "b", "c"), _convolution("c", "d", 6, 1, group=2), _layer("Concat", "d c", "y"),
    ],
    "deconvolution": [_input(1, 5, 4, 3), _convolution("x", "y", 3, 4, 2, kind="Deconvolution")],
    "pooling and LRN": [
        _input(2, 19, 7, 6), _layer("LRN", "x", "a", lrn_param={"alpha": 0.5}),
        _pooling("a", "y", "MAX", kernel_size=3, stride=2), _pooling("a", "z", "AVE", kernel_size=3, pad=1),
    ],
    "classifier": [
        _input(2, 37, 9, 8), _pooling("x", "a", "AVE", global_pooling=True), _product("a", "b", 70),
        _layer("Softmax", "b", "y"), _layer("ArgMax", "b", "z", argmax_param={"top_k": 3}),
    ],
    "formulas": [_input(2, 5, 3, 7), _layer("TanH", "x", "a"), _layer("BNLL", "a", "b"), _layer("MVN", "b", "y")],
    "resizing": [
        _input(1, 6, 6, 8), _pooling("x", "a mask", "MAX", kernel_size=2, stride=2),
        _layer("Upsample", "a mask", "b", upsample_param={"scale": 2}),
        _layer("Interp", "b", "c", interp_param={"height": 9, "width": 5}),
        _layer("ResizeNearest", "c", "y", resize_nearest_param={"height_scale": 1.5, "width_scale": 0.7}),
    ],
    "regions": [
        _input(1, 5, 6, 7), _input(3, 5, name="corners"), _layer("Sigmoid", "corners", "boxes"),
        _layer("ROIPooling", "x boxes", "y", roi_pooling_param={"pooled_h": 2, "pooled_w": 3, "spatial_scale": 6}),
        _layer("LocalConnect", "x", "z", local_param={"num_output": 3, "kernel_size": 3, "pad": 1}),
    ],
    "optical flow": [
        _input(2, 19, 5, 7), _input(2, 2, 5, 7, name="flow"), _layer("FlowWarp", "x flow", "a"),
        _layer("Correlation", "x a", "y", correlation_param={"kernel_size": 1, "max_displacement": 2, "pad": 2}),
    ],
    "random field": [
        _input(1, 3, 5, 7), _layer("MultiStageMeanfield", "x x x", "y", multi_stage_meanfield_param=_FIELD),
    ],
}  # fmt: skip

# Each gives a net of one layer, for a batch size.
TYPICAL_LAYERS: dict[str, Callable[[int], Layers]] = {
    "7x7/2, 3 to 64, 224 px": lambda n: [_input(n, 3, 224, 224), _convolution("x", "y", 64, 7, 2)],
    "1x1, 64 to 256, 56 px": lambda n: [_input(n, 64, 56, 56), _convolution("x", "y", 256, 1)],
    "1x1, 1024 to 256, 14 px": lambda n: [_input(n, 1024, 14, 14), _convolution("x", "y", 256, 1)],
    "3x3, 64 to 64, 56 px": lambda n: [_input(n, 64, 56, 56), _convolution("x", "y", 64, 3)],
    "3x3, 256 to 256, 56 px": lambda n: [_input(n, 256, 56, 56), _convolution("x", "y", 256, 3)],
    "3x3, 512 to 512, 7 px": lambda n: [_input(n, 512, 7, 7), _convolution("x", "y", 512, 3)],
    "3x3/2, 128 to 256, 28 px": lambda n: [_input(n, 128, 28, 28), _convolution("x", "y", 256, 3, 2)],
    "depthwise 3x3, 128, 56 px": lambda n: [_input(n, 128, 56, 56), _convolution("x", "y", 128, 3, group=128)],
    "InnerProduct, 4096 to 1000": lambda n: [_input(n, 4096), _product("x", "y", 1000)],
}


def random_net(layers: Layers) -> Net:
    """The same inputs and weights every time, scaled so that values stay near 1."""
    net, generator = Net(NetParameter(layer=layers), TEST), np.random.default_rng(0)
    for name in net.inputs:
        net.blobs[name].data[...] = generator.standard_normal(net.blobs[name].shape, np.float32)
    for blobs in net.params.values():
        for blob in blobs:
            blob.data[...] = generator.standard_normal(blob.shape, np.float32) * (blob.shape[0] / blob.count) ** 0.5
    return net
