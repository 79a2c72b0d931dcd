"""Slice, Crop, Silence, Tile, Im2col and Parameter."""

import itertools

import numpy as np
import pytest
from support import layer, make_net, run_layer, source

from caffe_lite import CaffeError


def counting(*shape):
    return np.arange(np.prod(shape), dtype=np.float32).reshape(shape) + 1


@pytest.mark.parametrize(
    "param, axis, points",
    [
        ({}, 1, [2, 4]),
        ({"axis": -1, "slice_point": [1, 3]}, 3, [1, 3]),
        ({"slice_dim": 0}, 0, [1]),
        ({"axis": 2, "slice_point": [3]}, 2, [3]),
    ],
)
def test_slice(backend, param, axis, points):
    x = counting(2, 6, 3, 5)
    parts = run_layer("Slice", x, on=backend, tops=len(points) + 1, slice_param=param)
    for got, want in zip(parts, np.split(x, points, axis), strict=True):
        np.testing.assert_array_equal(got, want, strict=True)


@pytest.mark.parametrize("tops, is_shared", [("a", True), ("a b", False)])
def test_only_a_slice_into_one_top_shares_memory(backend, tops, is_shared):
    x = -counting(2, 4)
    net = make_net(
        source("x", x.shape),
        layer("Power", "x", "whole"),
        layer("Slice", "whole", tops),
        layer("AbsVal", "a", "a", "abs"),
    )
    net.forward(x=x)
    np.testing.assert_array_equal(net.blobs["whole"].data, -x if is_shared else x)


@pytest.mark.parametrize(
    "param, part",
    [
        ({}, np.s_[:, :, :2, :3]),
        ({"offset": [2]}, np.s_[:, :, 2:4, 2:5]),
        ({"axis": -3, "offset": [1, 0, 3]}, np.s_[:, 1:3, :2, 3:6]),
        ({"axis": 0, "offset": [1]}, np.s_[1:, 1:, 1:3, 1:4]),
    ],
)
def test_crop(backend, param, part):
    x = counting(2, 3, 4, 6)
    np.testing.assert_array_equal(run_layer("Crop", x, np.zeros((1, 2, 2, 3)), on=backend, crop_param=param), x[part])


def test_a_silenced_blob_is_no_output_but_can_be_read(backend):
    net = make_net(source("x", (2, 4)), layer("Slice", "x", "a b"), layer("Silence", "b"))
    assert list(net.forward(x=counting(2, 4))) == ["a"]
    np.testing.assert_array_equal(net.blobs["b"].data, [[3, 4], [7, 8]])


@pytest.mark.parametrize("axis, tiles", [(0, 2), (1, 3), (-1, 4), (2, 1)])
def test_tile(backend, axis, tiles):
    x = counting(2, 3, 1, 5)
    y = run_layer("Tile", x, on=backend, tile_param={"axis": axis, "tiles": tiles})
    np.testing.assert_array_equal(y, np.concatenate([x] * tiles, axis))


def test_views_of_a_channels_last_map_feed_a_concat(backend):
    x = counting(2, 4, 3, 5)
    net = make_net(
        source("x", x.shape),
        layer("Pooling", "x", "map", pooling_param={"kernel_size": 1}),
        layer("Slice", "map", "a b", slice_param={"slice_point": [1]}),
        layer("Tile", "a", "tiled", tile_param={"tiles": 2}),
        layer("Concat", "b tiled", "y"),
    )
    np.testing.assert_array_equal(net.forward(x=x)["y"], x[:, [1, 2, 3, 0, 0]])


def im2col(x, kernel_size, stride=(1,), pad=(0,), dilation=(1,), axis=1):
    kernel, stride, pad, dilation = (np.resize(v, x.ndim - axis - 1) for v in (kernel_size, stride, pad, dilation))
    padded = np.pad(x, [(0, 0)] * (axis + 1) + [(p, p) for p in pad])
    sizes = (padded.shape[axis + 1 :] - (kernel - 1) * dilation - 1) // stride + 1
    taps = [
        padded[(..., *map(slice, tap * dilation, tap * dilation + (sizes - 1) * stride + 1, stride))]
        for tap in itertools.product(*map(range, kernel))
    ]
    return np.stack(taps, axis + 1).reshape(*x.shape[:axis], -1, *sizes)


@pytest.mark.parametrize(
    "shape, param",
    [
        ((2, 3, 9), {"kernel_size": [3], "stride": [2], "pad": [4]}),
        ((2, 3, 6, 7), {"kernel_size": [2, 3], "stride": [3, 1], "pad": [0, 2], "dilation": [1, 2]}),
        ((2, 2, 4, 3, 5), {"kernel_size": [2], "stride": [2], "pad": [1]}),
        ((2, 3, 2, 4, 4), {"kernel_size": [3], "axis": 2}),
        ((2, 2, 3, 4, 3, 4), {"kernel_size": [2], "pad": [1]}),
    ],
)
def test_im2col(backend, shape, param):
    x = counting(*shape)
    np.testing.assert_array_equal(run_layer("Im2col", x, on=backend, convolution_param=param), im2col(x, **param))


def test_a_parameter_follows_edits_of_its_blob(backend):
    net = make_net(
        layer("Parameter", (), "p", parameter_param={"shape": {"dim": [2, 3]}}),
        layer("Power", "p", "y", power_param={"scale": 2}),
    )
    assert not net.forward()["y"].any()
    net.params["p"][0].data[...] = counting(2, 3)
    np.testing.assert_array_equal(net.forward()["y"], 2 * counting(2, 3))
    np.testing.assert_array_equal(net.blobs["p"].data, counting(2, 3))


@pytest.mark.parametrize(
    "kind, shapes, tops, fields, message",
    [
        ("Slice", [(2, 5)], 2, {}, "does not divide evenly"),
        ("Slice", [(2, 5)], 2, {"slice_param": {"slice_point": [6]}}, "beyond axis 1"),
        ("Slice", [(2, 5)], 3, {"slice_param": {"slice_point": [3, 2]}}, "above the one before"),
        ("Slice", [(2, 5)], 3, {"slice_param": {"slice_point": [3]}}, "expected 2 slice_point"),
        ("Slice", [(2, 4)], 2, {"slice_param": {"axis": 1, "slice_dim": 1}}, "not both"),
        ("Crop", [(1, 1, 4, 4), (1, 1, 3, 3)], 1, {"crop_param": {"offset": [2]}}, "does not fit"),
        ("Crop", [(1, 1, 4, 4), (1, 1, 3, 3)], 1, {"crop_param": {"offset": [0, 0, 0]}}, "each of 2 axes"),
        ("Crop", [(1, 1, 4, 4), (3, 3)], 1, {}, "4 axes"),
        ("Tile", [(2, 5)], 1, {}, "tiles must be above 0"),
        ("Tile", [(2, 5)], 1, {"tile_param": {"tiles": 2**31 - 1}}, "values at most"),
        ("Im2col", [(1, 1, 4, 4)], 1, {"convolution_param": {"kernel_size": [5]}}, "leaves no output"),
        ("Im2col", [(1, 1, 4, 4)], 1, {"convolution_param": {"kernel_size": [2], "pad": [2**30]}}, "values at most"),
    ],
)
def test_what_does_not_fit_is_refused(kind, shapes, tops, fields, message):
    with pytest.raises(CaffeError, match=message):
        run_layer(kind, *map(np.zeros, shapes), on="cpu", tops=tops, **fields)
