"""Interp and Upsample."""

import numpy as np
import pytest
from support import assert_close, layer, make_net, run_layer, source

import caffe_lite as caffe


def resized(x, height, width):
    for axis, size in (2, height), (3, width):
        known = np.arange(x.shape[axis])
        x = np.apply_along_axis(lambda v, at: np.interp(at, range(len(v)), v), axis, x, np.linspace(0, known[-1], size))
    return x


@pytest.mark.parametrize(
    "shape, param, size",
    [
        ((2, 19, 4, 5), {"zoom_factor": 3}, (10, 13)),
        ((1, 3, 4, 5), {"zoom_factor": 2, "zoom_multiplies": True}, (8, 10)),
        ((1, 3, 9, 8), {"shrink_factor": 4, "height": 5, "width": 5}, (3, 2)),
        ((2, 5, 1, 1), {"height": 3, "width": 4}, (3, 4)),
        ((1, 1, 1, 6), {"height": 2, "width": 1}, (2, 1)),
        ((1, 2, 3, 3), {"zoom_factor": 1}, (3, 3)),
    ],
)
def test_interp(backend, rng, shape, param, size):
    x = rng.standard_normal(shape, dtype=np.float32)
    assert_close(run_layer("Interp", x, interp_param=param, on=backend), resized(x, *size))


def test_interp_takes_its_size_from_a_second_bottom(backend, rng):
    x = rng.standard_normal((1, 2, 5, 6), dtype=np.float32)
    y = run_layer("Interp", x, np.zeros((1, 1, 7, 9)), interp_param={"use_blob_size": True, "pad_beg": -1}, on=backend)
    assert_close(y, resized(x[..., 1:, 1:], 7, 9))


def test_the_shapes_tell_which_zoom_a_net_was_written_for():
    def build(side):
        zoom = layer("Interp", "small", "zoomed", interp_param={"zoom_factor": 2})
        sources = source("small", (1, 1, 4, 4)), source("large", (1, 1, side, side))
        return make_net(*sources, zoom, layer("Eltwise", "zoomed large", "y"))

    assert build(7).forward()["y"].shape == (1, 1, 7, 7)
    with pytest.warns(caffe.CaffeWarning, match="zoom_multiplies"):
        assert build(8).forward()["y"].shape == (1, 1, 8, 8)
    with pytest.raises(caffe.CaffeError, match=r"\(1, 1, 7, 7\) and \(1, 1, 9, 9\)"):
        build(9)


@pytest.mark.parametrize(
    "kind, fields, message",
    [
        ("Interp", {}, "zoom_factor"),
        ("Interp", {"interp_param": {"zoom_factor": 2, "pad_end": -4}}, "cropped to"),
        ("Upsample", {"upsample_param": {"scale": 1.5}}, "whole scales"),
        ("Upsample", {"upsample_param": {"upsample_h": 8, "upsample_w": 8}}, "mask"),
    ],
)
def test_a_size_that_does_not_fit_is_refused(kind, fields, message):
    with pytest.raises(caffe.CaffeError, match=f'"y".*{message}'):
        make_net(source("x", (1, 6, 4, 4)), layer(kind, "x", "y", **fields))
