"""Exported detectors give the layers' own rows."""

import os

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import assert_close, convolution, layer, make_net, noise, source, trained

import caffe_lite as caffe

pytest.importorskip("onnx")

from caffe_lite.tools.export import Inexpressible, check, export_onnx
from caffe_lite.tools.export.converters import formulas
from caffe_lite.tools.export.whole_layers import detectors, suppression

BOXES = 40


@pytest.fixture
def path(tmp_path):
    return tmp_path / "net.onnx"


def rows_from_both(net, path, **inputs):
    inputs = {name: np.float32(values) for name, values in inputs.items()}
    (got,), want = check.open_session(path).run(["rows"], inputs), net.infer(**inputs)["rows"]
    assert got.shape == want.shape
    np.testing.assert_array_equal(got[..., :2], want[..., :2])
    np.testing.assert_allclose(got, want, rtol=1e-5, atol=1e-5)
    return got[0, 0]


def detection_output(inputs, **param):
    sources = [source(name, np.shape(values)) for name, values in inputs.items()]
    return make_net(*sources, layer("DetectionOutput", list(inputs), "rows", detection_output_param=param))


def priors_of(corners):
    return np.stack([corners, np.broadcast_to([0.1, 0.15, 0.2, 0.25], np.shape(corners))]).reshape(1, 2, -1)


SETTINGS = st.fixed_dictionaries(
    {
        "num_classes": st.integers(1, 4),
        "code_type": st.sampled_from(["CORNER", "CENTER_SIZE", "CORNER_SIZE"]),
        "background_label_id": st.sampled_from([-1, 0, 2]),
        "keep_top_k": st.sampled_from([-1, 7, 1, 0, 500]),
        "nms_param": st.fixed_dictionaries(
            {"nms_threshold": st.sampled_from([0.45, 0.8, 0, 1.5]), "eta": st.sampled_from([1, 0.9])},
            optional={"top_k": st.sampled_from([12, -1, 1, 0, 500])},
        ),
        **dict.fromkeys(["share_location", "variance_encoded_in_target", "normalized_bbox", "clip"], st.booleans()),
    },
    optional={"confidence_threshold": st.sampled_from([0.25, 0, 0.875, 2])},
)


@settings(derandomize=True, deadline=None, max_examples=120)
@given(SETTINGS, st.integers(1, 3), st.integers(0, 2), st.integers(0, 2**16))
def test_detection_output(tmp_path_factory, param, images, refinements, seed):
    """Many scores are equal or at the threshold, and some boxes are inside out."""
    rng, classes, side = np.random.default_rng(seed), param["num_classes"], 1 if param["normalized_bbox"] else 8
    near = rng.random((BOXES, 2)) - 0.2
    inputs = {
        "offsets": rng.normal(0, 0.5, (images, BOXES * 4 * (1 if param["share_location"] else classes))),
        "scores": rng.integers(9, size=(images, BOXES * classes)) / 8,
        "priors": priors_of(np.hstack([near, near + 0.6 * rng.random((BOXES, 2))]) * side),
    }
    if param["clip"] and not param["normalized_bbox"]:
        inputs["image"] = np.zeros((images, 1, side, side + 2))
    elif refinements:
        inputs["objectness"] = rng.random((images, BOXES * 2)) * 0.03
        inputs |= {"moves": rng.normal(0, 0.5, (images, BOXES * 4))} if refinements > 1 else {}
    net, path = detection_output(inputs, **param), tmp_path_factory.mktemp("ssd") / "net.onnx"
    assert export_onnx(net, path).outputs == {"rows": [1, 1, None, 7]}
    rows_from_both(net, path, **inputs)


@pytest.mark.parametrize("eta", [1, 0.9])
def test_what_is_not_a_number_is_treated_alike(eta, path, rng):
    near = rng.random((BOXES, 2))
    offsets, scores = rng.standard_normal((2, BOXES, 4)), rng.random((2, BOXES, 2))
    scores[0], offsets[1, ::3, 0], offsets[1, 1::7, 2] = np.nan, np.nan, np.inf
    inputs = {"offsets": offsets, "scores": scores, "priors": priors_of(np.hstack([near, near + 0.5]))}
    net = detection_output(inputs, num_classes=2, code_type="CENTER_SIZE", nms_param={"nms_threshold": 0.6, "eta": eta})
    export_onnx(net, path)
    assert set(rows_from_both(net, path, **inputs)[:, 0]) == {1}


def test_pixel_boxes_overlap_only_if_they_touch(path):
    priors = priors_of([[0, 0, 1, 1], [1.25, 0, 2, 1], [0, 1, 1, 2]])
    inputs = {"offsets": np.zeros((1, 12)), "scores": [[0, 0.75, 0, 0.5, 0, 0.25]], "priors": priors}
    net = detection_output(inputs, num_classes=2, normalized_bbox=False, nms_param={"nms_threshold": 0.1})
    export_onnx(net, path)
    assert rows_from_both(net, path, **inputs)[:, 2].tolist() == [0.75, 0.5]


def yolo(version, classes=3, **param):
    param |= {"num_classes": classes, "num_box": 2, "biases": [1, 2, 3, 1.5]}
    if version == 3:
        param |= {"biases": [8, 16, 24, 32, 64, 48], "mask": [1, 2, 0, 1], "anchors_scale": [32, 16]}
    kind = "Yolov3" if version == 3 else "Yolo"
    last = layer(f"{kind}DetectionOutput", "coarse fine", "rows", **{f"{kind.lower()}_detection_output_param": param})
    return make_net(source("coarse", (1, 10 + 2 * classes, 2, 3)), source("fine", (1, 10 + 2 * classes, 4, 6)), last)


@settings(derandomize=True, deadline=None, max_examples=40)
@given(
    st.sampled_from([2, 3]),
    st.integers(1, 4),
    st.sampled_from([0.3, 0, 0.01, 0.99, 1]),
    st.sampled_from([0.45, 0, 1]),
    st.integers(1, 3),
)
def test_yolo(tmp_path_factory, version, classes, threshold, overlap, images):
    net = yolo(version, classes, confidence_threshold=threshold, nms_threshold=overlap)
    path = tmp_path_factory.mktemp("yolo") / "net.onnx"
    assert export_onnx(net, path).free_batch
    rows_from_both(net, path, **{name: 2 * noise(images, *net.blobs[name].shape[1:]) for name in net.inputs})


def test_heads_of_one_size_do_not_fail_the_check_by_near_ties(path):
    param = {"num_classes": 20, "num_box": 2, "biases": [1, 2, 3, 1.5], "confidence_threshold": 0.01}
    last = layer("YoloDetectionOutput", "a b c", "rows", yolo_detection_output_param=param)
    assert export_onnx(make_net(*(source(name, (1, 50, 20, 20)) for name in "abc"), last), path).largest_error < 1e-5


def ssd(*more, threshold=0.3):
    """Its scores on noise are below 0.9."""
    heads = []
    for name, outputs in ("loc", 8), ("conf", 6):
        heads += [
            convolution("x", name, outputs, 3, 2, weight_filler={"type": "gaussian", "std": 0.05}),
            layer("Permute", name, f"{name}_last", permute_param={"order": [0, 2, 3, 1]}),
            layer("Flatten", f"{name}_last", f"{name}_flat"),
        ]
    priors = {"min_size": [5], "max_size": [9], "variance": [0.1, 0.1, 0.2, 0.2]}
    param = {"num_classes": 3, "code_type": "CENTER_SIZE", "confidence_threshold": threshold}
    caffe.set_random_seed(0)
    net = make_net(
        source("x", (1, 3, 12, 10)),
        *heads,
        layer("Sigmoid", "conf_flat", "scores"),
        layer("PriorBox", "loc x", "priors", prior_box_param=priors),
        layer("DetectionOutput", "loc_flat scores priors", "rows", detection_output_param=param),
        *more,
    )
    return trained(net)


def test_a_whole_ssd_takes_any_batch_and_size(path):
    net = ssd()
    assert export_onnx(net, path, free_size=True).inputs == {"x": ["batch", 3, "height", "width"]}
    for shape in (1, 3, 12, 10), (3, 3, 7, 15), (2, 3, 1, 1):
        assert set(rows_from_both(net, path, x=noise(*shape))[:, 0]) == set(range(shape[0]))


def test_each_image_has_a_row_if_nothing_is_found(path):
    net = ssd(threshold=0.9)
    export_onnx(net, path)
    assert rows_from_both(net, path, x=noise(3, 3, 12, 10)).tolist() == [[image] + [-1] * 6 for image in range(3)]


def test_cutting_leaves_the_heads(path):
    report = export_onnx(ssd(), path, cut_unsupported=True)
    assert (list(report.outputs), report.left_out) == (["loc_flat", "priors", "scores"], ["rows"])


@pytest.mark.parametrize("readers", [["a"], ["a", "b"]])
def test_a_layer_that_reads_detections_is_refused(readers, path):
    net = ssd(*(layer("Flatten", "rows", name) for name in readers))
    with pytest.raises(Inexpressible, match=r'^cannot export layer "a" \(Flatten\): it reads detections'):
        export_onnx(net, path)
    assert list(export_onnx(net, path, cut_before="a").outputs) == ["rows"]


FAULTS = {
    "no suppression": (suppression, "_by_the_operator", lambda passes, corners, rules: passes),
    "no decoding": (detectors, "_decoded", lambda priors, *others: priors),
}


@pytest.mark.parametrize("fault", FAULTS.values(), ids=FAULTS)
def test_the_check_finds_wrong_rows_where_noise_gives_none(fault, path, monkeypatch):
    monkeypatch.setattr(*fault)
    with pytest.raises(caffe.CaffeError, match='disagrees about "rows"'):
        export_onnx(ssd(threshold=0.9), path)
    assert not os.listdir(path.parent)


@pytest.mark.parametrize("version", [2, 3])
def test_the_check_finds_wrong_yolo_scores_at_a_high_threshold(version, path, monkeypatch):
    monkeypatch.setattr(detectors, "_largest", lambda x: x.op("ReduceMin", axes=[3]))
    with pytest.raises(caffe.CaffeError, match='disagrees about "rows"'):
        export_onnx(yolo(version, confidence_threshold=0.99), path)


def test_the_check_finds_wrong_heads_that_change_no_row(path, monkeypatch):
    monkeypatch.setitem(formulas._OPERATORS, "sigmoid", "Neg")
    with pytest.raises(caffe.CaffeError, match='disagrees about "scores"'):
        export_onnx(ssd(threshold=0.9), path)


@pytest.mark.parametrize("free_size", [False, True])
@pytest.mark.parametrize("name", ["retinaface_ssd", "wechat_qr_detect", "yufacedetectnet_v1"])
def test_pretrained_ssds_give_their_recorded_boxes(name, free_size, shared, path):
    folder = shared / "models" / name
    net = caffe.Net(folder / "deploy.prototxt", caffe.TEST, weights=folder / "weights.caffemodel")
    with np.load(folder / "expected.npz") as archive:
        image, boxes = np.float32(archive["in/data"]), archive[f"out/{net.outputs[0]}"]
    if not free_size:
        net.blobs["data"].reshape(*image.shape)
    assert not export_onnx(net, path, free_size=free_size).left_out
    assert_close(check.open_session(path).run(None, {"data": image})[0], boxes, 1e-4)
