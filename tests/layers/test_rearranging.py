"""The layers that only move values, and Silence and Parameter."""

import itertools

import numpy as np
import pytest
from support import layer, make_net, run_layer, source

import caffe_lite as caffe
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


def reorg(x):
    depth, out = x.shape[1] // 4, np.empty_like(x)
    wide = x.reshape(len(x), depth, 2 * x.shape[2], 2 * x.shape[3])
    for k in range(x.shape[1]):
        out[:, k] = wide[:, k % depth, k // depth // 2 :: 2, k // depth % 2 :: 2]
    return out.reshape(len(x), -1, x.shape[2] // 2, x.shape[3] // 2)


def depth_to_space(x):
    depth = x.shape[1] // 4
    out = np.empty((len(x), depth, 2 * x.shape[2], 2 * x.shape[3]), x.dtype)
    for row, column in np.ndindex(2, 2):
        out[..., row::2, column::2] = x[:, (2 * row + column) * depth :][:, :depth]
    return out


MOVES = {
    "Permute": ({"permute_param": {"order": [2, 0]}}, lambda x: x.transpose(2, 0, 1, 3)),
    "Transpose": ({"transpose_param": {"dim": [3, 2, 0, 1]}}, lambda x: x.transpose(3, 2, 0, 1)),
    "Reverse": ({"reverse_param": {"axis": 0}}, lambda x: x[::-1]),
    "Reverse last": ({"reverse_param": {"axis": 3}}, lambda x: x[..., ::-1]),
    "Reverse channels": ({"reverse_param": {"axis": 1}}, lambda x: x[:, ::-1]),
    "ShuffleChannel": ({"shuffle_channel_param": {"group": 3}}, lambda x: x[:, np.arange(12).reshape(3, 4).T.ravel()]),
    "Reorg": ({"reorg_param": {"stride": 2}}, reorg),
    "DepthToSpace": ({"depth_to_space_param": {"block_size": 2}}, depth_to_space),
    "DepthToSpace NHWC": (
        {"depth_to_space_param": {"block_size": 2, "data_format": "NHWC"}},
        lambda x: depth_to_space(x.transpose(0, 3, 1, 2)).transpose(0, 2, 3, 1),
    ),
    "CropCenter": ({"crop_center_param": {"crop_size": [0, 1, 2, 3]}}, lambda x: x[:, 1:-1, 2:-2, 3:-3]),
    "Upsample": ({"upsample_param": {"scale": 3}}, lambda x: x.repeat(3, 2).repeat(3, 3)),
    "Upsample by default": ({}, lambda x: x),
}


@pytest.mark.parametrize("case", MOVES)
def test_layers_that_move_values(backend, rng, case):
    """Once on Caffe's layout, and once between poolings of one pixel, which store their tops channels-last."""
    (fields, formula), kind, x = MOVES[case], case.split()[0], rng.standard_normal((2, 12, 6, 8), dtype=np.float32)
    np.testing.assert_array_equal(run_layer(kind, x, on=backend, **fields), formula(x))
    same = {"pooling_param": {"kernel_size": 1}}
    layers = layer("Pooling", "x", "a", **same), layer(kind, "a", "b", **fields), layer("Pooling", "b", "y", **same)
    np.testing.assert_array_equal(make_net(source("x", x.shape), *layers).forward(x=x)["y"], formula(x))


@pytest.mark.parametrize(
    "kind, fields, message",
    [
        ("Permute", {"permute_param": {"order": [1, 1]}}, "different axes"),
        ("Permute", {"permute_param": {"order": [4]}}, "different axes"),
        ("Transpose", {"transpose_param": {"dim": [1, 0]}}, "a dim for each axis"),
        ("ShuffleChannel", {"shuffle_channel_param": {"group": 4}}, "multiple of 4"),
        ("Reorg", {"reorg_param": {"stride": 2}}, "multiple of 4"),
        ("DepthToSpace", {"depth_to_space_param": {"block_size": 1, "data_format": "CHWN"}}, "CHWN"),
        ("CropCenter", {"crop_center_param": {"crop_size": [0, 0, 3, 0]}}, "crop_size"),
    ],
)
def test_a_move_that_does_not_fit_is_refused(kind, fields, message):
    with pytest.raises(caffe.CaffeError, match=f'"y".*{message}'):
        make_net(source("x", (1, 6, 4, 4)), layer(kind, "x", "y", **fields))
