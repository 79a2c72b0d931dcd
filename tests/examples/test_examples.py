"""The examples, run as a user runs them."""

import json
import re
import runpy
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from support import assert_close

import caffe_lite as caffe
from caffe_lite import demo

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"
ASTRONAUT_FACE = [178, 70, 270, 178]


@pytest.fixture
def run(monkeypatch, capsys):
    def run(name, *arguments):
        monkeypatch.syspath_prepend(EXAMPLES)
        monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
        runpy.run_path(str(EXAMPLES / name), run_name="__main__")
        return capsys.readouterr().out.splitlines()

    return run


def model(shared, name):
    return shared / "models" / name / "deploy.prototxt", shared / "models" / name / "weights.caffemodel"


def boxes(lines):
    return np.array([json.loads(re.search(r"box (\[.*?\])", line)[1]) for line in lines])


def test_classify(run):
    assert [int(re.search(r"class (\d+)", line)[1]) for line in run("classify.py")] == list(range(10))


def test_python_layer(run):
    assert [line[:14] for line in run("python_layer.py")] == ["image 0 is a 4", "image 2 is a 7"]


def test_net_surgery(run, tmp_path, rng):
    run("net_surgery.py", tmp_path / "folded")
    folded = caffe.Net(tmp_path / "folded/deploy.prototxt", tmp_path / "folded/weights.caffemodel", caffe.TEST)
    original, x = caffe.Net(demo.PROTOTXT, demo.CAFFEMODEL, caffe.TEST), rng.random((1, 1, 28, 28))
    assert {layer.type for layer in original.layers} - {layer.type for layer in folded.layers} == {"BatchNorm", "Scale"}
    assert_close(folded.forward(["fc"], data=x)["fc"], original.forward(["fc"], data=x)["fc"], 1e-4)


def test_detect_ssd(run, shared, tmp_path):
    image, drawn = shared / "models/images/astronaut.jpg", tmp_path / "boxes.png"
    lines = run("detect_ssd.py", *model(shared, "retinaface_ssd"), image, "--size", 200, 200, "--output", drawn)
    np.testing.assert_allclose(boxes(lines), [ASTRONAUT_FACE], atol=15)
    assert Image.open(drawn).getpixel(tuple(boxes(lines)[0, :2].tolist())) == (0, 255, 0)


def test_mtcnn(run, shared, tmp_path):
    files = [path for stage in "pro" for path in model(shared, f"mtcnn_{stage}net")]
    lines = run("mtcnn.py", shared / "models/images/astronaut.jpg", *files)
    np.testing.assert_allclose(boxes(lines[:1]), [ASTRONAUT_FACE], atol=15)
    assert len(run("mtcnn.py", shared / "models/images/faces.jpg", *files)) == 4
    Image.new("RGB", (50, 40)).save(tmp_path / "blank.png")
    assert run("mtcnn.py", tmp_path / "blank.png", *files) == []


@pytest.fixture(scope="module")
def tensors():
    hub = pytest.importorskip("huggingface_hub")
    try:
        hub.hf_hub_download("microsoft/resnet-50", "config.json")
        path = hub.hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors")
    except hub.utils.LocalEntryNotFoundError:
        pytest.skip("the Hugging Face hub cannot be reached")
    return pytest.importorskip("safetensors.numpy").load_file(path)


def resnet18(tensors, x):
    """The logits for one channels x height x width image."""

    def windows(x, size, stride):
        padded = np.pad(x, [(0, 0), (size // 2,) * 2, (size // 2,) * 2])
        return np.lib.stride_tricks.sliding_window_view(padded, (size, size), (1, 2))[:, ::stride, ::stride]

    def convolve(x, conv, norm, stride):
        kernel = tensors[f"{conv}.weight"]
        y = np.tensordot(kernel, windows(x, kernel.shape[-1], stride), ([1, 2, 3], [0, 3, 4]))
        parts = ("running_mean", "running_var", "weight", "bias")
        mean, variance, scale, shift = (tensors[f"{norm}.{part}"][:, None, None] for part in parts)
        return (y - mean) / np.sqrt(variance + 1e-5) * scale + shift

    x = windows(convolve(x, "conv1", "bn1", 2).clip(0), 3, 2).max(axis=(3, 4))
    for block in ["1.0", "1.1", "2.0", "2.1", "3.0", "3.1", "4.0", "4.1"]:
        name, stride = f"layer{block}", 2 if block in ("2.0", "3.0", "4.0") else 1
        y = convolve(convolve(x, f"{name}.conv1", f"{name}.bn1", stride).clip(0), f"{name}.conv2", f"{name}.bn2", 1)
        x = (y + (x if stride == 1 else convolve(x, f"{name}.downsample.0", f"{name}.downsample.1", 2))).clip(0)
    return tensors["fc.weight"] @ x.mean(axis=(1, 2)) + tensors["fc.bias"]


def test_resnet18_matches_its_formula(run, tensors, tmp_path, rng):
    assert len(run("resnet18_from_timm.py", demo.IMAGES[0], "--output", tmp_path / "r")) == 5
    net, x = caffe.Net(tmp_path / "r.prototxt", tmp_path / "r.caffemodel", caffe.TEST), rng.standard_normal((3, 64, 64))
    net.blobs["data"].reshape(1, *x.shape)
    assert_close(net.forward(["fc"], data=x[None])["fc"][0], resnet18(tensors, x), 1e-4)


def test_resnet18_labels_a_cat(run, tensors, shared, tmp_path):
    lines = run("resnet18_from_timm.py", shared / "models/images/chelsea.jpg", "--output", tmp_path / "r")
    assert all("cat" in line for line in lines[:3])
