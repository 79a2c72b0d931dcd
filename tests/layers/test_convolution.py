import formulas
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import assert_close, layer, make_net, run_layer, source

import caffe_lite as caffe
from caffe_lite.cpu.target import Target, target

# The input's shape, then outputs, kernel, stride, pad, dilation and groups. Channel counts hit every vector tail.
CASES = {
    "pointwise": ((1, 32, 7, 7), 48, 1, 1, 0, 1, 1),
    "pointwise with tails": ((2, 13, 5, 3), 21, 1, 1, 0, 1, 1),
    "pointwise with many weights": ((1, 400, 3, 4), 200, 1, 1, 0, 1, 1),
    "strided pointwise": ((1, 24, 9, 8), 24, 1, 2, 0, 1, 1),
    "first layer": ((2, 3, 23, 19), 32, 7, 2, 3, 1, 1),
    "grey first layer": ((1, 1, 12, 12), 5, 5, 1, 0, 1, 1),
    "stride folded into channels": ((1, 3, 83, 91), 64, 7, 2, 3, 1, 1),
    "stride folded from a map": ((1, 40, 41, 44), 96, 3, 2, 1, 1, 1),
    "7x7": ((1, 32, 16, 16), 32, 7, 1, 3, 1, 1),
    "one output": ((1, 12, 6, 7), 1, 3, 1, 1, 1, 1),
    "direct": ((1, 20, 11, 13), 35, 3, 2, 1, 1, 1),
    "dilated": ((1, 16, 9, 9), 16, 3, 1, 4, 4, 1),
    "grouped": ((1, 24, 8, 8), 36, 3, 2, 1, 1, 3),
    "3x3 on a large map": ((1, 33, 45, 38), 40, 3, 1, 1, 1, 1),
    "3x3 on a small map": ((2, 96, 13, 13), 80, 3, 1, 1, 1, 1),
    "3x3 on a tiny map": ((1, 128, 7, 7), 128, 3, 1, 1, 1, 1),
    "grouped 5x5": ((1, 64, 20, 20), 64, 5, 1, 2, 1, 2),
    "depthwise": ((2, 35, 9, 16), 35, 3, 1, 1, 1, 35),
    "strided depthwise": ((1, 16, 15, 15), 16, 3, 2, 1, 1, 16),
    "depthwise with a multiplier": ((1, 6, 5, 5), 12, 3, 1, 1, 1, 6),
    "whole map": ((1, 9, 4, 4), 10, 4, 1, 0, 1, 1),
}


def convolution_param(outputs, kernel, stride, pad, dilation, groups):
    lists = {"kernel_size": kernel, "stride": stride, "pad": pad, "dilation": dilation}
    return {"num_output": outputs, "group": groups} | {k: np.ravel(v).tolist() for k, v in lists.items()}


def draw(rng, *shape):
    return rng.standard_normal(shape, dtype=np.float32)


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_convolution_with_its_whole_epilogue(backend, rng, case):
    shape, outputs, kernel, stride, pad, dilation, groups = case
    x, w = draw(rng, *shape), draw(rng, outputs, shape[1] // groups, kernel, kernel)
    bias, scale, slope = draw(rng, 3, outputs, 1, 1)
    linear = formulas.convolve(x, w, (stride,) * 2, (pad,) * 2, (dilation,) * 2) + bias
    shortcut = draw(rng, *linear.shape)
    net = make_net(
        source("x", shape),
        source("shortcut", linear.shape),
        layer("Convolution", "x", "conv", convolution_param=convolution_param(*case[1:])),
        layer("Scale", "conv", "scaled"),
        layer("Eltwise", "shortcut scaled", "sum"),
        layer("PReLU", "sum", "y"),
        weights={"conv": [w, bias.ravel()], "scaled": [scale.ravel()], "y": [slope.ravel()]},
    )
    total = linear * scale + shortcut
    assert_close(net.forward(x=x, shortcut=shortcut)["y"], np.where(total < 0, total * slope, total))
    assert net.placement()["conv"].backend == backend
    assert_close(net.blobs["conv"].data, linear)
    np.testing.assert_array_equal(net.params["conv"][0].data, w)


@st.composite
def geometries(draw):
    rank = draw(st.sampled_from([1, 2, 2, 2, 3]))
    per_axis = lambda low, high: draw(st.tuples(*[st.integers(low, high)] * rank))  # noqa: E731
    kernel, stride, pad, dilation = per_axis(1, 3), per_axis(1, 3), per_axis(0, 2), per_axis(1, 2)
    groups = draw(st.integers(1, 2))
    shape = draw(st.integers(1, 2)), groups * draw(st.sampled_from([2, 5, 16])), *per_axis(5, 8)
    return shape, groups * draw(st.sampled_from([3, 8, 17])), kernel, stride, pad, dilation, groups


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(geometries(), st.booleans())
def test_any_geometry_matches_the_formula(case, transposed):
    (shape, outputs, kernel, *steps, groups), rng = case, np.random.default_rng(1)
    x, param = draw(rng, *shape), convolution_param(*case[1:]) | {"bias_term": False}
    w = draw(rng, *((shape[1], outputs // groups) if transposed else (outputs, shape[1] // groups)), *kernel)
    kind = "Deconvolution" if transposed else "Convolution"
    want = formulas.deconvolve(x, w, groups, *steps) if transposed else formulas.convolve(x, w, *steps)
    assert_close(run_layer(kind, x, weights=[w], convolution_param=param, on="cpu"), want)


@pytest.mark.parametrize("channels, outputs, groups", [(12, 5, 1), (9, 9, 9), (8, 12, 2)])
def test_deconvolution(backend, rng, channels, outputs, groups):
    x, w, bias = draw(rng, 2, channels, 5, 6), draw(rng, channels, outputs // groups, 4, 4), draw(rng, outputs)
    param = convolution_param(outputs, 4, 2, 1, 1, groups)
    y = run_layer("Deconvolution", x, weights=[w, bias], convolution_param=param, on=backend)
    assert_close(y, formulas.deconvolve(x, w, groups, (2, 2), (1, 1), (1, 1)) + bias[:, None, None])


@pytest.mark.parametrize("rows, inputs, outputs", [(1, 100, 13), (3, 64, 7), (9, 300, 70), (5, 3, 2), (1, 7700, 1101)])
def test_inner_product(backend, rng, rows, inputs, outputs):
    x, w, bias = np.maximum(draw(rng, rows, inputs), 0), draw(rng, outputs, inputs), draw(rng, outputs)
    y = run_layer("InnerProduct", x, weights=[w, bias], inner_product_param={"num_output": outputs}, on=backend)
    assert_close(y, x.astype(float) @ w.T + bias)


@pytest.mark.parametrize(
    "shape, kernel, least",
    [((1, 256, 1, 1), 1, 1e-4), ((1, 64, 5, 5), 1, 1e-4), ((1, 128, 4, 4), 3, 1e-4), ((1, 128, 24, 24), 3, 0)],
)
def test_bfloat16_is_used_on_request_only(rng, shape, kernel, least):
    """The last case takes a large Winograd tile, whose weights must stay whole."""
    x, w = draw(rng, *shape), draw(rng, 128, shape[1], kernel, kernel)
    param = convolution_param(128, kernel, 1, kernel // 2, 1, 1) | {"bias_term": False}
    net = make_net(source("x", shape), layer("Convolution", "x", "y", convolution_param=param), weights={"y": [w]})
    want = formulas.convolve(x, w, pad=(kernel // 2,) * 2)
    caffe.set_precision("bfloat16")
    assert least < np.abs(net.forward(x=x)["y"] - want).max() / np.abs(want).max() < 5e-3
    caffe.set_precision("float32")
    assert_close(net.forward()["y"], want)


@pytest.mark.parametrize("kernel, stride", [(1, 1), (3, 3)])
def test_bfloat16_dot_products(rng, monkeypatch, kernel, stride):
    """With the instruction if the processor has it, and else with its definition."""
    monkeypatch.setattr(Target, "bfloat16_dot", "dot" if "+avx512bf16" in target().features else "portable_dot")
    x, w = draw(rng, 2, 38, 9, 9), draw(rng, 40, 38, kernel, kernel)
    param = convolution_param(40, kernel, stride, kernel // 2, 1, 1) | {"bias_term": False}
    caffe.set_precision("bfloat16")
    x16, w16 = (
        ((a.view(np.int32) + 0x7FFF + (a.view(np.int32) >> 16 & 1)) & -0x10000).view(np.float32) for a in (x, w)
    )
    y = run_layer("Convolution", x, weights=[w], convolution_param=param, on="cpu")
    assert_close(y, formulas.convolve(x16, w16, (stride,) * 2, (kernel // 2,) * 2))


def test_directconv_keeps_an_infinity_to_its_own_windows(backend, rng, monkeypatch):
    monkeypatch.setenv("DIRECTCONV", "1")
    x, w = draw(rng, 1, 32, 30, 30), draw(rng, 32, 32, 3, 3)
    x[0, 0, 10, 10] = np.inf
    param = convolution_param(32, 3, 1, 1, 1, 1) | {"bias_term": False}
    y = run_layer("Convolution", x, weights=[w], convolution_param=param, on=backend)
    assert_close(y, formulas.convolve(x, w, pad=(1, 1)))


def test_local_connect_without_a_bias(backend, rng):
    x, w = rng.standard_normal((2, 3, 5, 6)), rng.standard_normal((19, 1, 27, 9))
    param = {"num_output": 19, "kernel_size": 3, "stride": 2, "pad": 1, "bias_term": False}
    patches = np.lib.stride_tricks.sliding_window_view(np.pad(x, [(0, 0), (0, 0), (1, 1), (1, 1)]), (3, 3), (2, 3))
    want = np.einsum("ncyxij,mcijyx->nmyx", patches[:, :, ::2, ::2], w.reshape(19, 3, 3, 3, 3, 3))
    assert_close(run_layer("LocalConnect", x, weights=[w], local_param=param, on=backend), want)


def test_local_connect_refuses_a_kernel_larger_than_the_map():
    with pytest.raises(caffe.CaffeError, match=r'"y".*no output'):
        make_net(
            source("x", (1, 6, 4, 4)), layer("LocalConnect", "x", "y", local_param={"num_output": 1, "kernel_size": 5})
        )
