"""Each kernel for int8 against plain integer arithmetic, exactly, on every instruction set at hand."""

import formulas
import numpy as np
import pytest
from support import layer, make_net, plan_of, source

import caffe_lite as caffe
from caffe_lite import acl
from caffe_lite.core.calibration import Calibration
from caffe_lite.core.encoding import Encoding
from caffe_lite.cpu import inner_product, winograd
from caffe_lite.cpu.target import target
from caffe_lite.plan.scales import fingerprints

# The kernel that must run; then inputs, outputs, kernel and whatever else differs from the plain case.
CASES = {
    "pointwise": ("pointwise", 40, 120, (1, 1), {}),
    "odd pointwise": ("pointwise", 23, 17, (1, 1), {"stride": 2}),
    "grouped pointwise": ("pointwise", 63, 90, (1, 1), {"groups": 3}),
    "direct": ("direct", 13, 64, (3, 2), {"stride": 2, "dilation": 2}),
    "one output": ("direct", 32, 1, (5, 5), {}),
    "two outputs of odd inputs": ("direct", 7, 2, (3, 3), {}),
    "first layer": ("first-layer", 3, 64, (7, 7), {"stride": 2}),
    "dilated grey first layer": ("first-layer", 1, 64, (3, 5), {"dilation": 2}),
    "narrow groups": ("direct", 48, 48, (3, 3), {"groups": 24, "stride": 2}),
    "depthwise": ("depthwise", 75, 75, (3, 3), {"groups": 75}),
    "strided depthwise": ("depthwise", 18, 18, (5, 3), {"groups": 18, "stride": 2}),
    "dilated depthwise": ("depthwise", 5, 5, (2, 2), {"groups": 5, "dilation": 3}),
    "winograd": ("winograd", 38, 64, (3, 3), {}),
    "dilated winograd in groups": ("winograd", 20, 128, (3, 3), {"groups": 2, "dilation": 3}),
}


def calibrate(net, encodings):
    """All layers in int8. Each bottom's encoding is a scale and its zero points."""

    def encoding(scale, zeros):
        return Encoding.of_rows(np.array([np.full(len(zeros), scale), zeros, np.zeros(len(zeros))]))

    layers = net.internals.wiring.layers
    by_layer = {name: tuple(each and encoding(*each) for each in own) for name, own in encodings.items()}
    net.acl.use_precisions(
        {each.name: "int8" for each in layers if not each.is_host}, Calibration(by_layer, fingerprints(layers), {})
    )
    return net


def whole_weights(rng, shape, largest):
    """Each output has the largest, so that its factor is 1. The first two have nothing else."""
    weights = rng.integers(-largest, largest + 1, shape).reshape(shape[0], -1)
    weights[:, 0] = largest
    weights[:1], weights[1:2] = largest, -largest
    return weights.reshape(shape)


def whole_inputs(rng, shape):
    """The values, and the zero point of each channel. The first sample has only the largest byte."""
    zeros = rng.integers(0, 256, shape[1])
    stored = rng.integers(0, 256, shape)
    stored[0] = 255
    return stored - zeros.reshape(-1, *(1,) * (len(shape) - 2)), zeros


def convolution(bottom, top, weights, groups=1, stride=1, dilation=1):
    kernel = weights.shape[2:]
    param = {"num_output": len(weights), "kernel_size": kernel, "pad": [side // 2 for side in kernel], "group": groups}
    param |= {"stride": [stride], "dilation": [dilation], "bias_term": False}
    return layer("Convolution", bottom, top, convolution_param=param)


def convolved(x, weights, groups=1, stride=1, dilation=1):
    """float64 holds these integers exactly."""
    pad = [side // 2 for side in weights.shape[2:]]
    return formulas.convolve(x.astype(float), weights.astype(float), (stride,) * 2, pad, (dilation,) * 2)


def ran(net, name):
    (record,) = (each for each in net.profile().layers if each.name == name)
    assert record.precision == "int8"
    return record.algorithm


def only(algorithm):
    if algorithm == "winograd" and winograd.target().byte_dot not in ("vnni", "pairs"):
        pytest.skip("the integer Winograd is for x86")
    return acl.flags(algorithm={"winograd": "winograd", "depthwise": None}.get(algorithm, "direct"))


@pytest.mark.parametrize("algorithm, inputs, outputs, kernel, more", CASES.values(), ids=CASES)
def test_convolution(any_byte_dot, rng, algorithm, inputs, outputs, kernel, more):
    x, zeros = whole_inputs(rng, (2, inputs, 11, 19))
    w = whole_weights(rng, (outputs, inputs // more.get("groups", 1), *kernel), any_byte_dot)
    net = make_net(source("x", x.shape), convolution("x", "y", w, **more), weights={"y": [w]})
    calibrate(net, {"y": [(1, zeros)]})
    with only(algorithm):
        np.testing.assert_array_equal(net.forward(x=x)["y"], convolved(x, w, **more).astype(np.float32))
        assert algorithm in ran(net, "y")


@pytest.mark.parametrize(
    "algorithm, rows, inputs, outputs",
    [("streamed", 2, 131, 7), ("streamed", 3, 256, 33), ("pointwise", 9, 131, 64), ("skipping", 1, 1030, 67)],
)
def test_inner_product(any_byte_dot, monkeypatch, rng, algorithm, rows, inputs, outputs):
    monkeypatch.setattr(inner_product, "_is_worth_skipping", lambda problem: algorithm == "skipping")
    x, zeros = whole_inputs(rng, (rows, inputs))
    x[-1, ::3] = -zeros[::3]  # the byte 0
    w = whole_weights(rng, (outputs, inputs), any_byte_dot)
    product = layer("InnerProduct", "x", "y", inner_product_param={"num_output": outputs, "bias_term": False})
    net = calibrate(make_net(source("x", x.shape), product, weights={"y": [w]}), {"y": [(1, zeros)]})
    np.testing.assert_array_equal(net.forward(x=x)["y"], (x @ w.T).astype(np.float32))
    assert algorithm in ran(net, "y")


@pytest.mark.parametrize(
    "algorithm, inputs, side", [("direct", 140_000, 1), ("direct", 1024, 3), ("winograd", 1024, 3)]
)
@pytest.mark.parametrize("zero", [0, 255])
def test_the_largest_sums_neither_saturate_nor_wrap(any_byte_dot, algorithm, inputs, side, zero):
    """Equal weights would be exact but for their common factor, whose rounding the mean makes up for in a real net."""
    x = np.full((1, inputs, 3, 3), 255 - 2 * zero)
    w = np.ones((64, inputs, side, side)) * np.resize([1, -1], (64, 1, 1, 1))
    net = make_net(source("x", x.shape), convolution("x", "y", w), weights={"y": [w]})
    calibrate(net, {"y": [(1, np.full(inputs, zero))]})
    with only(algorithm):
        np.testing.assert_allclose(net.forward(x=x)["y"], convolved(x, w), rtol=0.02)


def as_bytes(values, scale, zeros):
    """What comes back from a map of bytes."""
    zeros = zeros.reshape(-1, 1, 1)
    return (np.clip(np.floor(values / scale + 0.5) + zeros, 0, 255) - zeros) * scale


def through_bytes(layers, weights, encodings, x, scale, zeros, largest):
    """The blob "kept" as a reader in int8 sees it: one that multiplies each channel by the largest weight."""
    reader = largest * np.eye(len(zeros)).reshape(len(zeros), -1, 1, 1)
    net = make_net(source("x", x.shape), *layers, convolution("kept", "y", reader), weights=weights | {"y": [reader]})
    calibrate(net, encodings | {"y": [(scale, zeros)]})
    return net.forward(x=x)["y"] / largest, plan_of(net)


ACTIVATIONS = {
    "none": (layer("Power", "sum", "kept"), lambda x: x),
    "relu": (layer("ReLU", "sum", "kept"), lambda x: np.maximum(x, 0)),
    "leaky": (layer("ReLU", "sum", "kept", relu_param={"negative_slope": 0.25}), lambda x: np.maximum(x, x / 4)),
    "clip": (layer("Clip", "sum", "kept", clip_param={"min": -4096, "max": 8192}), lambda x: x.clip(-4096, 8192)),
    "formula": (layer("AbsVal", "sum", "kept"), np.abs),
}


@pytest.mark.parametrize("activation, formula", ACTIVATIONS.values(), ids=ACTIVATIONS)
@pytest.mark.parametrize("algorithm, side, groups", [("direct", 1, 1), ("winograd", 3, 1), ("depthwise", 3, 70)])
def test_an_epilogue_adds_bytes_and_stores_bytes(any_byte_dot, rng, algorithm, side, groups, activation, formula):
    x, zeros = whole_inputs(rng, (2, 70, 6, 7))
    w = whole_weights(rng, (70, 70 // groups, side, side), any_byte_dot)
    kept_zeros = rng.integers(0, 256, 70)
    layers = [layer("AbsVal", "x", "unsigned"), convolution("unsigned", "product", w, groups)]
    layers += layer("Eltwise", "product unsigned", "sum"), activation
    x = np.abs(x)
    with only(algorithm):
        encodings = {"product": [(1, np.zeros(70))]}
        found, plan = through_bytes(layers, {"product": [w]}, encodings, x, 512, kept_zeros, any_byte_dot)
    np.testing.assert_array_equal(found, as_bytes(formula(convolved(x, w, groups) + x), 512, kept_zeros))
    assert plan.count("2x70x6x7 int8") == 2


@pytest.mark.parametrize("method, channels", [("MAX", 70), ("MAX", 5), ("AVE", 21)])
def test_pooling_and_concat_pass_bytes_on(any_byte_dot, rng, method, channels):
    x, zeros = whole_inputs(rng, (2, channels, 8, 12))
    pooling = {"pool": method, "kernel_size": 2, "stride": 2}
    layers = [
        layer("Clip", "x", "first", clip_param={"min": -300, "max": 300}),
        layer("Power", "x", "second", power_param={"scale": 2}),
        layer("Concat", "first second", "joined"),
        layer("Pooling", "joined", "kept", pooling_param=pooling),
    ]
    encodings, both = {"joined": [(1, zeros), (2, zeros)]}, np.tile(zeros, 2)
    scale = np.repeat([1, 2], channels) if method == "MAX" else 2
    reader = any_byte_dot * np.eye(2 * channels).reshape(2 * channels, -1, 1, 1)
    net = make_net(source("x", x.shape), *layers, convolution("kept", "y", reader), weights={"y": [reader]})
    calibrate(net, encodings | {"y": [(scale, both)]})
    pooled = formulas.pool(np.concatenate([x, 2 * x], 1).astype(float), method, 2, 2, 0)
    wanted = pooled if method == "MAX" else as_bytes(pooled, 2, both)
    np.testing.assert_array_equal(net.forward(x=x)["y"], any_byte_dot * wanted)
    assert "convert" not in plan_of(net)
    assert {net.placement()[name].precision for name in ("first", "second", "joined", "kept")} == {"int8"}


@pytest.mark.parametrize("threads", [1, 3])
def test_a_chain_of_bytes_has_the_answer_of_its_steps(small_cache, rng, threads):
    caffe.set_num_threads(threads)
    largest = 64 if target().byte_dot == "pairs" else 127
    x, zeros = whole_inputs(rng, (2, 9, 40, 31))
    wide, narrow = whole_weights(rng, (35, 9, 1, 1), largest), whole_weights(rng, (35, 1, 3, 3), largest)
    layers = convolution("x", "wide", wide), convolution("wide", "kept", narrow, groups=35, stride=2)
    between, kept = rng.integers(0, 256, (2, 35))
    encodings = {"wide": [(1, zeros)], "kept": [(256, between)]}
    found, plan = through_bytes(layers, {"wide": [wide], "kept": [narrow]}, encodings, x, 1 << 16, kept, largest)
    wanted = convolved(as_bytes(convolved(x, wide), 256, between), narrow, groups=35, stride=2)
    np.testing.assert_array_equal(found, as_bytes(wanted, 1 << 16, kept))
    assert "pointwise + depthwise" in plan
