"""With a card and no flags, each real model gives what is in its picture."""

import numpy as np
import pytest
from PIL import Image
from real_cards import with_card

import caffe_lite as caffe
from caffe_lite.tools.forwarding import forward

FOUR_FACES = [(80, 84, 170, 197), (321, 250, 391, 328), (509, 64, 558, 127), (528, 325, 564, 368)]
EYES_NOSE_AND_MOUTH = [(202, 100), (247, 101), (224, 126), (201, 143), (245, 144)]
WITH_PICTURES = """cifar10_full_v1 deep_landmark landmark106 lane_segmentation mtcnn_onet mtcnn_pnet mtcnn_rnet
    retinaface_ssd samplenet_cifar10 ultraface_rfb320 waifu2x_upresnet10 wechat_qr_detect wechat_qr_sr
    yoloface_500k_v2 yufacedetectnet_v1"""


@pytest.fixture
def carded(shared, tmp_path):
    return lambda name: with_card(shared / "models", name, tmp_path)


def recorded(shared, name, prefix):
    with np.load(shared / "models" / name / "expected.npz") as archive:
        return next(archive[key].astype(np.float32) for key in archive if key.startswith(prefix))


@pytest.mark.parametrize("name", WITH_PICTURES.split())
def test_the_card_gives_the_recorded_input(shared, carded, name):
    prototxt, caffemodel, picture = carded(name)
    net = caffe.Net(prototxt, caffemodel, caffe.TEST)
    first = net.top_names[net._layer_names[0]][0]
    expected = recorded(shared, name, "in/")[:1]
    found = forward(net, {None: [picture]}, blobs=[first])[first]
    if name == "wechat_qr_detect":  # its first layers work on the input in place
        expected = net.infer([first], **{first: expected})[first]
    np.testing.assert_allclose(found, expected, atol=0.012 * np.ptp(expected))


@pytest.mark.parametrize(
    "name, boxes",
    [
        ("retinaface_ssd", [(173, 68, 276, 175)]),
        ("ultraface_rfb320", FOUR_FACES),
        ("yoloface_500k_v2", FOUR_FACES),
        ("yufacedetectnet_v1", FOUR_FACES),
        ("wechat_qr_detect", [(43, 51, 191, 199), (321, 315, 449, 438)]),
    ],
)
def test_boxes(cli, carded, name, boxes):
    (found,) = cli.json("detect", *carded(name))
    np.testing.assert_allclose(sorted(each["box"] for each in found["detections"]), boxes, atol=10)


@pytest.mark.parametrize("name", ["cifar10_full_v1", "samplenet_cifar10"])
def test_the_cat(cli, carded, name):
    assert cli.json("classify", *carded(name))[0]["classes"][0]["number"] == 3


def test_digits(cli, shared, carded):
    for number, planes in enumerate(recorded(shared, "lenet_mnist", "in/")):
        Image.fromarray(np.rint(planes[0] * 256).astype(np.uint8)).save(f"{number}.png")
    found = cli.json("classify", *carded("lenet_mnist")[:2], ".")
    assert [each["classes"][0]["number"] for each in found] == [0, 1, 3, 4, 5, 6, 7, 8, 9]


@pytest.mark.parametrize("name, count", [("deep_landmark", 5), ("landmark106", 106)])
def test_points(cli, carded, name, count):
    (found,) = cli.json("landmarks", *carded(name))
    points = np.array([(point["x"], point["y"]) for point in found["points"]])
    assert len(points) == count
    assert all(np.hypot(*(points - place).T).min() < 6 for place in EYES_NOSE_AND_MOUTH)
    assert "use landmarks" in cli.error("classify", *carded(name))


def test_lanes(cli, carded):
    files = carded("lane_segmentation")
    cli("segment", *files, "-o", "out.png")
    road, lanes = np.asarray(Image.open(files[2]).convert("L")), np.asarray(Image.open("out.labels.png")) == 1
    assert 0.005 < lanes.mean() < 0.05 and road[lanes].mean() > road[len(road) // 2 :].mean() + 40


@pytest.mark.parametrize(
    "name, mode, crop", [("waifu2x_upresnet10", "RGB", (125, 70, 215, 160)), ("wechat_qr_sr", "L", (10, 20, 230, 240))]
)
def test_pictures(cli, carded, name, mode, crop):
    files = carded(name)
    cli("enhance", *files, "-o", "out.png")
    part, result = Image.open(files[2]).convert(mode).crop(crop), Image.open("out.png")
    assert result.size == (2 * part.width, 2 * part.height)
    assert np.abs(np.asarray(result.reduce(2), float) - part).mean() < 12
