from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageDraw
from support import convolution, layer, source

from caffe_lite.tools import detection
from caffe_lite.tools.answers.pictures import colour_of

INPUT = source("x", (1, 3, 20, 30))
STRIPES = np.tile(np.repeat([0, 1, 1, 2, 2, 2], 50), (200, 1))  # of blue, green and red


@pytest.fixture(autouse=True)
def stripes(cli):
    Image.fromarray(200 * np.eye(3, dtype=np.uint8)[2 - STRIPES]).save("a.png")


def labels():
    return np.asarray(Image.open("out.labels.png"))


@pytest.mark.parametrize(
    "last", [layer("ReLU", "x", "y"), layer("Softmax", "x", "y"), layer("ArgMax", "x", "y", argmax_param={"axis": 1})]
)
def test_each_pixel_of_the_image_gets_its_best_class(cli, model, last):
    Path("names.txt").write_text("sky\ngrass\nroof")
    (result,) = cli.json("segment", *model(INPUT, last), "a.png", "-o", "out.png", "--labels", "names.txt")
    np.testing.assert_array_equal(labels(), STRIPES)
    shares = [(region["number"], region["label"], round(6 * region["share"], 6)) for region in result["classes"]]
    assert shares == [(2, "roof", 3), (1, "grass", 2), (0, "sky", 1)]
    picture, image = (np.asarray(Image.open(name)).astype(int) for name in ("out.png", "a.png"))
    assert (picture[-1, 0] == image[-1, 0]).all()
    np.testing.assert_allclose(picture[-1, -1], 0.45 * image[-1, -1] + 0.55 * np.array(colour_of(2)), atol=1)


def test_masks_count_from_one_and_may_leave_a_pixel_out(cli, model):
    files = model(INPUT, layer("Sigmoid", "x", "y"))
    arguments = "segment", *files, "a.png", "-o", "out.png", "--mean", "300,100,100", "--scale", "0.01"
    cli(*arguments)
    assert labels()[0, ::50].tolist()[:1] + labels()[0, 75::150].tolist() == [0, 2, 3]
    assert cli(*arguments, "--threshold", 0.9).stdout.split()[-2:] == ["0", "100.0%"]


def test_what_the_net_did_not_see_has_no_class(cli, model):
    weights = np.zeros((1, 3, 5, 5))
    files = model(INPUT, convolution("x", "y", 1, 5, pad=[0]), weights={"y": [weights + 1]})
    cli("segment", *files, "a.png", "-o", "out.png")
    np.testing.assert_array_equal(labels(), np.pad(np.ones((160, 260)), 20))
    cli("segment", *files, "a.png", "-o", "out.png", "--size", 20, "--resize", 20)
    np.testing.assert_array_equal(labels(), np.pad(np.ones((160, 160)), [(20, 20), (70, 70)]))


def test_more_classes_than_a_palette_holds(cli, model):
    weights = np.zeros((300, 3, 1, 1))
    weights[[5, 256, 299], [0, 1, 2]] = 1
    cli("segment", *model(INPUT, convolution("x", "y", 300), weights={"y": [weights]}), "a.png", "-o", "out.png")
    np.testing.assert_array_equal(labels(), np.array([5, 256, 299])[STRIPES])


@pytest.mark.parametrize("command, percent", [("segment", "33.3%"), ("detect", "90%")])
def test_a_label_is_lettered_as_it_is_written(cli, request, monkeypatch, command, percent):
    files = request.getfixturevalue("detector" if command == "detect" else "mirror")
    Path("names.txt").write_text('first\n<b>"x"</b>' + "\nlast" * (command == "segment"))
    detection._tag.cache_clear()
    lettered, text = [], ImageDraw.ImageDraw.text
    monkeypatch.setattr(ImageDraw.ImageDraw, "text", lambda *given: lettered.append(given[2]) or text(*given))
    result = cli(command, *files, "a.png", "-o", "out.png", "--labels", "names.txt", "--size", "20x30")
    assert f'<b>"x"</b>: {percent}' in lettered and '<b>"x"</b>' in result.stdout


def test_what_segment_refuses(cli, model, digits):
    assert "use classify" in cli.error("segment", *digits, "a.png")
    files = model(INPUT, layer("Softmax", "x", "y"), layer("Softmax", "x", "z"))
    assert "choose the blob" in cli.error("segment", *files, "a.png")
    assert "no masks" in cli.error("segment", *files, "a.png", "--blob", "y", "--threshold", 0.2)
    np.save("a.npy", np.zeros((3, 20, 30)))
    assert "forward takes a .npy" in cli.error("segment", *files, "a.npy", "--blob", "y")


def test_real_lanes_are_where_caffe_found_them(cli, shared):
    folder = shared / "models/lane_segmentation"
    files = folder / "deploy.prototxt", folder / "weights.caffemodel", shared / "models/images/road.jpg"
    cli("segment", *files, "--mean", 127.5, "--scale", 0.007843, "--size", 256, "-o", "out.png")
    with np.load(folder / "expected.npz") as recorded:
        (expected,) = (recorded[name][0, 0] > 0.5 for name in recorded if name.startswith("out/"))
    found = np.asarray(Image.open("out.labels.png").resize(expected.shape[::-1])) == 1
    assert (found & expected).sum() > 0.7 * (found | expected).sum() > 0
