"""Reduction, MVN and SPP."""

import numpy as np
import pytest
from support import assert_close, layer, make_net, run_layer, source

from caffe_lite import CaffeError

OPERATIONS = {
    "SUM": lambda rows: rows.sum(-1),
    "ASUM": lambda rows: abs(rows).sum(-1),
    "SUMSQ": lambda rows: (rows**2).sum(-1),
    "MEAN": lambda rows: rows.mean(-1),
}


@pytest.mark.parametrize("operation, axis", [("SUM", 0), ("ASUM", 1), ("SUMSQ", -1), ("MEAN", 2)])
def test_reduction(backend, rng, operation, axis):
    x = rng.standard_normal((2, 3, 5, 7), np.float32) + 0.5
    y = run_layer("Reduction", x, on=backend, reduction_param={"operation": operation, "axis": axis, "coeff": -1.5})
    assert_close(y, -1.5 * OPERATIONS[operation](x.astype(float).reshape(*x.shape[:axis], -1)))


def test_the_sum_of_nothing_is_zero(backend):
    assert run_layer("Reduction", np.zeros((2, 0)), on=backend, reduction_param={"axis": 1}).tolist() == [0, 0]


def mvn(x, normalize_variance=True, across_channels=False, eps=1e-9):
    x = x.astype(float).reshape(*x.shape, *[1] * (4 - x.ndim))
    axes = tuple(range(2 - across_channels, x.ndim))
    return (x - x.mean(axes, keepdims=True)) / (x.std(axes, keepdims=True) + eps if normalize_variance else 1)


@pytest.mark.parametrize(
    "shape, param",
    [
        ((2, 3, 5, 7), {}),
        ((2, 3, 5, 7), {"across_channels": True, "eps": 0.5}),
        ((2, 3, 5, 7), {"normalize_variance": False}),
        ((3, 20), {"across_channels": True}),
        ((3, 4), {}),
        ((1, 2, 3, 4, 5), {}),
    ],
)
def test_mvn(backend, rng, shape, param):
    x = rng.standard_normal(shape, np.float32) + 10
    assert_close(run_layer("MVN", x, on=backend, mvn_param=param), mvn(x, **param))


def test_mvn_in_place_keeps_the_shape(backend, rng):
    x = rng.standard_normal((3, 20), np.float32)
    net = make_net(source("x", x.shape), layer("MVN", "x", "x", "mvn", mvn_param={"across_channels": True}))
    assert_close(net.forward(x=x)["x"], mvn(x, across_channels=True).reshape(x.shape))


def spp(x, pyramid_height, pool):
    levels = []
    for bins in 2 ** np.arange(pyramid_height):
        kernel = -(-np.array(x.shape[2:]) // bins)
        pads = [(0, 0), (0, 0), *((pad, pad) for pad in (kernel * bins - x.shape[2:] + 1) // 2)]
        padded = np.pad(x, pads, constant_values=-np.inf if pool == "MAX" else 0)
        cells = padded[..., : bins * kernel[0], : bins * kernel[1]].reshape(*x.shape[:2], bins, kernel[0], bins, -1)
        levels.append((np.max if pool == "MAX" else np.mean)(cells, (3, 5)))
    return levels[0] if pyramid_height == 1 else np.hstack([level.reshape(len(x), -1) for level in levels])


@pytest.mark.parametrize("height, pool", [(1, "MAX"), (3, "MAX"), (3, "AVE")])
def test_spp_gives_one_size_for_any_map(backend, rng, height, pool):
    net = make_net(
        source("x", (1, 3, 8, 8)), layer("SPP", "x", "y", spp_param={"pyramid_height": height, "pool": pool})
    )
    for shape in (2, 3, 13, 11), (1, 3, 8, 15):
        x = rng.standard_normal(shape, np.float32)
        net.blobs["x"].reshape(*shape)
        assert_close(net.forward(x=x)["y"], spp(x, height, pool))
        assert net.placement()["y"].backend == backend


@pytest.mark.parametrize("height, message", [(0, "above 0"), (5, "empty bins at level 4"), (2**32 - 1, "empty bins")])
def test_a_pyramid_that_does_not_fit_is_refused(height, message):
    with pytest.raises(CaffeError, match=message):
        run_layer("SPP", np.zeros((1, 1, 8, 8)), on="cpu", spp_param={"pyramid_height": height})
