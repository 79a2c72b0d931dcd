"""Each of the CPU's ways to convolve, on every instruction set's tiles, against the definition."""

import formulas
import numpy as np
import pytest
from support import assert_close, layer, make_net, noise, source

from caffe_lite import acl
from caffe_lite.cpu import sparse

# The algorithm that must run; then inputs, outputs, kernel and whatever else differs from the plain case.
CASES = {
    "pointwise": ("pointwise", 40, 120, (1, 1), {}),
    "narrow": ("pointwise", 20, 17, (1, 1), {}),
    "grouped pointwise": ("pointwise", 60, 90, (1, 1), {"groups": 3}),
    "one output": ("direct", 32, 1, (5, 5), {}),
    "three outputs": ("direct", 12, 3, (3, 3), {"stride": 2}),
    "first layer": ("first-layer", 3, 24, (3, 3), {"stride": 2}),
    "depthwise": ("depthwise", 35, 35, (3, 3), {"groups": 35}),
    "narrow groups": ("depthwise", 48, 48, (3, 3), {"groups": 24}),
    "winograd": ("winograd", 36, 64, (3, 3), {}),
    "dilated winograd": ("winograd", 32, 32, (3, 3), {"dilation": 3}),
    "winograd along a row": ("winograd", 32, 48, (1, 7), {}),
    "winograd along a column": ("winograd", 32, 48, (3, 1), {}),
    "grouped winograd": ("winograd", 64, 128, (3, 3), {"groups": 2}),
}


def net_of(shape, weights, pad, groups=1, stride=1, dilation=1):
    param = {"num_output": len(weights), "kernel_size": weights.shape[2:], "pad": pad, "group": groups}
    param |= {"stride": [stride], "dilation": [dilation], "bias_term": False}
    convolution = layer("Convolution", "x", "y", convolution_param=param)
    return make_net(source("x", shape), convolution, weights={"y": [weights]})


@pytest.mark.parametrize("algorithm, inputs, outputs, kernel, more", CASES.values(), ids=CASES)
def test_convolution(any_tiles, algorithm, inputs, outputs, kernel, more):
    x, w = noise(2, inputs, 17, 23), noise(outputs, inputs // more.get("groups", 1), *kernel, seed=1)
    stride, dilation, pad = more.get("stride", 1), more.get("dilation", 1), [side // 2 for side in kernel]
    net = net_of(x.shape, w, pad, **more)
    with acl.flags(algorithm="winograd" if algorithm == "winograd" else None):
        assert_close(net.forward(x=x)["y"], formulas.convolve(x, w, (stride,) * 2, pad, (dilation,) * 2), 1e-4)
        assert algorithm in net.profile().layers[-1].algorithm


@pytest.mark.parametrize("share", [0.3, 0.5, 0.9, 1.0])
@pytest.mark.parametrize("inputs, outputs, side", [(64, 128, 1), (100, 200, 1), (40, 256, 3)])
@pytest.mark.parametrize("chunk", sparse._CHUNKS)
def test_skipping_zeros_keeps_every_bit(any_tiles, monkeypatch, rng, chunk, share, inputs, outputs, side):
    monkeypatch.setattr(sparse, "_CHUNKS", [chunk])  # otherwise the processor's cache decides
    x, w = noise(1, inputs, 15, 14), noise(outputs, inputs, side, side, seed=1)
    x[rng.random(x.shape) < share] = 0
    results = []
    for densest in (lambda: 0), (lambda: 10):  # never, and always
        monkeypatch.setattr(sparse, "_densest", densest)
        with acl.flags(algorithm="direct"):
            results.append(net_of(x.shape, w, [side // 2]).forward(x=x)["y"])
    assert_close(results[0], formulas.convolve(x, w, pad=(side // 2,) * 2))
    np.testing.assert_array_equal(*results)


@pytest.mark.parametrize("inputs, outputs, side, groups", [(100, 70, 1, 1), (37, 40, 3, 1), (90, 42, 3, 2)])
def test_cutting_up_a_deep_panel_keeps_every_bit(any_tiles, monkeypatch, inputs, outputs, side, groups):
    x, w = noise(2, inputs, 7, 9), noise(outputs, inputs // groups, side, side, seed=1)
    results = []
    for depth in (lambda *_: 0), (lambda *_: 17):
        monkeypatch.setattr("caffe_lite.cpu.direct.slice_depth", depth)
        with acl.flags(algorithm="direct"):
            results.append(net_of(x.shape, w, [side // 2], groups).forward(x=x)["y"])
    assert_close(results[0], formulas.convolve(x, w, pad=(side // 2,) * 2))
    np.testing.assert_array_equal(*results)


def test_a_zero_times_an_infinite_weight_is_not_skipped():
    x, w = np.zeros((1, 64, 12, 12), np.float32), noise(128, 64, 1, 1)
    w[5, 9] = np.inf
    y = net_of(x.shape, w, [0]).forward(x=x)["y"]
    assert np.isnan(y[:, 5]).all() and not np.delete(y, 5, axis=1).any()


def test_a_nan_among_zeros_is_not_skipped():
    x = np.zeros((1, 64, 12, 12), np.float32)
    x[0, 63, 4, 7] = np.nan
    y = net_of(x.shape, noise(128, 64, 1, 1), [0]).forward(x=x)["y"]
    assert np.isnan(y[0, :, 4, 7]).all() and np.isnan(y).sum() == 128
