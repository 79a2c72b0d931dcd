"""Maps too large for the cache pass from kernel to kernel a few rows at a time."""

import formulas
import numpy as np
import pytest
from support import assert_close, convolution, layer, make_net, source

import caffe_lite as caffe

pytestmark = pytest.mark.usefixtures("small_cache")


@pytest.mark.parametrize("threads, batch, stride", [(1, 1, 1), (2, 1, 2), (3, 2, 1), (2, 5, 2)])
def test_an_inverted_residual_block(rng, threads, batch, stride):
    caffe.set_num_threads(threads)
    x = rng.standard_normal((batch, 16, 77, 45), dtype=np.float32)
    net = make_net(
        source("x", x.shape),
        convolution("x", "wide", 48),
        layer("ReLU", "wide", "wide", "relu"),
        convolution("wide", "depthwise", 48, 3, stride, 48),
        convolution("depthwise", "y", 16),
    )
    w = {name: blobs[0].data.copy() for name, blobs in net.params.items()}
    wide = np.maximum(formulas.convolve(x, w["wide"]), 0)
    assert_close(
        net.forward(x=x)["y"], formulas.convolve(formulas.convolve(wide, w["depthwise"], (stride,) * 2, (1, 1)), w["y"])
    )
    assert [entry.fused_into for entry in net.profile().layers[2:]] == ["wide"] * 3
    assert_close(net.blobs["wide"].data, wide)


@pytest.mark.parametrize("method, kernel, stride, pad", [("MAX", 3, 2, 0), ("AVE", 3, 1, 1), ("MAX", 2, 3, 0)])
def test_a_first_layer_and_its_pooling(rng, method, kernel, stride, pad):
    caffe.set_num_threads(2)
    x = rng.standard_normal((2, 3, 62, 44), dtype=np.float32)
    pooling = {"pool": method, "kernel_size": kernel, "stride": stride, "pad": pad}
    net = make_net(
        source("x", x.shape), convolution("x", "conv", 24, 3), layer("Pooling", "conv", "y", pooling_param=pooling)
    )
    linear = formulas.convolve(x, net.params["conv"][0].data, pad=(1, 1))
    assert_close(net.forward(x=x)["y"], formulas.pool(linear, method, kernel, stride, pad))
    assert net.profile().layers[-1].fused_into == "conv"
