"""Text that forks read in different ways, and fields that must not pass unnoticed."""

import formulas
import numpy as np
import pytest
from support import assert_close, layer, make_net, noise, run_layer, source

import caffe_lite as caffe
from caffe_lite.errors import CaffeError, CaffeWarning
from caffe_lite.proto.caffe_pb2 import NetParameter

X = noise(1, 1, 5, 5)
CENTRE = np.float32([0, 0, 0, 0, 1, 0, 0, 0, 0]).reshape(1, 1, 3, 3)


def cropped(kind="Crop", pad=35, **fields):
    param = {"num_output": 1, "kernel_size": [3], "pad": [pad], "bias_term": False}
    layers = layer("Convolution", "x", "c", convolution_param=param), layer(kind, "c x", "y", **fields)
    return make_net(source("x", X.shape), *layers, weights={"c": [CENTRE]}).forward(x=X)["y"]


def test_heds_crop_lines_its_bottoms_up_and_says_so():
    with pytest.warns(CaffeWarning, match="as in HED"):
        assert_close(cropped(), X)


def test_a_crop_that_may_be_bvlcs_cuts_at_zero_and_says_so():
    with pytest.warns(CaffeWarning, match="cuts at 0"):
        assert_close(cropped(pad=2)[..., 1:, 1:], X[..., :-1, :-1])


@pytest.mark.filterwarnings("error")
def test_a_crop_that_states_its_meaning_is_obeyed_in_silence():
    assert_close(cropped("AutoCrop", pad=2), X)
    assert_close(cropped(pad=2, crop_param={"from_geometry": True}), X)
    assert not cropped(crop_param={"offset": [0]}).any()


@pytest.mark.parametrize("between", ["ReLU", "Mish", "LRN", "Softmax"])
def test_a_crop_is_lined_up_across_strides_and_any_layer_that_keeps_its_pixels(between):
    net = make_net(
        source("x", (1, 1, 8, 8)),
        layer("Pooling", "x", "p", pooling_param={"pool": "AVE", "kernel_size": 2, "stride": 2}),
        layer("Deconvolution", "p", "d", convolution_param={"num_output": 1, "kernel_size": [4], "stride": [2]}),
        layer(between, "d", "e"),
        layer("AutoCrop", "e x", "y"),
    )
    assert list(net.layer_dict["y"].layer_param.crop_param.offset) == [1, 1]


def detector(boxes, **priors):
    keep = {"num_classes": 2, "code_type": "CENTER_SIZE", "keep_top_k": 4}
    return make_net(
        *map(source, ["x", "map", "loc", "conf"], [(1, 3, 64, 64), (1, 1, 2, 2), (1, 4 * boxes), (1, 2 * boxes)]),
        layer("PriorBox", "map x", "priors", prior_box_param={"variance": [0.1], **priors}),
        layer("DetectionOutput", "loc conf priors", "y", detection_output_param=keep),
    )


def first_cells_priors(net, count):
    """Centres and sizes, in pixels."""
    corners = 64 * net.forward(["priors"])["priors"][0, 0].reshape(-1, 2, 2)[:count]
    return np.concatenate([corners.mean(1), corners[:, 1] - corners[:, 0]], 1)


def test_faceboxes_priors_are_told_by_their_number():
    with pytest.warns(CaffeWarning, match="FaceBoxes"):
        net = detector(84, min_size=[32, 64, 128], step=32)
    small = [(8 * j, 8 * i, 31, 31) for i, j in np.ndindex(4, 4)]
    middle = [(16 * j, 16 * i, 63, 63) for i, j in np.ndindex(2, 2)]
    assert_close(first_cells_priors(net, 21), [*small, *middle, (16, 16, 127, 127)])


def test_textboxes_priors_are_told_by_their_number():
    with pytest.warns(CaffeWarning, match="TextBoxes"):
        net = detector(8, min_size=[10])
    assert_close(first_cells_priors(net, 2), [(16, 16, 10, 10), (16, 32, 10, 10)])


def test_priors_need_no_variances_where_the_offsets_have_them():
    keep = {"num_classes": 2, "code_type": "CORNER", "variance_encoded_in_target": True}
    priors = np.float32([[[0.1, 0.2, 0.5, 0.6]]])
    y = run_layer("DetectionOutput", np.full((1, 4), 0.1), [[0, 1]], priors, on="cpu", detection_output_param=keep)
    assert_close(y[0, 0], [[0, 1, 1, 0.2, 0.3, 0.6, 0.7]])


def test_a_roi_align_that_could_be_another_forks_warns_or_is_refused():
    inputs, bins = (X, [[0, 0, 0, 3, 3]]), {"pooled_h": 2, "pooled_w": 2}
    with pytest.warns(CaffeWarning, match="Cascade R-CNN"):
        assert run_layer("ROIAlign", *inputs, on="cpu", roi_pooling_param=bins).shape == (1, 1, 3, 3)
    with pytest.raises(CaffeError, match="sampling_ratio"):
        run_layer("ROIAlign", *inputs, on="cpu", roi_align_param=bins)


def test_intels_batch_norm_keeps_its_factor_beside_a_bias_filler(backend):
    weights = [300.0], [400.0], [100.0], [2.0], [1.0]
    y = run_layer("BatchNorm", X, on=backend, weights=weights, batch_norm_param={"bias_filler": {}})
    assert_close(y, (X - 3) / 2 * 2 + 1)


def test_statistics_of_parts_of_the_batch_are_refused():
    with pytest.raises(CaffeError, match="stats_batch_size"):
        make_net(source("x", (2, 3)), layer("BatchNorm", "x", "y"), phase=caffe.TRAIN, bn_stats_batch_size=1)


def test_nvcaffe_15_obeys_use_global_stats():
    x, param = noise(4, 2, 3, 3), {"use_global_stats": False, "scale_filler": {"value": 1}}
    net = make_net(source("x", x.shape), layer("BatchNorm", "x", "y", batch_norm_param=param))
    blobs = [{"shape": {"dim": [len(v)]}, "data": v} for v in ([2, 2], [1, 1], [9, 9], [9, 9], [1])]
    net.copy_from(NetParameter(layer=[{"name": "y", "blobs": blobs}]).SerializeToString())
    standard = (x - x.mean((0, 2, 3), keepdims=True)) / x.std((0, 2, 3), keepdims=True)
    assert_close(net.forward(x=x)["y"], 2 * standard + 1)


def test_the_maximum_of_a_nan_is_caffes(backend):
    y = run_layer("Eltwise", [np.nan, 1, 1], [1, np.nan, 1], [0, 0, np.nan], on=backend, eltwise_param={"operation": 2})
    np.testing.assert_array_equal(y, [1, np.nan, 1])


def test_hole_is_dilation(backend):
    param = {"num_output": 1, "kernel_size": [3], "hole": 2, "bias_term": False}
    y = run_layer("Convolution", X, on=backend, weights=[X[..., :3, :3]], convolution_param=param)
    assert_close(y, formulas.convolve(X, X[..., :3, :3], dilation=(2, 2)))


def test_a_bare_input_beside_an_input_layer():
    net = make_net(source("x", (2, 3)), layer("ReLU", "x", "y"), input=["x"])
    assert (net.inputs, net.blobs["y"].shape) == (["x"], (2, 3))


def test_deconvnets_types_in_the_old_syntax():
    text = b"""input: "x" input_dim: [1, 1, 5, 5]
        layers { name: "b" type: BN bottom: "x" top: "b" bn_param { bn_mode: INFERENCE scale_filler { value: 2 } } }
        layers { name: "y" type: UNPOOLING bottom: "b" top: "y"
                 unpooling_param { unpool: TILE kernel_size: 2 stride: 2 unpool_size: 10 } }"""
    assert_close(caffe.Net(text, caffe.TEST).forward(x=X)["y"], 2 * X.repeat(2, 2).repeat(2, 3))


def test_an_unknown_field_matters_only_in_a_layer_of_the_phase():
    text = b'input: "x" layer { name: "y" type: "ReLU" bottom: "x" top: "y" include { phase: TRAIN } new_field: 1 }'
    assert "y" not in caffe.Net(text, caffe.TEST).blobs
    with pytest.raises(CaffeError, match="new_field"):
        caffe.Net(text, caffe.TRAIN)


@pytest.mark.parametrize(
    "kind, settings, fork",
    [("VideoData", "", "C3D"), ("MaskResize", "mask_resize_param { }", "MNC"), ("Correlation1D", "", "FlowNet")],
)
def test_a_forks_name_that_is_refused_names_the_fork(kind, settings, fork):
    with pytest.raises(CaffeError, match=fork) as caught:
        caffe.Net(f'input: "x" layer {{ type: "{kind}" bottom: "x" top: "y" {settings} }}'.encode(), caffe.TEST)
    assert "did you mean" not in str(caught.value)


def test_a_scalar_blob_is_saved_without_a_shape(tmp_path):
    make_net(source("x", (1, 3)), layer("PReLU", "x", "y", prelu_param={"channel_shared": True})).save(tmp_path / "w")
    (blob,) = NetParameter.FromString((tmp_path / "w").read_bytes()).layer[-1].blobs
    assert not blob.HasField("shape") and list(blob.data) == [0.25]
