"""Raw outputs become boxes and points. Each net here gives the values that its test sets, whatever it sees."""

import math

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from PIL import Image
from support import layer, noise, source

import caffe_lite as caffe
from caffe_lite.tools.detection import detect
from caffe_lite.tools.landmarks import landmarks
from caffe_lite.tools.preprocessing import Preprocessing

HEIGHT, WIDTH = 64, 96  # of the input. The picture is twice as large


@pytest.fixture
def giving(cli, model):
    Image.new("RGB", (2 * WIDTH, 2 * HEIGHT)).save("a.png")

    def make(*more, size=(HEIGHT, WIDTH), **outputs):
        layers = [source("x", (1, 3, *size)), layer("Silence", "x", name="unseen")]
        for name, values in outputs.items():
            layers.append(layer("Parameter", (), name, parameter_param={"shape": {"dim": np.shape(values)}}))
        return model(*layers, *more, weights={name: [np.float32(values)] for name, values in outputs.items()})

    return make


def boxes(cli, model, *flags):
    return cli.json("detect", *model, "a.png", *flags)[0]["detections"]


def logit(share):
    return math.log(share / (1 - share))


def yolo_maps():
    """Two anchors and three classes, with one box on the fine map and the same, less sure, beside it."""
    fine, coarse = np.full((2, 8, 8, 12), -20.0), np.full((2, 8, 2, 3), -20.0)
    fine[1, :, 3, 5] = logit(0.25), logit(0.75), math.log(2), 0, logit(0.8), -20, -20, logit(0.9)
    fine[1, :, 3, 4] = 20, logit(0.75), math.log(2), 0, logit(0.7), -20, -20, logit(0.9)
    coarse[0, :, 1, 2] = 0, 0, 0, 0, 20, logit(0.6), -20, -20
    return {"a": fine.reshape(1, 16, 8, 12), "b": coarse.reshape(1, 16, 2, 3)}


YOLO = {"kind": "yolo", "strides": [32, 8], "anchors": [[[20, 30], 40], [5, [10, 12]]]}


def test_yolo(cli, giving, card):
    model = giving(**yolo_maps())
    card(model, output=YOLO, labels=["cat", "dog", "fox"])
    fox, cat = boxes(cli, model)
    assert (fox["label"], fox["score"], cat["label"], cat["number"]) == ("fox", pytest.approx(0.72), "cat", 0)
    np.testing.assert_allclose([fox["box"], cat["box"]], 2 * np.array([[32, 24, 52, 36], [70, 33, 90, 63]]), atol=1e-3)
    assert boxes(cli, model, "--threshold", 0.99) == []
    card(model, output=YOLO | {"overlap": 0.9, "softmax": True, "scale_x_y": 2})
    found = boxes(cli, model)
    assert [each["score"] for each in found] == pytest.approx([1, 0.8, 0.7])
    assert found[1]["box"][0] == pytest.approx(2 * 30)


def test_boxes_follow_a_crop_and_a_transposition(cli, giving, card):
    model = giving(**yolo_maps())
    card(model, output=YOLO, transpose=True, crop=[100, 10, 164, 106])
    np.testing.assert_allclose(boxes(cli, model)[0]["box"], [124, 42, 136, 62], atol=1e-3)


@pytest.mark.parametrize(
    "output, words",
    [
        (None, '"kind": "yolo", "strides": [32, 8], "anchors"'),
        ({"kind": "yolo"}, "lacks its anchors"),
        (YOLO | {"strides": [32]}, "1 strides, but 2 lists"),
        (YOLO | {"strides": [4, 8]}, "no output has the card's stride 4"),
        (YOLO | {"strides": [8], "anchors": [[1, 2, 3]]}, "add the other strides"),
        (YOLO | {"anchors": [[1, 2], [1, 2]]}, "do not divide"),
        (YOLO | {"anchors": [[1, 2, 3], [1]]}, "5 channels and the classes"),
        (YOLO | {"blobs": ["c"]}, 'no blob "c"'),
    ],
)
def test_anchors_that_are_missing_or_do_not_fit(cli, giving, card, output, words):
    model = giving(a=np.zeros((1, 21, 8, 12)), b=np.zeros((1, 21, 2, 3)))
    card(model, output=output)
    assert words in cli.error("detect", *model, "a.png")


@settings(derandomize=True, deadline=None, max_examples=12, suppress_health_check=list(HealthCheck))
@given(st.integers(0, 1000), st.sampled_from([2, 3, 4]), st.sampled_from(["lists", "flat", "maps"]))
def test_ssds_raw_head_gives_what_detection_output_does(giving, card, seed, classes, form):
    strides, sides = [16, 32], [[12, 20], [40]]
    cells = [(HEIGHT // stride, WIDTH // stride) for stride in strides]
    rows = [math.prod(own) * len(anchors) for own, anchors in zip(cells, sides)]
    offsets, logits = noise(1, sum(rows), 4, seed=seed), 2 * noise(1, sum(rows), classes, seed=seed + 1)
    scores = np.exp(logits) / np.exp(logits).sum(axis=2, keepdims=True)

    layers = []
    for stride, own in zip(strides, sides):
        priors = {"min_size": own, "step": stride, "variance": [0.1, 0.1, 0.2, 0.2]}
        layers.append(layer("Pooling", "x", f"map{stride}", pooling_param={"kernel_size": stride, "stride": stride}))
        layers.append(layer("PriorBox", f"map{stride} x", f"priors{stride}", prior_box_param=priors))
    rules = {"num_classes": classes, "code_type": "CENTER_SIZE", "nms_param": {"nms_threshold": 0.45}}
    layers.append(layer("Concat", "priors16 priors32", "priors", concat_param={"axis": 2}))
    layers.append(layer("DetectionOutput", "loc conf priors", "out", detection_output_param=rules))
    whole = giving(*layers, loc=offsets.reshape(1, -1), conf=scores.reshape(1, -1))
    card(whole, output={"kind": "ssd"})
    expected = detect(caffe.Net(*whole, caffe.TEST), "a.png", threshold=0.3)

    outputs = {"loc": offsets, "conf": logits}
    if form == "flat":
        outputs = {"loc": offsets.reshape(1, -1), "conf": scores.reshape(1, -1)}
    if form == "maps":
        outputs = {
            f"{name}{level}": part.reshape(1, *cells[level], -1).transpose(0, 3, 1, 2)
            for name, values in outputs.items()
            for level, part in enumerate(np.split(values, rows[:1], axis=1))
        }
    raw = giving(**outputs)
    named = {"scores": [name for name in outputs if "conf" in name]} if classes == 4 else {}
    card(raw, output={"kind": "ssd", "strides": strides, "anchors": sides} | named)
    found = detect(caffe.Net(*raw, caffe.TEST), "a.png", threshold=0.3)
    assert expected
    np.testing.assert_allclose(*([(d.number, d.score, *d.box) for d in each] for each in (found, expected)), atol=1e-3)


def test_ssds_anchors_must_make_its_rows(cli, giving, card):
    model = giving(loc=np.zeros((1, 48, 4)), conf=np.zeros((1, 48, 4)))
    assert '"kind": "ssd", "strides"' in cli.error("detect", *model, "a.png")
    card(model, output={"kind": "ssd", "strides": [16], "anchors": [[10]]})
    assert "make 24 boxes" in cli.error("detect", *model, "a.png")
    card(model, output={"kind": "ssd", "strides": [16], "anchors": [[10, 20]]})
    assert "name the blobs" in cli.error("detect", *model, "a.png")


def test_retinaface_gives_five_points(cli, giving, card):
    scores, offsets, points = np.zeros((2, 2, 2, 3)), np.zeros((2, 4, 2, 3)), np.zeros((2, 10, 2, 3))
    scores[0] = 1
    scores[:, 0, 1, 2] = 0.1, 0.9
    offsets[0, :, 1, 2] = -0.5, 0.25, 0, math.log(0.5)
    points[0, :, 1, 2] = np.arange(10) / 20 - 0.5
    model = giving(**{name: maps.reshape(1, -1, 2, 3) for name, maps in zip("abc", (points, scores, offsets))})
    assert '"kind": "retinaface", "strides": [32]' in cli.error("detect", *model, "a.png")
    card(model, output={"kind": "retinaface", "strides": [32], "anchors": [[40, 20]]})
    (face,) = boxes(cli, model, "-o", "out.png")
    np.testing.assert_allclose(face["box"], 2 * np.array([32, 40, 72, 60]), atol=1e-3)
    np.testing.assert_allclose(face["points"], 2 * (np.arange(10).reshape(5, 2) * 2 + (52, 20)), atol=1e-3)
    assert all(Image.open("out.png").getpixel((round(x), round(y))) != (0, 0, 0) for x, y in face["points"])
    assert "0.900" in cli("detect", *model, "a.png").stdout
    assert boxes(cli, model, "--threshold", 0.95, "-o", "out.png") == []


@pytest.fixture
def two_stage(giving):
    """Its one region is the anchor of 32 x 32 pixels around (40, 24), which ends on the pixel (56, 40)."""

    def make(scores, offsets, info=3):
        objectness = np.zeros((1, 2, 4, 6))
        objectness[0, 1, 1, 2] = 1
        settings = {"ratio": [1], "scale": [2], "post_nms_topn": 1, "min_size": 1}
        return giving(
            source("im_info", (1, info)),
            layer("Proposal", "objectness moves im_info", "rois", proposal_param=settings),
            layer("ROIPooling", "x rois", "pooled", roi_pooling_param={"pooled_h": 1, "pooled_w": 1}),
            layer("Silence", "pooled", name="unused"),
            objectness=objectness,
            moves=np.zeros((1, 4, 4, 6)),
            cls_prob=[scores],
            bbox_pred=[offsets],
        )

    return make


MOVE = [0.5, 0, 0, math.log(2)]


@pytest.mark.parametrize("offsets", [[9] * 8 + MOVE, [9] * 4 + MOVE], ids=["Faster R-CNN", "R-FCN"])
@pytest.mark.parametrize("info", [3, 6])
def test_two_stages_by_their_structure(cli, two_stage, card, offsets, info):
    model = two_stage([0.1, 0.1, 0.8], offsets, info)
    expected = np.array([40.5, 0, 73.5, 57.5])
    (found,) = boxes(cli, model, "--size", "64x96")
    assert (found["number"], found["score"]) == (2, pytest.approx(0.8))
    np.testing.assert_allclose(found["box"], 2 * expected, atol=1e-3)
    by_short_side = {3: (128 / 600, 128 / 600), 6: (192 / 896, 128 / 576)}[info]
    np.testing.assert_allclose(boxes(cli, model)[0]["box"], expected * (by_short_side * 2), atol=1e-3)
    card(model, output={"kind": "rcnn", "long_side": 192, "deviations": [0.1, 0.1, 1, 1]})
    np.testing.assert_allclose(boxes(cli, model)[0]["box"], expected - (14.85, 0, 14.85, 0), atol=1e-3)


def test_two_stages_over_a_folder(cli, two_stage):
    for number in range(20):
        Image.new("RGB", (30 + number, 20)).save(f"{number}.png")
    found = cli.json("detect", *two_stage([0.1, 0.1, 0.8], [0] * 12), ".", "--threads", 2)
    assert [len(each["detections"]) for each in found] == [1] * 21


def points(cli, model, *flags):
    return [(point["x"], point["y"]) for point in cli.json("landmarks", *model, "a.png", *flags)[0]["points"]]


def test_landmarks_from_coordinates(cli, giving, card):
    model = giving(y=[[0.25, 0.5, 0.75, 0.25, 0.5, 0.5, 0.25, 0.75]])
    assert points(cli, model, "-o", "out.png") == [(48, 64), (144, 32), (96, 64), (48, 96)]
    assert Image.open("out.png").getpixel((144, 32)) != Image.open("out.png").getpixel((100, 100))
    assert points(cli, model, "--crop", "10,20,50,60")[0] == (20, 40)
    assert "use landmarks" in cli("classify", *model, "a.png").stderr
    card(model, output={"kind": "points", "order": "xxyy", "range": [-1, 1], "count": 2})
    assert points(cli, model) == [(120, 96), (144, 96)]
    assert "use landmarks" in cli.error("detect", *model, "a.png")


def test_landmarks_from_heat_maps(cli, giving):
    maps = np.zeros((1, 2, 8, 12))
    maps[0, 0, 1, 5], maps[0, 1, 7, 0] = 0.5, 1
    net = caffe.Net(*giving(y=maps), caffe.TEST)
    assert landmarks(net, "a.png") == [(88, 24, 0.5), (8, 120, 1)]
    assert landmarks(net, "a.png", Preprocessing(transpose=True))[0] == pytest.approx((36, 128 * 5.5 / 12, 0.5))


def test_what_holds_no_points(cli, giving, digits):
    assert "3 numbers" in cli.error("landmarks", *giving(y=[[1, 2, 3]]), "a.png")
    assert "use classify" in cli.error("landmarks", *digits, "a.png")
