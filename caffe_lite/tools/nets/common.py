"""Short nets in the style of each well-known family. Between them they need most of the kernels that those do."""

from collections.abc import Callable
from typing import Any

from caffe_lite import layers as L
from caffe_lite.net_spec import to_proto
from caffe_lite.proto.caffe_pb2 import NetParameter, PoolingParameter


def _convolve(x: Any, outputs: int, kernel: int, stride: int = 1, group: int = 1) -> Any:
    return L.Convolution(x, num_output=outputs, kernel_size=kernel, stride=stride, pad=kernel // 2, group=group)


def _block(x: Any, *geometry: int) -> Any:
    normalised = L.Scale(L.BatchNorm(_convolve(x, *geometry), in_place=True), bias_term=True, in_place=True)
    return L.ReLU(normalised, in_place=True)


def _halve(x: Any) -> Any:
    return L.Pooling(x, kernel_size=3, stride=2)


def _classify(x: Any) -> Any:
    return L.Softmax(L.InnerProduct(L.Pooling(x, pool=PoolingParameter.AVE, global_pooling=True), num_output=1000))


def _resnet(image: Any) -> Any:
    x = _halve(_block(image, 64, 7, 2))
    for channels in 64, 128, 256, 512:
        x = x if channels == 64 else _block(_block(x, 2 * channels, 1, 2), channels, 3)
        x = L.ReLU(L.Eltwise(x, _convolve(_block(x, channels, 3), channels, 1)), in_place=True)
    return _classify(x)


def _mobilenet(image: Any) -> Any:
    x, channels = _block(image, 32, 3, 2), 32
    for outputs, stride in (16, 1), (24, 2), (96, 1), (144, 2), (256, 1), (512, 2), (512, 1), (1024, 2), (1024, 1):
        x, channels = _block(_block(x, channels, 3, stride, channels), outputs, 1), outputs
    return _classify(x)


def _inception(image: Any) -> Any:
    x = L.LRN(_halve(_block(image, 64, 7, 2)))
    for narrow, wide in (16, 64), (96, 192), (48, 208):
        squeezed = _block(_halve(x), narrow, 1)
        x = L.Concat(_block(squeezed, wide, 1), _block(squeezed, wide, 3), _block(squeezed, wide // 2, 5))
    return _classify(x)


def _ssd(image: Any) -> Any:
    priors, classes = 6, 21
    fine = _block(_halve(_block(image, 32, 7, 4)), 128, 3, 2)
    maps = L.Normalize(fine, norm_param={"across_spatial": False, "channel_shared": False}), _block(fine, 256, 3, 2)

    def head(width: int) -> Any:
        permuted = (L.Permute(_convolve(x, priors * width, 3), order=[0, 2, 3, 1]) for x in maps)
        return L.Concat(*map(L.Flatten, permuted))

    scores = L.Flatten(L.Softmax(L.Reshape(head(classes), shape={"dim": [0, -1, classes]}), axis=2))
    boxes = L.Concat(*(L.PriorBox(x, image, min_size=30, max_size=60, aspect_ratio=[2, 3]) for x in maps), axis=2)
    return L.DetectionOutput(head(4), scores, boxes, num_classes=classes, keep_top_k=100, nms_param={"top_k": 100})


_FAMILIES: tuple[Callable[[Any], Any], ...] = (_resnet, _mobilenet, _inception, _ssd)


def common_definitions() -> list[NetParameter]:
    return [to_proto(family(L.Input(shape={"dim": [1, 3, 224, 224]}))) for family in _FAMILIES]
