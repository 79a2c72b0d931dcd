import itertools
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from support import assert_close, convolution, layer, source

from caffe_lite import demo
from caffe_lite.acl.opencl import devices
from caffe_lite.tools.comparison import relative_error
from caffe_lite.tools.inspection import inspect_model
from caffe_lite.tools.nets.common import common_definitions
from caffe_lite.tools.sheets import draw_sheet


def test_demo_runs_on_each_side(cli, device):
    rounds = cli.json("demo")
    assert [one["correct"] for one in rounds] == [10, 10, 10]
    sides = [{row["name"]: row["backend"] for row in one["profile"]["layers"]} for one in rounds]
    assert [(side["conv1"], side["pool1"]) for side in sides] == [("cpu", "cpu"), ("opencl",) * 2, ("cpu", "opencl")]


def test_demo_says_how_to_get_a_device(cli, monkeypatch):
    monkeypatch.setattr(devices, "why_no_device", lambda: "install a driver")
    result = cli("demo")
    assert result.stdout.count("10 of 10 right") == 1 and demo.CREDIT in result.stdout
    assert "install a driver" in result.stderr


def test_classify_images_and_arrays(cli, digits):
    Path("labels.txt").write_text("zero one two three four five six seven eight nine".replace(" ", "\n"))
    np.save("two.npy", [np.asarray(Image.open(demo.IMAGES[digit]))[None] / 255 for digit in (4, 9)])
    arguments = "classify", *digits, demo.IMAGES[7], "two.npy", "--scale", "1/255", "--labels", "labels.txt", "-k", 2
    results = cli.json(*arguments)
    assert [row["input"] for row in results] == [str(demo.IMAGES[7]), "two.npy[0]", "two.npy[1]"]
    assert [row["classes"][0]["label"] for row in results] == ["seven", "four", "nine"]
    assert all(len(row["classes"]) == 2 and row["classes"][0]["score"] > 0.9 for row in results)
    assert "seven" in cli(*arguments).stdout


def test_classify_averages_a_map_of_scores(cli, model):
    Image.fromarray(np.array([[[0, 90, 100], [0, 30, 0]]], np.uint8)).save("a.png")
    files = model(source("x", (8, 3, 1, 2)), layer("ReLU", "x", "y"))
    (result,) = cli.json("classify", *files, "a.png")
    assert [(guess["number"], guess["score"]) for guess in result["classes"]] == [(1, 60), (0, 50), (2, 0)]
    assert "use segment" in cli("classify", *files, "a.png").stderr


@pytest.mark.parametrize(
    "last, advice",
    [
        (layer("ReLU", "x", "y"), "use segment for a map of classes, or enhance"),
        (convolution("x", "y", 1, stride=8), "use segment for a map of classes, or enhance"),
        (layer("ArgMax", "x", "y", argmax_param={"axis": 1}), "use segment"),
        (layer("Softmax", "x", "y", softmax_param={"axis": 3}), "use forward"),
    ],
)
def test_classify_never_takes_a_maps_rows_for_classes(cli, model, last, advice):
    assert advice in cli.error("classify", *model(source("x", (1, 3, 32, 32)), last), demo.IMAGES[0])


def test_memory_data_is_fed_like_an_input(cli, model):
    Image.new("RGB", (2, 2), (7, 8, 9)).save("a.png")
    data = layer(
        "MemoryData", (), "x label", memory_data_param={"batch_size": 4, "channels": 3, "height": 1, "width": 1}
    )
    files = model(data, layer("ReLU", "x", "y"), layer("ReLU", "x", "z"))
    result = cli("forward", *files, "a.png", "--blob", "y", "-o", "y.npy")
    assert np.load("y.npy").ravel().tolist() == [9, 8, 7] and "Warning" not in result.stderr


def test_forward_feeds_named_inputs_and_writes_any_blobs(cli, model, rng):
    files = model(
        source("a", (1, 3)), source("b", (1, 3)), layer("Eltwise", "a b", "file"), layer("ReLU", "file", "c/d")
    )
    a, b = rng.standard_normal((2, 2, 3))
    for name, values in {"a0": a[0], "a1": a[1], "b": b}.items():
        np.save(name, values)
    arguments = "forward", *files, "a0.npy", "a1.npy", "--input", "b=b.npy"
    assert "2x3" in cli(*arguments, "--blob", "file", "--blob", "c/d", "-o", "out.npz").stdout
    with np.load("out.npz") as saved:
        assert_close(saved["file"], a + b)
        assert_close(saved["c/d"], np.maximum(a + b, 0))
    cli(*arguments, "-o", "out.npy")
    assert_close(cli.json(*arguments)["c/d"]["values"], np.load("out.npy"))
    assert "nothing was given for the input(s) b" in cli.error("forward", *files, "a0.npy")


def test_forward_shows_each_channel_on_a_sheet(cli, mirror):
    maps = np.zeros((3, 4, 4), np.float32)
    maps[0, 0, 0], maps[1, :2], maps[2, 0, :3] = 5, 1e-9, np.inf
    np.save("x.npy", maps)
    cli("forward", *mirror, "x.npy", "-o", "sheet.png")
    counts = {colour: count for count, colour in Image.open("sheet.png").getcolors(1 << 16)}
    pixel = (counts[0, 0, 0] + counts[255, 0, 64]) // (48 - 9)  # the area that one value is enlarged to
    assert counts[255, 0, 64] == 3 * pixel and counts[255, 255, 255] // pixel == 9


@pytest.mark.parametrize("shape", [(), (5,), (2, 1000), (2, 3, 1, 1), (1, 0, 4), (1, 1, 3000, 7), (2, 3, 4, 5, 6)])
def test_any_blob_makes_a_sheet(shape, rng):
    sheet = draw_sheet({"<b>\n": rng.standard_normal(shape, np.float32)})
    assert sheet.dtype == np.uint8 and sheet.shape[2] == 3 and min(sheet.shape[:2]) > 24 and max(sheet.shape) < 4096


@pytest.mark.parametrize("flags, box", [([], [50, 25, 150, 75]), (["--resize", 8], [75, 25, 125, 75])])
def test_detect_draws_on_the_upright_image(cli, detector, flags, box):
    exif = Image.Exif()
    exif[0x0112] = 6  # turned a quarter
    Image.new("L", (100, 200)).save("a.png", exif=exif)
    Path("labels.txt").write_text('<b>"x"</b>')
    (result,) = cli.json("detect", *detector, "a.png", "--labels", "labels.txt", "-o", "boxes", *flags)
    assert result["detections"] == [{"number": 1, "label": '<b>"x"</b>', "score": pytest.approx(0.9), "box": box}]
    drawn = np.asarray(Image.open("boxes/a.png")).any(axis=2)
    assert drawn.shape == (100, 200) and np.flatnonzero(drawn[50]).tolist() == [box[0], box[0] + 1, box[2] - 1, box[2]]


def test_what_detect_refuses(cli, detector, digits):
    Image.new("RGB", (9, 9)).save("a.png")
    assert "nothing found" in cli("detect", *detector, "a.png", "--threshold", 0.95).stdout
    assert "overwrite" in cli.error("detect", *detector, "a.png", "-o", ".", status=2)
    assert "name of a picture" in cli.error("detect", *detector, "a.png", "-o", "a.txt")
    assert "no DetectionOutput" in cli.error("detect", *digits, "a.png")
    assert "use detect" in cli.error("classify", *detector, "a.png", "--blob", "boxes")


def test_detect_finds_four_real_faces(cli, shared):
    folder = shared / "models/yufacedetectnet_v1"
    files = folder / "deploy.prototxt", folder / "weights.caffemodel", shared / "models/images/faces.jpg"
    (result,) = cli.json("detect", *files, "--mean", "104,117,124")
    expected = np.load(folder / "expected.npz")["out/detection_out"][0, 0, :4, 3:] * [640, 480, 640, 480]
    np.testing.assert_allclose(sorted(one["box"] for one in result["detections"]), sorted(expected.tolist()), atol=4)


@pytest.mark.parametrize("spelling", ["-model={} -weights={} -iterations=3", "-model {} --weights {} -iterations 3"])
def test_test_averages_over_the_data(cli, model, spelling):
    for value in 1, 2, 6:
        Image.new("L", (1, 1), value).save(f"{value}.png")
    Path("list.txt").write_text("1.png 0\n2.png 0\n6.png 0")
    files = model(
        layer("ImageData", (), "x label", image_data_param={"source": "list.txt", "is_color": False}),
        layer("EuclideanLoss", "x label", "loss", loss_weight=[3]),
    )
    arguments = "test", *spelling.format(*(file.name for file in files)).split()
    mean = (1 + 4 + 36) / 2 / 3
    assert cli.json(*arguments) == {"iterations": 3, "loss": pytest.approx(3 * mean), "outputs": {"loss": mean}}
    assert cli(*arguments).stdout == "Loss: 20.5\nloss = 6.83333\n"


def test_time_writes_a_trace(cli, digits):
    assert "the median of 2" in cli("time", "-model", digits[0], "-iterations", 2, "--trace", "trace.json").stdout
    assert "conv2" in {event["name"] for event in json.loads(Path("trace.json").read_text())["traceEvents"]}


def test_time_shows_the_input_and_can_sort(cli, digits):
    arguments = "time", digits[0], "--shape", "3x1x28x28", "--iterations", 2
    assert "Input: data 3x1x28x28" in cli(*arguments).stdout
    in_order, by_time = (cli.json(*arguments, "--sort", order)["profile"]["layers"] for order in ("net", "time"))
    assert sorted(row["name"] for row in in_order) == sorted(row["name"] for row in by_time)
    assert all(first["seconds"] >= second["seconds"] for first, second in itertools.pairwise(by_time))


def test_compare_the_two_sides(cli, digits, device):
    result = cli.json("compare", *digits, demo.IMAGES[3], "--against", "--bypass conv")
    assert result["first"] is None and not result["same_settings"]
    result = cli.json("compare", digits[0])
    assert {(row["backend"], row["reference_backend"]) for row in result["layers"]} == {("opencl", "cpu")}


def test_compare_names_the_first_layer_that_parts(cli, model, rng):
    product = layer("InnerProduct", "x", "y", "fc", inner_product_param={"num_output": 8, "bias_term": False})
    layers = source("x", (1, 64)), layer("ReLU", "x", "x", "relu"), product, layer("ReLU", "y", "z")
    files = model(*layers, weights={"fc": [rng.standard_normal((8, 64))]})
    assert 'part at layer "fc"' in cli.error("compare", *files, "--precision", "bfloat16")
    assert "agree" in cli("compare", *files, "--precision", "bfloat16", "--tolerance", 0.05).stdout
    assert "in --against" in cli.error("compare", *files, "--against", "--colour", status=2)


@pytest.mark.parametrize(
    "found, expected, error",
    [
        ([1, 3], [1, 4], 0.25),
        ([np.nan, 1], [np.nan, 1], 0),
        ([np.nan], [1], np.inf),
        ([1], [1, 1], np.inf),
        ([], [], 0),
    ],
)
def test_relative_error(found, expected, error):
    assert relative_error(np.array(found, np.float32), np.array(expected, np.float32)) == error


def test_warmup_leaves_nothing_to_compile(model, tmp_path):
    files = model(source("x", (1, 3, 8, 8)), layer("ReLU", "x", "y"))

    def run(*arguments):
        line, cache = [sys.executable, "-m", "caffe_lite", *arguments], {"CAFFE_LITE_CACHE": str(tmp_path / "cache")}
        return subprocess.run(line, env=os.environ | cache, capture_output=True, text=True, check=True)

    assert json.loads(run("warmup", *files, "--size", "5x9", "--batch", "2", "--json").stdout)["added"] > 0
    assert run("time", *files, "--shape", "2x3x5x9").stderr == ""


def test_the_common_nets_load():
    assert [inspect_model(definition.SerializeToString()).problems for definition in common_definitions()] == [[]] * 4
