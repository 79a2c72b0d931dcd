"""DetectionOutput, Proposal and the YOLO outputs, against loops over one box at a time."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import assert_close, layer, run_layer

import caffe_lite as caffe
from caffe_lite.cpu.boxes import Suppression, select_boxes
from caffe_lite.layers.proposal import proposal_for_python_layer

VARIANCES = 0.1, 0.1, 0.2, 0.2


def overlap(a, b, border=0):
    sides = np.minimum(a[2:], b[2:]) - np.maximum(a[:2], b[:2]) + border
    both = sides.prod() if sides.min() > 0 else 0
    return both and both / ((a[2:] - a[:2] + border).prod() + (b[2:] - b[:2] + border).prod() - both)


def suppress(scores, boxes, limit, threshold=-np.inf, considered=None, border=0):
    kept = []
    for index in [i for i in np.argsort(-scores, kind="stable") if scores[i] > threshold][:considered]:
        if all(overlap(boxes[index], boxes[other], border) <= limit for other in kept):
            kept.append(index)
    return kept


def decode(priors, offsets):
    offsets, sizes = offsets * VARIANCES, priors[..., 2:] - priors[..., :2]
    centres, reach = priors[..., :2] + sizes * (0.5 + offsets[..., :2]), sizes * np.exp(offsets[..., 2:]) / 2
    return np.concatenate([centres - reach, centres + reach], axis=-1)


def ssd_rows(scores, boxes, threshold, top_k=None, keep_top_k=None):
    rows = []
    for image, (own_scores, own_boxes) in enumerate(zip(scores, boxes)):
        found = [
            [image, label, own_scores[index, label], *own_boxes[index]]
            for label in range(1, scores.shape[2])
            for index in suppress(own_scores[:, label], own_boxes, 0.45, threshold, top_k)
        ]
        rows += sorted(sorted(found, key=lambda row: -row[2])[:keep_top_k], key=lambda row: row[1])
    return np.array(rows)[None, None]


@pytest.fixture
def ssd(rng):
    """Offsets (2, 150, 4), scores (2, 150, 4) and priors (150, 4)."""
    corners = rng.random((150, 2), dtype=np.float32) - 0.1
    priors = np.hstack([corners, corners + 0.05 + 0.3 * rng.random((150, 2), dtype=np.float32)])
    return rng.standard_normal((2, 150, 4), dtype=np.float32), rng.random((2, 150, 4), dtype=np.float32), priors


def detect(offsets, scores, priors, *more, top_k=-1, **param):
    param = {"num_classes": scores.shape[2], "code_type": "CENTER_SIZE", **param}
    param["nms_param"] = {"nms_threshold": 0.45, "top_k": top_k}
    priors = np.stack([priors, np.broadcast_to(VARIANCES, priors.shape)]).reshape(1, 2, -1)
    flat = [x.reshape(len(x), -1) for x in (offsets, scores)]
    return run_layer("DetectionOutput", *flat, priors, *more, detection_output_param=param, on="cpu")


@pytest.mark.parametrize("threshold, top_k, keep_top_k", [(0.01, 400, 500), (0.5, 20, 25), (0.2, 100, 1)])
def test_detection_output(ssd, threshold, top_k, keep_top_k):
    offsets, scores, priors = ssd
    rows = detect(*ssd, confidence_threshold=threshold, top_k=top_k, keep_top_k=keep_top_k)
    assert_close(rows, ssd_rows(scores, decode(priors, offsets), threshold, top_k, keep_top_k))


def test_boxes_are_clipped_before_they_are_compared(ssd):
    offsets, scores, priors = ssd
    rows = detect(*ssd, confidence_threshold=0.6, clip=True)
    assert_close(rows, ssd_rows(scores, decode(priors, offsets).clip(0, 1), 0.6))


def test_pixel_boxes_have_a_border_and_are_clipped_to_the_image():
    priors, scores = np.array([[0, 0, 1, 1], [0, 0, 1, 0], [5, 5, 14, 14]]), np.array([[[0, 0.9], [0, 0.8], [0, 0.7]]])
    image, param = np.zeros((1, 3, 10, 12)), {"normalized_bbox": False, "clip": True, "code_type": "CORNER"}
    rows = detect(np.zeros((1, 3, 4)), scores, priors, image, **param)
    assert_close(rows[0, 0], [[0, 1, 0.9, 0, 0, 1, 1], [0, 1, 0.7, 5, 5, 11, 9]])


def test_refinedet_moves_the_priors_and_drops_the_background(ssd, rng):
    (offsets, scores, priors), objectness = ssd, rng.random((2, 150, 2), dtype=np.float32)
    moves = rng.standard_normal((2, 150, 4), dtype=np.float32)
    rows = detect(*ssd, objectness.reshape(2, -1), moves.reshape(2, -1), confidence_threshold=0.3, objectness_score=0.4)
    assert_close(rows, ssd_rows(scores * (objectness[..., 1:] >= 0.4), decode(decode(priors, moves), offsets), 0.3))


def test_scores_that_are_not_numbers_are_never_detections(ssd):
    offsets, scores, priors = ssd
    scores[0], offsets[1, ::2] = np.nan, np.nan
    rows = detect(offsets, scores, priors)[0, 0]
    assert (rows[:, 0] == 1).all()
    assert np.isfinite(rows[:, 2]).all()


def test_priors_that_do_not_match_the_offsets_are_refused(ssd):
    with pytest.raises(caffe.CaffeError, match=r"offsets of shape \(2, 596\) for 149 priors, found \(2, 600\)"):
        detect(ssd[0], ssd[1], ssd[2][1:])


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.integers(0, 2**16), st.integers(0, 90), st.integers(1, 99), st.integers(0, 1), st.sampled_from([0.1, 0.75]))
def test_selection_takes_equal_scores_in_order(seed, count, considered, border, limit):
    rng = np.random.default_rng(seed)
    corners, scores = rng.integers(0, 12, (count, 2)), rng.integers(-3, 4, count) / 2
    boxes = np.hstack([corners, corners + rng.integers(0, 5, (count, 2))]).astype(np.float32)
    rules = Suppression(limit, -1.25, considered, border=border, gap=border)
    picked = select_boxes(scores[None, :, None], boxes[None, :, None], rules).boxes
    assert list(picked) == suppress(scores, boxes, limit, -1.25, considered, border)


def test_proposals_and_their_scores(rng):
    scores, offsets = rng.random((1, 4, 5, 6), dtype=np.float32), rng.normal(0, 0.4, (1, 8, 5, 6)).astype(np.float32)
    param = {"ratio": [0.5], "scale": [1, 2], "min_size": 10, "pre_nms_topn": 40, "post_nms_topn": 9, "nms_thresh": 0.4}
    found = run_layer("Proposal", scores, offsets, [[70, 90, 1.5]], proposal_param=param, tops=2, on="cpu")
    boxes, own_scores = [], []
    for y, x, anchor in np.ndindex(5, 6, 2):
        size, (shift, growth) = np.array([23, 12]) * (1 + anchor), offsets.reshape(2, 2, 2, 5, 6)[anchor, ..., y, x]
        centre, reach = np.array([x, y]) * 16 + 8 + shift * size, size * np.exp(growth) / 2
        box = np.clip([*centre - reach, *centre + reach], 0, [89, 69, 89, 69])
        if min(box[2:] - box[:2] + 1) >= 15:
            boxes.append(box)
            own_scores.append(scores[0, 2 + anchor, y, x])
    kept = suppress(np.array(own_scores), boxes, 0.4, considered=40, border=1)[:9]
    assert_close(found[0], [[0, *boxes[index]] for index in kept])
    assert_close(found[1], [[own_scores[index]] for index in kept])


def stand_in(text):
    return proposal_for_python_layer(layer("Python", python_param={"param_str": text})).read_settings()


@pytest.mark.parametrize(
    "text, stride, scales, ratios",
    [
        ("", 16, [], []),
        ("'feat_stride': 8", 8, [], []),
        ("'feat_stride': 16 \n'scales': !!python/tuple [4, 8, 16, 32]", 16, [4, 8, 16, 32], []),
        ("{'feat_stride': 32,'num_classes': 21, \"scales\": [2.5], 'ratios':[1,]}", 32, [2.5], [1]),
        ("scales:\n- 2  # small\n- 4\nfeat_stride: 4", 4, [2, 4], []),
    ],
)
def test_the_python_layers_settings(text, stride, scales, ratios):
    param = stand_in(text)
    assert (param.feat_stride, param.scale, param.ratio) == (stride, scales, ratios)


@pytest.mark.parametrize("text", ["feat_stride: big", "feat_stride: -1", "feat_stride: [1, 2]", "scales: [a]", "16"])
def test_settings_that_cannot_be_read_are_refused(text):
    with pytest.raises(caffe.CaffeError, match="feat_stride"):
        stand_in(text)


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def yolo_rows(maps, anchors, shares):
    rows = []
    for image in range(len(maps[0])):
        found = []
        for values, own in zip(maps, anchors):
            size = np.array(values.shape[:1:-1])
            for y, x, anchor in np.ndindex(*values.shape[2:], len(own)):
                cell = values[image, :, y, x].reshape(len(own), -1)[anchor]
                centre, reach = ([x, y] + sigmoid(cell[:2])) / size, np.exp(cell[2:4]) * own[anchor] / size / 2
                scores = sigmoid(cell[4]) * shares(cell[5:])
                found += [[image, 1 + c, score, *centre - reach, *centre + reach] for c, score in enumerate(scores)]
        found = np.array(found)
        rows += list(found[suppress(found[:, 2], found[:, 3:], 0.45, 0.3)])
    return np.array(rows)[None, None]


@pytest.fixture
def heads(rng):
    return [rng.standard_normal((2, 16, *size), dtype=np.float32) for size in ((2, 3), (4, 6))]


def test_yolo_v2(heads):
    param = {"num_classes": 3, "num_box": 2, "biases": [1, 2, 3, 1.5], "confidence_threshold": 0.3}
    rows = run_layer("YoloDetectionOutput", *heads, yolo_detection_output_param=param, on="cpu")
    assert_close(rows, yolo_rows(heads, [[(1, 2), (3, 1.5)]] * 2, lambda x: np.exp(x) / np.exp(x).sum()))


def test_yolo_v3(heads):
    param = {"num_classes": 3, "num_box": 2, "biases": [8, 16, 24, 32, 64, 48], "confidence_threshold": 0.3}
    param |= {"mask": [1, 2, 0, 1], "anchors_scale": [32, 16]}
    rows = run_layer("Yolov3DetectionOutput", *heads, yolov3_detection_output_param=param, on="cpu")
    assert_close(rows, yolo_rows(heads, [[(0.75, 1), (2, 1.5)], [(0.5, 1), (1.5, 2)]], sigmoid))
    nothing = run_layer(
        "Yolov3DetectionOutput", *heads, yolov3_detection_output_param=param | {"confidence_threshold": 1}, on="cpu"
    )
    assert nothing[0, 0].tolist() == [[0] + [-1] * 6, [1] + [-1] * 6]
