"""Well-known nets, written with NetSpec and given random weights. They end at their scores."""

import functools
from collections.abc import Callable
from pathlib import Path

import caffe_lite as caffe
from caffe_lite import layers as L
from caffe_lite.net_spec import Top

MAX, AVE = caffe.params.Pooling.MAX, caffe.params.Pooling.AVE
FILLERS = {"weight_filler": {"type": "msra"}, "bias_filler": {"type": "gaussian", "std": 0.05}}


def convolution(x: Top, outputs: int, kernel: int = 1, stride: int = 1, pad: int | None = None, **more: int) -> Top:
    pad = kernel // 2 if pad is None else pad
    return L.Convolution(x, num_output=outputs, kernel_size=kernel, stride=stride, pad=pad, **FILLERS, **more)


def rectified(x: Top, *arguments: int, **more: int) -> Top:
    return L.ReLU(convolution(x, *arguments, **more), in_place=True)


def batch_norm(x: Top, in_place: bool = False, relu: bool = True) -> Top:
    x = L.BatchNorm(x, in_place=in_place)
    x = L.Scale(x, bias_term=True, bias_filler=FILLERS["bias_filler"], in_place=True)
    return L.ReLU(x, in_place=True) if relu else x


def normalised(x: Top, *arguments: int, relu: bool = True, **more: int) -> Top:
    return batch_norm(convolution(x, *arguments, bias_term=False, **more), in_place=True, relu=relu)


def pool(x: Top, kernel: int = 3) -> Top:
    return L.Pooling(x, pool=MAX, kernel_size=kernel, stride=2)


def average(x: Top) -> Top:
    return L.Pooling(x, pool=AVE, global_pooling=True)


def lrn(x: Top) -> Top:
    return L.LRN(x, local_size=5, alpha=1e-4)


def dense(x: Top, *widths: int) -> Top:
    for width in widths:
        x = L.ReLU(L.InnerProduct(x, num_output=width, **FILLERS), in_place=True)
    return L.InnerProduct(x, num_output=1000, **FILLERS)


def squeezenet(x: Top) -> Top:
    x = rectified(x, 64, 3, 2, 0)
    for stage in (16, 16), (32, 32), (48, 48, 64, 64):
        x = pool(x)
        for width in stage:
            x = rectified(x, width)
            x = L.Concat(rectified(x, 4 * width), rectified(x, 4 * width, 3))
    return average(rectified(x, 1000))


def mobilenet_maps(x: Top) -> list[Top]:
    x, width, maps = normalised(x, 32, 3, 2), 32, []
    for outputs in 64, 128, 128, 256, 256, *[512] * 6, 1024, 1024:
        x = normalised(x, width, 3, 2 if outputs > width > 32 else 1, group=width)
        x, width = normalised(x, outputs), outputs
        maps.append(x)
    return maps


def mobilenet_v1(x: Top) -> Top:
    return convolution(average(mobilenet_maps(x)[-1]), 1000)


def mobilenet_v2(x: Top) -> Top:
    x, width = normalised(x, 32, 3, 2), 32
    for outputs, count, stride in (16, 1, 1), (24, 2, 2), (32, 3, 2), (64, 4, 1), (96, 3, 2), (160, 3, 2), (320, 1, 1):
        for repeat in range(count):
            wide = width * (1 if outputs == 16 else 6)
            y = normalised(normalised(x, wide), wide, 3, 1 if repeat else stride, group=wide)
            y = normalised(y, outputs, relu=False)
            x, width = L.Eltwise(x, y) if repeat else y, outputs
    return convolution(average(normalised(x, 1280)), 1000)


def googlenet(x: Top) -> Top:
    x = lrn(rectified(rectified(lrn(pool(rectified(x, 64, 7, 2))), 64), 192, 3))
    for stage in (
        [(64, 96, 128, 16, 32, 32), (128, 128, 192, 32, 96, 64)],
        [(192, 96, 208, 16, 48, 64), (160, 112, 224, 24, 64, 64), (128, 128, 256, 24, 64, 64),
         (112, 144, 288, 32, 64, 64), (256, 160, 320, 32, 128, 128)],
        [(256, 160, 320, 32, 128, 128), (384, 192, 384, 48, 128, 128)],
    ):  # fmt: skip
        x = pool(x)
        for one, to_three, three, to_five, five, pooled in stage:
            x = L.Concat(
                rectified(x, one),
                rectified(rectified(x, to_three), three, 3),
                rectified(rectified(x, to_five), five, 5),
                rectified(L.Pooling(x, pool=MAX, kernel_size=3, pad=1), pooled),
            )
    return dense(average(x))


def alexnet(x: Top) -> Top:
    x = pool(lrn(rectified(pool(lrn(rectified(x, 96, 11, 4, 0))), 256, 5, group=2)))
    return dense(pool(rectified(rectified(rectified(x, 384, 3), 384, 3, group=2), 256, 3, group=2)), 4096, 4096)


def resnet(x: Top, counts: tuple[int, ...], bottleneck: bool) -> Top:
    x = pool(normalised(x, 64, 7, 2))
    for stage, count in enumerate(counts):
        width = 64 << stage
        for repeat in range(count):
            stride = 2 if stage and not repeat else 1
            if bottleneck:
                y = normalised(normalised(normalised(x, width, 1, stride), width, 3), 4 * width, relu=False)
            else:
                y = normalised(normalised(x, width, 3, stride), width, 3, relu=False)
            shortcut = x if repeat else normalised(x, width * (4 if bottleneck else 1), 1, stride, relu=False)
            x = L.ReLU(L.Eltwise(shortcut, y), in_place=True)
    return dense(average(x))


def vgg16(x: Top) -> Top:
    for width, count in (64, 2), (128, 2), (256, 3), (512, 3), (512, 3):
        for _ in range(count):
            x = rectified(x, width, 3)
        x = pool(x, 2)
    return dense(x, 4096, 4096)


def mobilenet_ssd(x: Top) -> Top:
    """Up to the offsets and the scores of 21 classes."""
    *_, fine, _, coarse = mobilenet_maps(x)
    maps = [fine, coarse]
    for width in 512, 256, 256, 128:
        maps.append(normalised(normalised(maps[-1], width // 2), width, 3, 2))
    heads = [convolution(y, (3 if y is fine else 6) * each) for each in (4, 21) for y in maps]
    return L.Concat(*(L.Flatten(L.Permute(head, order=[0, 2, 3, 1])) for head in heads))


def densenet121(x: Top) -> Top:
    x, width = pool(normalised(x, 64, 7, 2)), 64
    for count in 6, 12, 24, 16:
        if width > 64:
            width //= 2
            x = L.Pooling(convolution(batch_norm(x), width, bias_term=False), pool=AVE, kernel_size=2, stride=2)
        for _ in range(count):
            x, width = L.Concat(x, convolution(normalised(batch_norm(x), 128), 32, 3, bias_term=False)), width + 32
    return convolution(average(batch_norm(x)), 1000)


def srcnn(x: Top) -> Top:
    return convolution(rectified(rectified(x, 64, 9, 1, 0), 32), 1, 5, 1, 0)


NETS: dict[str, tuple[Callable[[Top], Top], int, int]] = {  # with the input's channels and side
    "SqueezeNet 1.1": (squeezenet, 3, 227),
    "MobileNet v1": (mobilenet_v1, 3, 224),
    "MobileNet v2": (mobilenet_v2, 3, 224),
    "GoogLeNet": (googlenet, 3, 224),
    "AlexNet": (alexnet, 3, 227),
    "ResNet-18": (functools.partial(resnet, counts=(2, 2, 2, 2), bottleneck=False), 3, 224),
    "ResNet-50": (functools.partial(resnet, counts=(3, 4, 6, 3), bottleneck=True), 3, 224),
    "VGG-16": (vgg16, 3, 224),
    "DenseNet-121": (densenet121, 3, 224),
    "MobileNet-SSD": (mobilenet_ssd, 3, 300),
    "SRCNN": (srcnn, 1, 256),
}


def write(name: str, batch: int, prototxt: Path, caffemodel: Path) -> None:
    body, channels, side = NETS[name]
    spec = caffe.NetSpec()
    spec.data = L.Input(shape={"dim": [batch, channels, side, side]})
    spec.scores = body(spec.data)
    prototxt.write_text(str(spec.to_proto()))
    caffe.set_random_seed(0)
    net = caffe.Net(prototxt, caffe.TEST)
    for layer in net.layers:
        if layer.type == "BatchNorm":
            layer.blobs[1].data[...] = layer.blobs[2].data[...] = 1
    net.save(caffemodel)
