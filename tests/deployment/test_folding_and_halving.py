"""The weights change, and the answers do not."""

import os

import numpy as np
import pytest
from support import assert_close, convolution, layer, make_net, noise, source

import caffe_lite as caffe
from caffe_lite.tools.deployment import deploy

SHAPE = 2, 4, 5, 5
INPUT = source("x", SHAPE)

LINEAR = {
    "plain": lambda bias: convolution("x", "a", 6, 3, bias_term=bias),
    "grouped": lambda bias: convolution("x", "a", 6, 3, groups=2, bias_term=bias),
    "depthwise": lambda bias: convolution("x", "a", 4, 3, groups=4, kind="DepthwiseConvolution", bias_term=bias),
    "transposed": lambda bias: convolution("x", "a", 6, 3, 2, kind="Deconvolution", bias_term=bias),
    "transposed groups": lambda bias: convolution("x", "a", 6, 3, 2, 2, kind="Deconvolution", bias_term=bias),
    "product": lambda bias: layer("InnerProduct", "x", "a", inner_product_param={"num_output": 6, "bias_term": bias}),
    "transposed product": lambda bias: layer(
        "InnerProduct", "x", "a", inner_product_param={"num_output": 6, "bias_term": bias, "transpose": True}
    ),
}
AFFINE = [
    ("BatchNorm", {}),
    ("BatchNorm", {"batch_norm_param": {"eps": 0.1}}),
    ("BatchNorm", {"batch_norm_param": {"scale_bias": True}}),
    ("BN", {"bn_param": {"bn_mode": "INFERENCE"}}),
    ("BN", {"bn_param": {"frozen": True}}),
    ("Scale", {}),
    ("Scale", {"scale_param": {"bias_term": True}}),
    ("Scale", {"scale_param": {"num_axes": 0}}),
    ("Bias", {}),
]


def random_net(*layers, seed=0):
    """All but the kernels are above 0, as variances must be."""
    net, rng = make_net(*layers), np.random.default_rng(seed)
    for blob in (blob for blobs in net.params.values() for blob in blobs):
        is_kernel = blob.count > max(blob.shape, default=1)
        blob.data[...] = rng.standard_normal(blob.shape) if is_kernel else rng.uniform(0.5, 2, blob.shape)
    return net


def assert_same_answers(net, original, tolerance=2e-5):
    x = noise(*SHAPE, seed=1)
    assert net.outputs == original.outputs
    for name, values in original.forward(x=x).items():
        assert_close(net.forward(x=x)[name], values, tolerance)


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("linear", LINEAR.values(), ids=LINEAR)
def test_any_run_of_affine_layers_folds_away(files, deployed, linear, seed):
    rng = np.random.default_rng([seed, list(LINEAR.values()).index(linear)])
    layers = [INPUT, linear(bool(rng.integers(2)))]
    for number in range(rng.integers(1, 5)):
        (kind, fields), bottom = AFFINE[rng.integers(len(AFFINE))], layers[-1].top[0]
        layers.append(layer(kind, bottom, bottom if rng.integers(2) else f"top{number}", f"affine{number}", **fields))
    original = random_net(*layers, seed=seed)
    report, net = deployed(files(*layers, like=original), fold=True)
    assert report.folded == [each.name for each in layers[2:]] and len(net.layers) == 2
    assert_same_answers(net, original)


@pytest.mark.parametrize(
    "tail, folded",
    [
        ([layer("BatchNorm", "a", "b"), layer("Eltwise", "a b", "y")], []),
        ([layer("BatchNorm", "a", "b"), layer("Scale", "b", "c"), layer("Eltwise", "b c", "y")], ["b"]),
        ([layer("ReLU", "a", "a", "relu"), layer("BatchNorm", "a", "y")], []),
        ([layer("Scale", "a", "y", scale_param={"axis": 2})], []),
        ([layer("Scale", "a", "y", scale_param={"num_axes": -1})], []),
        ([layer("Scale", "a x", "y", scale_param={"axis": 0})], []),
        ([layer("BN", "a", "y")], []),
    ],
    ids=["two readers", "two later", "rectified", "along rows", "each pixel", "two bottoms", "by the batch"],
)
def test_what_cannot_be_folded_stays(files, deployed, tail, folded):
    layers = INPUT, convolution("x", "a", 4), *tail
    original = random_net(*layers)
    report, net = deployed(files(*layers, like=original), fold=True)
    assert report.folded == folded
    assert_same_answers(net, original)


def test_a_folded_layer_stops_sharing_its_weights(files, deployed):
    layers = INPUT, *(convolution("x", top, 4, tied="kernel") for top in "abc"), layer("BatchNorm", "a", "y")
    original = random_net(*layers)
    report, net = deployed(files(*layers, like=original), fold=True)
    assert report.folded == ["y"]
    assert_same_answers(net, original)
    assert np.shares_memory(net.params["b"][0].data, net.params["c"][0].data)


def test_half_rounds_the_weights_and_not_the_statistics(files, deployed):
    layers = INPUT, convolution("x", "a", 64, 3), layer("BatchNorm", "a", "y")
    original = random_net(*layers)
    original.params["y"][1].data[...] = 1e6
    report, net = deployed(files(*layers, like=original), half=True)
    np.testing.assert_array_equal(net.params["a"][0].data, original.params["a"][0].data.astype(np.float16))
    np.testing.assert_array_equal(net.params["y"][1].data, 1e6)
    assert os.path.getsize(report.caffemodel) < 0.6 * os.path.getsize("net.caffemodel")
    assert 0 < report.largest_error < 1e-3


def test_a_weight_beyond_float16_is_an_error(files):
    layers = INPUT, convolution("x", "a", 4)
    original = random_net(*layers)
    original.params["a"][0].data[0, 0] = -1e5
    with pytest.raises(caffe.CaffeError, match='"a" has a weight of -100000, and float16 ends at 65504'):
        deploy(files(*layers, like=original), "out", half=True)


def test_a_choice_that_a_rounding_changes_is_no_disagreement(files):
    layers = INPUT, convolution("x", "a", 2), layer("ArgMax", "a", "y", argmax_param={"axis": 1})
    weights = {"a": [np.float32([[1, 1, 1, 1], [1.0001, 1, 1, 1]]).reshape(2, 4, 1, 1)]}
    assert 0 < deploy(files(*layers, like=make_net(*layers, weights=weights)), "out", half=True).largest_error < 1e-3


def test_nor_is_a_random_draw(files):
    dropout = layer("Dropout", "a", "a", "drop", dropout_param={"sample_weights_test": True})
    report = deploy(files(INPUT, convolution("x", "a", 4), dropout, convolution("a", "y", 2)), "out")
    assert report.largest_error == 0 and not report.left_out
