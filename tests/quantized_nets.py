"""Nets and samples for the tests of int8."""

import numpy as np
from support import convolution, layer, make_net, noise, source, trained

import caffe_lite as caffe

SHAPE = 1, 3, 16, 16
WEIGHTED = ["first", "wide", "depthwise", "narrow", "fc"]


def block_net(seed=1, between=(), **fields):
    """Each kind of kernel, and a residual sum. `between` are layers from "pooled" to "pooled"."""
    caffe.set_random_seed(seed)
    dense = {"num_output": 10, "weight_filler": {"type": "xavier"}}
    return trained(
        make_net(
            source("x", SHAPE),
            convolution("x", "first", 16, 3),
            layer("ReLU", "first", "first", "relu1"),
            layer("Pooling", "first", "pooled", pooling_param={"kernel_size": 2, "stride": 2}),
            *between,
            convolution("pooled", "wide", 32, 3),
            layer("ReLU", "wide", "wide", "relu2"),
            convolution("wide", "depthwise", 32, 3, groups=32),
            convolution("depthwise", "narrow", 16),
            layer("Eltwise", "pooled narrow", "sum"),
            layer("Pooling", "sum", "mean", pooling_param={"global_pooling": True, "pool": "AVE"}),
            layer("InnerProduct", "mean", "fc", inner_product_param=dense),
            **fields,
        )
    )


def samples(count=8, shape=SHAPE, first=0):
    return [{"x": noise(*shape, seed=seed)} for seed in range(first, first + count)]


def quantized(**keywords):
    net = block_net(**keywords)
    net.quantize(samples())
    return net


def in_int8(net):
    return [name for name, placed in net.placement().items() if placed.precision == "int8" and name in net.params]


def distance(found, exact):
    return np.linalg.norm(found - exact) / np.linalg.norm(exact)


def answer(net, x=None):
    return net.infer(x=noise(*SHAPE, seed=99) if x is None else x)["fc"]
