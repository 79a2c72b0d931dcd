"""Layers that forks gave other blobs or further fields."""

import formulas
import numpy as np
import pytest
from support import assert_close, layer, make_net, run_layer, source

import caffe_lite as caffe
from caffe_lite.proto.caffe_pb2 import NetParameter


def with_stored(kind, x, arrays, phase=caffe.TEST, **fields):
    """The top of a layer whose blobs, however many, come from a caffemodel."""
    blobs = [{"shape": {"dim": np.shape(array)}, "data": np.ravel(array)} for array in arrays]
    model = NetParameter(layer=[layer(kind, "x", "y", blobs=blobs)]).SerializeToString()
    definition = NetParameter(layer=[source("x", x.shape), layer(kind, "x", "y", **fields)])
    return caffe.Net(definition, phase, weights=model).forward(x=x)["y"]


def normalised(x, mean, variance, scale=1, shift=0, eps=1e-5):
    mean, variance, scale, shift = (np.reshape(v, (-1, 1, 1)) for v in (mean, variance, scale, shift))
    return (x - mean) / np.sqrt(variance + eps) * scale + shift


BATCH_NORMS = {
    "NVCaffe": ("mean variance 1 scale shift", {"scale_bias": True}, 1),
    "NVCaffe ignores the factor": ("mean variance 4 scale shift", {"scale_filler": {}}, 1),
    "NVCaffe without its fields": ("mean variance 1 scale shift", {}, 1),
    "old NVCaffe": ("scale shift mean variance 1", {"scale_filler": {}, "bias_filler": {}}, 1),
    "old NVCaffe without its fields": ("scale shift mean variance 4", {}, 1),
    "Intel": ("mean variance 4 scale shift", {"engine": "MKL2017"}, 4),
    "Intel without a bias": ("mean variance 4 scale", {"bias_term": False}, 4),
}


@pytest.mark.parametrize(
    "case, channels", [(case, c) for case in BATCH_NORMS for c in (3, 1) if (c, "old") != (1, case[:3])]
)
def test_batch_norm_goes_by_its_blobs(backend, rng, case, channels):
    (order, param, factor), x = BATCH_NORMS[case], rng.standard_normal((2, channels, 3, 3), dtype=np.float32)
    parts = {name: rng.random(channels) + 0.1 for name in order.split() if name.isalpha()}
    y = with_stored(
        "BatchNorm",
        x,
        [parts.get(name, [float(name.isdigit() and name)]) for name in order.split()],
        batch_norm_param=param,
    )
    assert_close(y, normalised(x, **parts | {name: parts[name] / factor for name in ("mean", "variance")}))


@pytest.mark.parametrize("channels", [1, 3])
def test_old_nvcaffe_stores_its_vectors_with_four_axes(backend, rng, channels):
    x, (scale, shift, mean, variance) = rng.standard_normal((2, channels, 3, 3)), rng.random((4, 1, channels, 1, 1))
    y = with_stored("BatchNorm", x, [scale, shift, mean, variance, [7]], batch_norm_param={"scale_filler": {}})
    assert_close(y, normalised(x, mean, variance, scale, shift))


def test_nvcaffe_takes_stored_statistics_in_test_and_a_floor_on_eps(backend, rng):
    x, param = rng.standard_normal((2, 2, 3, 3)), {"scale_bias": True, "use_global_stats": False, "eps": 0}
    y = with_stored("BatchNorm", x, [[1, 2], [1e-6, 1], [1], [3, 4], [5, 6]], batch_norm_param=param)
    assert_close(y, normalised(x, [1, 2], [1e-6, 1], [3, 4], [5, 6]))


@pytest.mark.parametrize("shape", [(1, 3, 1, 1), (1, 3), (3,)])
@pytest.mark.parametrize("param", [{}, {"frozen": True, "eps": 0.1}])
def test_bn_with_four_blobs_is_pspnets(backend, rng, shape, param):
    x, (scale, shift, mean, variance) = rng.standard_normal((2, 3, 4, 4)), rng.random((4, *shape))
    y = with_stored("BN", x, [scale, shift, mean, variance], bn_param=param)
    assert_close(y, normalised(x, mean, variance, scale, shift, param.get("eps", 1e-5)))


@pytest.mark.parametrize("count, phase, eps", [(2, caffe.TEST, 1e-9), (4, caffe.TRAIN, 1e-5)])
def test_bn_by_the_batch(backend, rng, count, phase, eps):
    x, blobs = 1e-3 * rng.standard_normal((2, 3, 4, 4)), rng.random((count, 1, 3, 1, 1))
    y = with_stored("BN", x, blobs, phase, bn_param={"momentum": 0.9})
    assert_close(y, normalised(x, x.mean((0, 2, 3)), x.var((0, 2, 3)), *blobs[:2], eps))


@pytest.mark.parametrize("arrays", [np.ones((3, 1, 3, 1, 1)), np.ones((2, 1, 4, 1, 1))])
def test_bn_refuses_other_blobs(arrays):
    with pytest.raises(caffe.CaffeError, match="weight blob"):
        with_stored("BN", np.ones((1, 3, 2, 2)), arrays)


@pytest.mark.parametrize("kind", ["ConvolutionDepthwise", "DepthwiseConvolution"])
@pytest.mark.parametrize("group", [{}, {"group": 5}])
def test_depthwise_aliases(backend, rng, kind, group):
    x, w = rng.standard_normal((1, 5, 6, 6)), rng.standard_normal((5, 1, 3, 3))
    param = {"num_output": 5, "kernel_size": [3], "bias_term": False, **group}
    assert_close(run_layer(kind, x, weights=[w], convolution_param=param, on=backend), formulas.convolve(x, w))


SIDES = {"pad_t": 0, "pad_b": 1, "pad_l": 2, "pad_r": 0}


def padded(x, value):
    return np.pad(x, [(0, 0), (0, 0), (0, 1), (2, 0)], constant_values=value)


def test_a_convolution_padded_by_sides(backend, rng):
    x, w = rng.standard_normal((1, 2, 6, 7)), rng.standard_normal((3, 2, 3, 3))
    param = {"num_output": 3, "kernel_size": [3], "stride": [2], "bias_term": False, **SIDES}
    y = run_layer("Convolution", x, weights=[w], convolution_param=param, on=backend)
    assert_close(y, formulas.convolve(padded(x, 0), w, (2, 2)))


@pytest.mark.parametrize(
    "param, outside, reduce",
    [
        ({"pool": "MAX"}, -np.inf, np.max),
        ({"pool": "AVE"}, 0, np.mean),
        ({"pool": "AVE", "avg_include_pad": False}, np.nan, np.nanmean),
    ],
)
@pytest.mark.parametrize("rounding", [{"ceil_mode": False}, {"round_mode": "FLOOR"}])
def test_pooling_padded_by_sides_and_rounded_down(backend, rng, param, outside, reduce, rounding):
    x = rng.standard_normal((1, 2, 7, 8))
    windows = np.lib.stride_tricks.sliding_window_view(padded(x, outside), (3, 3), (2, 3))[:, :, ::2, ::2]
    y = run_layer("Pooling", x, pooling_param={"kernel_size": 3, "stride": 2, **SIDES, **param, **rounding}, on=backend)
    assert_close(y, reduce(windows, axis=(4, 5)))


def test_dropout_that_did_not_scale_in_training(backend):
    y = run_layer("Dropout", np.ones((1, 4)), dropout_param={"dropout_ratio": 0.25, "scale_train": False}, on=backend)
    assert_close(y, np.full((1, 4), 0.75))


@pytest.mark.parametrize("scale_train, survivor", [(True, 2), (False, 1)])
def test_dropout_that_samples_in_test(scale_train, survivor):
    param = {"sample_weights_test": True, "scale_train": scale_train}
    net = make_net(source("x", (1, 200)), layer("Dropout", "x", "y", dropout_param=param))
    first, second = (net.forward(x=np.ones((1, 200)))["y"].copy() for _ in range(2))
    assert set(first.flat) == {0, survivor}
    assert (first != second).any()


def test_elu_with_a_lambda_is_selu(backend):
    y = run_layer("ELU", [[-1, 2]], elu_param={"alpha": 1.5, "lambda": 2}, on=backend)
    assert_close(y, [[3 * np.expm1(-1), 4]])


def test_a_convolution_whose_outputs_a_template_leaves_open():
    with pytest.warns(caffe.CaffeWarning, match='"y" has num_output 0'):
        y = run_template({"num_output": 0})
    assert y.shape == (1, 0, 3, 3)
    with pytest.raises(caffe.CaffeError, match="num_output must be above 0"):
        run_template({})


def run_template(param):
    convolution = layer("Convolution", "x", "y", convolution_param={"kernel_size": [1], **param})
    return make_net(source("x", (1, 2, 3, 3)), convolution).forward()["y"]
