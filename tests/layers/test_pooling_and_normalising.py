import formulas
import numpy as np
import pytest
from support import assert_close, run_layer

import caffe_lite as caffe


@pytest.mark.parametrize("method", ["MAX", "AVE"])
@pytest.mark.parametrize(
    "shape, kernel, stride, pad",
    [((1, 64, 13, 13), 3, 2, 0), ((2, 19, 9, 17), 3, 1, 1), ((1, 3, 7, 8), 2, 2, 0), ((1, 40, 6, 6), 5, 3, 2)],
)
def test_pooling(backend, rng, method, shape, kernel, stride, pad):
    x = rng.standard_normal(shape, dtype=np.float32) - 1
    param = {"pool": method, "kernel_size": kernel, "stride": stride, "pad": pad}
    assert_close(
        run_layer("Pooling", x, pooling_param=param, on=backend), formulas.pool(x, method, kernel, stride, pad)
    )


def test_stochastic_pooling_weights_each_value_by_itself(backend, rng):
    x = rng.random((1, 5, 4, 4), dtype=np.float32)
    y = run_layer("Pooling", x, pooling_param={"pool": "STOCHASTIC", "kernel_size": 2, "stride": 2}, on=backend)
    assert_close(y, formulas.pool(x * x, "AVE", 2, 2, 0) / formulas.pool(x, "AVE", 2, 2, 0))


def test_a_global_average_of_many_pixels_keeps_its_accuracy(backend):
    x = np.full((1, 2, 1000, 1000), 0.1, np.float32)
    assert_close(
        run_layer("Pooling", x, pooling_param={"pool": "AVE", "global_pooling": True}, on=backend), x[..., :1, :1], 1e-4
    )


LRN_CASES = {
    "alexnet": ((1, 96, 7, 7), {"alpha": 1e-4}),
    "vector tail": ((2, 17, 5, 3), {"local_size": 3, "k": 2.0}),
    "window wider than the channels": ((1, 2, 4, 4), {"local_size": 7}),
    "general power": ((1, 8, 3, 3), {"beta": 0.6}),
}


@pytest.mark.parametrize("shape, param", LRN_CASES.values(), ids=LRN_CASES)
def test_lrn(backend, rng, shape, param):
    x = 10 * rng.standard_normal(shape, dtype=np.float32)
    assert_close(run_layer("LRN", x, lrn_param=param, on=backend), formulas.lrn(x, **param))


@pytest.mark.parametrize("shape, axis", [((2, 1000), 1), ((1, 300, 2), 2), ((2, 5, 6, 7), 1), ((3, 4), 0)])
def test_softmax(backend, rng, shape, axis):
    x = 30 * rng.standard_normal(shape, dtype=np.float32)
    x.flat[0] = -np.inf
    assert_close(run_layer("Softmax", x, softmax_param={"axis": axis}, on=backend), formulas.softmax(x, axis))


@pytest.mark.parametrize("factor", [0, 1, 4])
def test_batch_norm_divides_its_statistics_by_the_factor(backend, rng, factor):
    x, (mean, variance) = rng.standard_normal((2, 5, 3, 3), dtype=np.float32), rng.random((2, 5, 1, 1))
    y = run_layer("BatchNorm", x, weights=[mean.ravel(), variance.ravel(), [factor]], on=backend)
    inverse = factor and 1 / factor
    assert_close(y, (x - mean * inverse) / np.sqrt(variance * inverse + 1e-5))


def test_relu_passes_on_what_is_not_finite(backend):
    x = np.array([[np.nan, np.inf, -1, 2]], np.float32)
    np.testing.assert_array_equal(run_layer("ReLU", x, on=backend), [[np.nan, np.inf, 0, 2]])


@pytest.mark.parametrize("kind", ["Normalize", "NormalizeBBox"])
@pytest.mark.parametrize("across, shared", [(True, True), (False, False), (True, False)])
def test_normalize(backend, rng, kind, across, shared):
    x, scale = rng.standard_normal((2, 19, 3, 5), dtype=np.float32), rng.random(() if shared else 19)
    y = run_layer(kind, x, weights=[scale], norm_param={"across_spatial": across, "channel_shared": shared}, on=backend)
    assert_close(y, x / np.sqrt((x**2).sum((1, 2, 3) if across else 1, keepdims=True)) * np.reshape(scale, (-1, 1, 1)))


def test_unpooling_lets_the_last_write_win(backend, rng):
    x, mask = rng.standard_normal((2, 19, 3, 4), dtype=np.float32), rng.integers(-1, 35, (2, 19, 3, 4))
    want = np.zeros((2, 19, 36))
    for index in np.ndindex(x.shape):
        want[(*index[:2], mask[index])] = x[index]
    y = run_layer("Upsample", x, mask, upsample_param={"pad_out_h": True, "pad_out_w": True}, on=backend)
    assert_close(y, want[..., :35].reshape(2, 19, 5, 7))


@pytest.mark.parametrize("place", [16, -2, 1e30, np.nan])
def test_a_mask_that_points_outside_is_refused(backend, place):
    with pytest.raises(caffe.CaffeError, match=r"subject.*outside the size \(4, 4\)"):
        run_layer("Upsample", np.ones((1, 1, 2, 2)), [[[[0, 1], [place, 2]]]], on=backend)
