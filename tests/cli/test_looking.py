"""A command has no effect that its command line does not name."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from support import convolution, layer, needs_posix, source

import caffe_lite as caffe
from caffe_lite import demo, dnn
from caffe_lite.tools.classification import classify
from caffe_lite.tools.detection import draw_detections
from caffe_lite.tools.scoring import score
from caffe_lite.tools.timing import time_net
from caffe_lite.tools.warming import warm_up

MODEL = "deploy.prototxt", "weights.caffemodel"
IMAGE_NET = source("x", (1, 3, 4, 4)), convolution("x", "y", 3)
CLASSIFIER = source("x", (1, 3, 4, 4)), convolution("x", "y", 3, 4, pad=[0])


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.fixture
def files(cli, model):
    for made, name in zip(model(*IMAGE_NET), MODEL):
        made.rename(name)
    shutil.copy(MODEL[1], "nameless")
    Image.new("RGB", (4, 4), "red").save("cat.png")
    Image.new("L", (4, 4)).save("truth.labels.png")
    np.save("x.npy", np.ones((3, 4, 4)))
    np.save("mean.npy", np.ones(3))
    Path("notes.txt").write_text("a year of measurements")
    Path("package.json").write_text('{"name": "mine"}')
    caffe.Net(*MODEL, caffe.TEST).save_placement("placement.json")


REFUSED = [
    "upgrade deploy.prototxt weights.caffemodel",
    "upgrade deploy.prototxt nameless",
    "upgrade deploy.prototxt new.caffemodel",
    "upgrade weights.caffemodel deploy.prototxt",
    "upgrade weights.caffemodel new.prototxt",
    "upgrade weights.caffemodel deploy.prototxt --prototxt deploy.prototxt",
    "upgrade weights.caffemodel new.h5 --prototxt deploy.prototxt",
    "export MODEL -o ./deploy.prototxt",
    "export MODEL -o nameless",
    "export MODEL -o cat.png",
    "forward MODEL x.npy -o x.npy",
    "forward MODEL --input x=x.npy -o ./x.npy",
    "forward MODEL cat.png -o cat.png",
    "forward MODEL cat.png --mean mean.npy -o mean.npy",
    "time deploy.prototxt --trace weights.caffemodel",
    "time deploy.prototxt --trace notes.txt",
    "time deploy.prototxt --trace package.json",
    "time deploy.prototxt --trace placement.json",
    "tune deploy.prototxt -o weights.caffemodel",
    "tune MODEL -o package.json",
    "draw MODEL -o deploy.prototxt",
    "enhance MODEL cat.png -o ./cat.png",
    "segment MODEL cat.png -o truth.png",
]


@pytest.mark.parametrize("line", REFUSED)
def test_no_input_and_no_file_of_another_kind_is_replaced(cli, files, line):
    before, words = contents(), line.replace("MODEL", " ".join(MODEL)).split()
    error = cli.error(*words, status=2 if words[0] in ("enhance", "segment") else 1)
    assert any(reason in error for reason in ("would be lost", "would overwrite", "is not the name of"))
    assert contents() == before


@needs_posix
@pytest.mark.parametrize("link", [os.symlink, os.link])
@pytest.mark.parametrize(
    "line, original",
    [
        ("export MODEL -o out.onnx", MODEL[1]),
        ("forward MODEL x.npy -o out.npy", "x.npy"),
        ("draw deploy.prototxt -o out.dot", MODEL[1]),
        ("enhance MODEL cat.png -o out.png", MODEL[0]),
        ("enhance MODEL cat.png -o out.png", "cat.png"),
    ],
)
def test_nor_through_a_link(cli, files, link, line, original):
    words = line.replace("MODEL", " ".join(MODEL)).split()
    link(original, words[-1])
    before = contents()
    cli.error(*words, status=2 if original == "cat.png" else 1)
    assert contents() == before


@pytest.mark.parametrize(
    "line",
    [
        "upgrade deploy.prototxt new",
        "upgrade weights.caffemodel new",
        "export MODEL -o new",
        "forward MODEL cat.png -o new.npz",
        "time MODEL -iterations 1 --trace new",
        pytest.param("draw MODEL -o new.svg", marks=pytest.mark.skipif(not shutil.which("dot"), reason="no Graphviz")),
        "draw MODEL -o new.dot",
        "segment MODEL cat.png -o new.jpg",
        *(f"enhance MODEL cat.png -o new.{suffix}" for suffix in ("bmp", "tif", "gif", "webp")),
    ],
)
def test_a_command_replaces_its_own_earlier_result(cli, files, line):
    for _ in range(2):
        cli(*line.replace("MODEL", " ".join(MODEL)).split())
        assert os.path.getsize(line.split()[-1])


def test_the_tools_refuse_the_same(files):
    net, before = caffe.Net(*MODEL, caffe.TEST), contents()
    for write in net.save_placement, net.profile().save_trace, net.profile().save_json:
        with pytest.raises(caffe.CaffeError, match="is a caffemodel"):
            write("nameless")
    with pytest.raises(caffe.CaffeError, match="one of the inputs"):
        draw_detections("cat.png", [], "./cat.png")
    assert contents() == before


# Layers that write

WRITERS = {
    "HDF5Output": [layer("HDF5Output", "x x", hdf5_output_param={"file_name": "notes.txt"})],
    "FLOWriter": [convolution("x", "flow", 2), layer("FLOWriter", "flow", writer_param={"file": "notes.txt"})],
}


@pytest.fixture(params=WRITERS)
def writing_model(request, cli, model):
    Path("notes.txt").write_text("mine")
    yield model(CLASSIFIER[0], *WRITERS[request.param], CLASSIFIER[1])
    assert Path("notes.txt").read_text() == "mine"


@pytest.mark.parametrize(
    "line",
    [
        "time -iterations 1",
        "draw -o net.dot",
        "warmup",
        "compare --mode cpu --threads 1 --against --threads=2",
        "forward DIGIT",
        "classify" + " DIGIT" * 40,
        "extract DIGIT -o out",
    ],
    ids=lambda line: line.split()[0],
)
def test_no_layer_writes_under_a_command(cli, writing_model, line):
    command, *rest = [demo.IMAGES[0] if word == "DIGIT" else word for word in line.split()]
    cli(command, *writing_model, *rest)


def test_nor_under_a_tool_or_dnn(writing_model):
    net = caffe.Net(*writing_model, caffe.TEST)
    net.blobs["x"].data[...] = 1
    classify(net, demo.IMAGES[0]), time_net(net, 1), score(net, 1), warm_up(net)
    other = dnn.readNetFromCaffe(*writing_model)
    other.setInput(np.ones((1, 3, 4, 4), np.float32))
    assert other.forward("y").size == 3


# Code that a model names

STRANGERS_MODULE = """
import caffe_lite
open("imported", "w").close()

class Same(caffe_lite.Layer):
    def reshape(self, bottom, top):
        top[0].reshape(*bottom[0].shape)

    def forward(self, bottom, top):
        top[0].data[...] = bottom[0].data
"""


@pytest.fixture
def python_model(cli, model):
    prototxt, caffemodel = model(*CLASSIFIER)
    named = (
        'layer { name: "own" type: "Python" bottom: "y" top: "own" python_param { module: "strange" layer: "Same" } }'
    )
    prototxt.write_text(prototxt.read_text() + named)
    Path("strange.py").write_text(STRANGERS_MODULE)
    shutil.copy(demo.IMAGES[0], "a.png")
    yield {"PROTOTXT": prototxt, "WEIGHTS": caffemodel}
    sys.modules.pop("strange", None)


@pytest.mark.parametrize(
    "line, status",
    [
        ("inspect PROTOTXT", 0),
        ("draw PROTOTXT -o net.dot", 0),
        ("time PROTOTXT -iterations 1", 1),
        ("warmup PROTOTXT", 1),
        ("classify PROTOTXT WEIGHTS a.png", 1),
        ("forward PROTOTXT WEIGHTS a.png", 1),
        ("extract PROTOTXT WEIGHTS a.png -o out", 1),
        ("export PROTOTXT WEIGHTS --cut -o out.onnx", 1),
        ("compare PROTOTXT --mode cpu --threads 1 --against --threads=2", 1),
        ("upgrade WEIGHTS new.caffemodel --prototxt PROTOTXT", 1),
    ],
)
def test_a_python_layer_is_imported_only_on_request(cli, python_model, monkeypatch, line, status):
    words = [python_model.get(word, word) for word in line.split()]
    refused = cli(*words, status=status)
    assert "--allow-python-layers" in refused.stdout + refused.stderr
    with monkeypatch.context() as patch:
        patch.setenv("CAFFE_LITE_PYTHON_LAYERS", "0")
        forbidden = cli(*words, "--allow-python-layers", status=status)
    assert "CAFFE_LITE_PYTHON_LAYERS" in forbidden.stdout + forbidden.stderr
    assert not Path("imported").exists()
    cli(*words, "--allow-python-layers")
    assert Path("imported").exists()


def test_the_variable_holds_for_a_layer_without_a_net(monkeypatch):
    monkeypatch.setenv("CAFFE_LITE_PYTHON_LAYERS", "0")
    with pytest.raises(caffe.CaffeError, match="not allowed"):
        caffe.create_layer(layer("Python", "x", "y", python_param={"module": "this", "layer": "s"}))


def test_no_python_of_ours_imports_from_the_working_folder(tmp_path):
    (tmp_path / "model").mkdir()
    for name in "click", "json", "pickle", "numpy", "lmdb", "llvmlite":
        (tmp_path / "model" / f"{name}.py").write_text('open("imported", "w").close()')
    (tmp_path / "script.py").write_text("import json, caffe")
    child = """
import subprocess, sys
given, sys.path[0] = sys.path[0], "none"
from caffe_lite.support.children import child_command, child_environment
import os
sys.path[0], os.environ["PYTHONPATH"] = given, "."
subprocess.run(child_command("json", "JSONDecoder"), env=child_environment(), check=True)
"""
    ours = "-m", "caffe_lite"
    for line in (*ours, "inspect", demo.PROTOTXT), (*ours, "run", "../script.py"), ("-c", child):
        subprocess.run([sys.executable, *line], cwd=tmp_path / "model", check=True, capture_output=True)
        assert not (tmp_path / "model" / "imported").exists()


@pytest.mark.parametrize("line", ["s3cret", "my s3cret note", "s3cret 7", "s3cret s3cret", "s3cret\0 1"])
@pytest.mark.parametrize(
    "kind, block",
    [("ImageData", "image_data_param"), ("DenseImageData", "dense_image_data_param"), ("HDF5Data", "hdf5_data_param")],
)
def test_no_error_repeats_a_file_that_a_prototxt_points_to(cli, kind, block, line):
    Path("diary").write_text(f"{line}\n")
    settings = f'{block} {{ source: "diary" batch_size: 1 }}'
    Path(MODEL[0]).write_text(f'layer {{ name: "d" type: "{kind}" top: "x" top: "y" {settings} }}')
    result = cli("inspect", MODEL[0], status=1)
    assert "Problem" in result.stdout and "s3cret" not in result.stdout + result.stderr
