"""The forks' computing layers. The recorded cases pin their definitions; these try other shapes and bad values."""

import numpy as np
import pytest
from support import assert_close, layer, make_net, run_layer, source

import caffe_lite as caffe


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


@pytest.mark.parametrize("kind", ["Normalize", "NormalizeBBox"])
@pytest.mark.parametrize("across, shared", [(True, True), (False, False), (True, False)])
def test_normalize(backend, rng, kind, across, shared):
    x, scale = rng.standard_normal((2, 19, 3, 5), dtype=np.float32), rng.random(() if shared else 19)
    y = run_layer(kind, x, weights=[scale], norm_param={"across_spatial": across, "channel_shared": shared}, on=backend)
    assert_close(y, x / np.sqrt((x**2).sum((1, 2, 3) if across else 1, keepdims=True)) * np.reshape(scale, (-1, 1, 1)))


def test_axpy(backend, rng):
    gate, (x, residual) = rng.random((2, 19, 1, 1)), rng.standard_normal((2, 2, 19, 3, 5))
    assert_close(run_layer("Axpy", gate, x, residual, on=backend), gate * x + residual)


def test_priors_of_listed_sizes_at_several_offsets(backend):
    param = {"width": [4, 10], "height": [2, 20], "offset_w": [0.5, 1], "offset_h": [0.5, 0], "variance": [0.2]}
    y = run_layer(
        "PriorBoxClustered", np.zeros((3, 1, 1, 2)), np.zeros((3, 1, 10, 20)), prior_box_param=param, on=backend
    )
    first = np.array([[3, 4, 7, 6], [8, -1, 12, 1], [0, -5, 10, 15], [5, -10, 15, 10]])
    corners = np.vstack([first, first + np.array([10, 0, 10, 0])]) / [20, 10, 20, 10]
    assert_close(y, [[corners.ravel(), [0.2] * 32]])


def test_priors_follow_a_reshape(backend):
    net = make_net(source("x", (1, 1, 1, 1)), layer("PriorBox", "x x", "y", prior_box_param={"min_size": [1]}))
    assert_close(net.forward()["y"][0, 0], [0, 0, 1, 1])
    net.blobs["x"].reshape(1, 1, 1, 2)
    assert_close(net.forward()["y"][0, 0], [0, 0, 0.5, 1, 0.5, 0, 1, 1])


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


REGION_LAYERS = {
    "ROIPooling": {"roi_pooling_param": {"pooled_size": [2], "spatial_scale": 0.5}},
    "PSROIPooling": {"psroi_pooling_param": {"group_size": 2, "output_dim": 5, "spatial_scale": 0.5}},
}


def test_regions_are_pooled_by_quarters(backend, rng):
    x, regions = rng.standard_normal((2, 20, 8, 9), dtype=np.float32), [[1, 2, 4, 13, 11], [0, 40, 0, 50, 9]]
    largest, mean = (run_layer(kind, x, regions, on=backend, **REGION_LAYERS[kind]) for kind in REGION_LAYERS)
    for i, j in np.ndindex(2, 2):
        assert_close(largest[0, :, i, j], x[1, :, 2 + 2 * i : 5 + 2 * i, 1 + 3 * j : 5 + 3 * j].max((1, 2)))
        assert_close(mean[0, :, i, j], x[1, 2 * i + j :: 4, 2 + 2 * i : 4 + 2 * i, 1 + 3 * j : 4 + 3 * j].mean((1, 2)))
    assert not largest[1].any()
    assert not mean[1].any()


@pytest.mark.parametrize("kind", REGION_LAYERS)
def test_no_box_reads_outside_the_map(backend, rng, kind):
    corners = rng.choice([np.nan, np.inf, -np.inf, 3e38, -3e38, 2.0**31, -(2.0**63), 0, 3], (300, 4))
    y = run_layer(kind, np.full((1, 20, 4, 4), 7), np.insert(corners, 0, 0, 1), on=backend, **REGION_LAYERS[kind])
    assert set(y.round(3).flat) == {0, 7}


@pytest.mark.parametrize("kind", REGION_LAYERS)
@pytest.mark.parametrize("image", [-1, 2, np.nan])
def test_a_region_of_no_image_is_refused(backend, kind, image):
    with pytest.raises(caffe.CaffeError, match="index, from 0 to 1"):
        run_layer(kind, np.ones((2, 20, 4, 4)), [[image, 0, 0, 3, 3]], on=backend, **REGION_LAYERS[kind])


@pytest.mark.parametrize("kind", REGION_LAYERS)
def test_no_regions_give_an_empty_top(backend, kind):
    assert not len(run_layer(kind, np.ones((1, 20, 4, 4)), np.zeros((0, 5)), on=backend, **REGION_LAYERS[kind]))


def test_local_connect_without_a_bias(backend, rng):
    x, w = rng.standard_normal((2, 3, 5, 6)), rng.standard_normal((19, 1, 27, 9))
    param = {"num_output": 19, "kernel_size": 3, "stride": 2, "pad": 1, "bias_term": False}
    patches = np.lib.stride_tricks.sliding_window_view(np.pad(x, [(0, 0), (0, 0), (1, 1), (1, 1)]), (3, 3), (2, 3))
    want = np.einsum("ncyxij,mcijyx->nmyx", patches[:, :, ::2, ::2], w.reshape(19, 3, 3, 3, 3, 3))
    assert_close(run_layer("LocalConnect", x, weights=[w], local_param=param, on=backend), want)


@pytest.mark.parametrize("steps", [1, 3])
def test_continuation_indicator(backend, steps):
    y = run_layer(
        "ContinuationIndicator", continuation_indicator_param={"time_step": steps, "batch_size": 2}, on=backend
    )
    assert y.tolist() == [[0, 0], [1, 1], [1, 1]][:steps]


def test_ctpn_lstm(backend, rng):
    x, w_x, w_h, b = (rng.standard_normal(shape) for shape in ((4, 2, 3), (20, 3), (20, 5), 20))
    c, states = 0, [np.zeros((2, 5))]
    for step in x:
        gates = np.split(step @ w_x.T + states[-1] @ w_h.T + b, 4, axis=1)
        admit, forget, emit = 1 / (1 + np.exp(-np.array(gates[:3])))
        c = forget * c + admit * np.tanh(gates[3])
        states.append(emit * np.tanh(c))
    assert_close(run_layer("Lstm", x, weights=[w_x, w_h, b], lstm_param={"num_output": 5}, on=backend), states[1:])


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
        ("Interp", {}, "zoom_factor"),
        ("Interp", {"interp_param": {"zoom_factor": 2, "pad_end": -4}}, "cropped to"),
        ("Upsample", {"upsample_param": {"scale": 1.5}}, "whole scales"),
        ("Upsample", {"upsample_param": {"upsample_h": 8, "upsample_w": 8}}, "mask"),
        ("PriorBox", {"prior_box_param": {"min_size": [4], "max_size": [3], "img_size": 9}}, "max_size"),
        ("PriorBox", {"prior_box_param": {"min_size": [4]}}, "second bottom"),
        ("PriorBox", {"prior_box_param": {"min_size": [4] * 1001}}, "1,000 times at most"),
        ("LocalConnect", {"local_param": {"num_output": 1, "kernel_size": 5}}, "no output"),
    ],
)
def test_settings_that_do_not_fit_are_refused(kind, fields, message):
    with pytest.raises(caffe.CaffeError, match=f'"y".*{message}'):
        make_net(source("x", (1, 6, 4, 4)), layer(kind, "x", "y", **fields))
