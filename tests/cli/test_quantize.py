"""`caffe-lite quantize`, and its placement in the other commands."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from support import convolution, layer, noise, source

from caffe_lite import demo
from caffe_lite.tools.answers import agreement

pytestmark = pytest.mark.usefixtures("int8_gains")
SCALE = "--scale", "1/255"


@pytest.fixture
def photos(cli):
    Path("photos").mkdir()
    for image in demo.IMAGES:
        shutil.copy(image, "photos")
    return "photos"


def test_it_shows_the_layers_the_times_and_the_agreement(cli, digits, photos):
    text = cli("quantize", *digits, photos, *SCALE, "-o", "fast.json").stdout
    assert "int8 here alone errs by" in text
    assert "ms before" in text
    assert "10 of 10 top classes agree" in text


def test_other_commands_take_its_placement_without_a_device(cli, digits, photos, monkeypatch):
    report = cli.json("quantize", *digits, photos, *SCALE, "-o", "fast.json")
    assert 0 < report["error"] <= report["tolerance"] == 0.05
    monkeypatch.setattr("caffe_lite.acl.setters.device_or_warn", pytest.fail)
    flags = "--placement", "fast.json"
    assert cli.json("time", *digits, *flags, "--iterations", 1)["precision"] == "int8"
    assert "int8" in [layer["precision"] for layer in cli.json("inspect", *digits, *flags)["layers"]]
    assert cli.json("classify", *digits, demo.IMAGES[7], *SCALE, *flags)[0]["classes"][0]["number"] == 7
    assert "they part" in cli.error("compare", *digits, demo.IMAGES[7], *SCALE, *flags)
    cli("compare", *digits, demo.IMAGES[7], *SCALE, *flags, "--tolerance", 0.2)


def test_nothing_to_gain_is_said_plainly(cli, digits, photos):
    assert "Nothing to gain" in cli("quantize", *digits, photos, *SCALE, "--tolerance", 0).stdout


def test_no_samples_and_a_nan_are_said_plainly_and_nothing_is_written(cli, digits):
    Path("empty").mkdir()
    np.save("bad.npy", np.full((1, 28, 28), np.nan))
    assert "no samples" in cli.error("quantize", *digits, status=2)
    assert "no samples" in cli.error("quantize", *digits, "empty")
    assert "bad.npy: the sample holds a NaN" in cli.error("quantize", *digits, "bad.npy")
    assert not Path("placement.json").exists()


def test_a_damaged_picture_is_left_out_of_a_folder_but_not_if_it_is_named(cli, digits, photos):
    Path(photos, "broken.jpg").write_bytes(b"no picture")
    result = cli("quantize", *digits, photos, *SCALE)
    assert result.stderr.count("broken.jpg") == 1
    assert "10 of 10" in result.stdout
    assert "broken.jpg" in cli.error("quantize", *digits, Path(photos, "broken.jpg"))


def test_it_uses_so_many_files_at_most(cli, digits, photos):
    assert cli.json("quantize", *digits, photos, *SCALE, "--most-files", 8)["samples"] == 8


def test_it_overwrites_no_input_and_takes_no_device(cli, digits, photos):
    assert "digit_0.png" in cli.error("quantize", *digits, photos, "-o", Path(photos, "digit_0.png"))
    assert "runs on the CPU" in cli.error("quantize", *digits, photos, "--mode", "gpu", status=2)


@pytest.mark.parametrize(("outputs", "last"), [(3, "ReLU"), (8, "Softmax"), (1, "Sigmoid")])
def test_a_map_is_judged_by_its_pixels(cli, model, outputs, last):
    files = model(source("x", (1, 8, 6, 6)), convolution("x", "map", outputs, 3), layer(last, "map", "y"))
    np.save("batch.npy", noise(8, 8, 6, 6))
    (found,) = cli.json("quantize", *files, "batch.npy")["agreements"]
    assert (found["blob"], found["kind"], found["answers"]) == ("y", "pixels", 8 * 36)
    assert found["same"] > 0.9 * found["answers"]


def test_other_inputs_are_given_by_name(cli, model):
    sources = source("x", (1, 8, 6, 6)), source("more", (1, 8, 6, 6))
    files = model(*sources, layer("Eltwise", "x more", "sum"), convolution("sum", "y", 8))
    np.save("batch.npy", noise(8, 8, 6, 6))
    np.save("more.npy", noise(8, 6, 6))
    assert "--input" in cli.error("quantize", *files, "batch.npy")
    assert cli.json("quantize", *files, "batch.npy", "--input", "more=more.npy")["layers"][0]["precision"] == "int8"


def test_boxes_agree_by_class_and_overlap():
    first = np.array([[0, 1, 0.9, 0, 0, 0.5, 0.5], [0, 2, 0.9, 0.5, 0.5, 1, 1], [0, 1, 0.1, 0.5, 0, 1, 0.5]])
    second = np.array([[0, 3, 0.9, 0.5, 0.5, 1, 1], [0, 1, 0.8, 0, 0.1, 0.5, 0.5], [0, 1, 0.7, 0, 0, 0.5, 0.45]])
    assert agreement._same_boxes(first, second) == (1, 4)
    assert agreement._same_boxes(first, np.full((1, 7), -1.0)) == (0, 2)
