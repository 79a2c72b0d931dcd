import sys
from pathlib import Path

import numpy as np
import pytest
from support import layer, source

import caffe_lite as caffe
from caffe_lite.backend.counters import counters
from caffe_lite.formats import write_hdf5_weights
from caffe_lite.proto.caffe_pb2 import NetParameter
from caffe_lite.tools.inspection import inspect_model

INPUT = 'input: "x" input_shape { dim: [2, 4, 6, 6] }\n'
V1 = INPUT + 'layers { name: "fc" type: INNER_PRODUCT bottom: "x" top: "y" inner_product_param { num_output: 3 } }'


def one_layer(fields):
    return f'{INPUT} layer {{ name: "a" bottom: "x" top: "y" {fields} }}'.encode()


@pytest.mark.parametrize(
    "kind, settings, shape, parameters, multiplications",
    [
        ("Convolution", "convolution_param { num_output: 6 kernel_size: 3 group: 2 }", (2, 6, 4, 4), 114, 192 * 18),
        ("Deconvolution", "convolution_param { num_output: 5 kernel_size: 2 stride: 2 }", (2, 5, 12, 12), 85, 288 * 20),
        ("InnerProduct", "inner_product_param { num_output: 7 axis: 2 }", (2, 4, 7), 259, 56 * 36),
        ("PReLU", "", (2, 4, 6, 6), 4, 0),
    ],
)
def test_counts(kind, settings, shape, parameters, multiplications):
    report = inspect_model(one_layer(f'type: "{kind}" {settings}'))
    assert (report.outputs, report.parameters, report.flops) == ({"y": shape}, parameters, 2 * multiplications)
    assert (report.parameter_bytes, report.blob_bytes) == (4 * parameters, 4 * (288 + np.prod(shape)))
    assert (report.problems, report.forks) == ([], {})


def test_flops_of_weights_that_each_serve_one_pixel():
    report = inspect_model(one_layer('type: "LocalConnect" local_param { num_output: 5 kernel_size: 3 }'))
    assert report.problems == [] and report.flops == 2 * (2 * 5 * 4 * 4) * (4 * 3 * 3)


@pytest.mark.parametrize("age", ["V0", "V1", "current", "HDF5"])
def test_a_lone_caffemodel_of_any_age(cli, age):
    blobs = [{"num": 6, "channels": 2, "height": 3, "width": 3, "data": [1] * 108}]
    links = {"bottom": ["x"], "top": ["y"]}
    stored = {
        "V0": {"layers": [{"layer": {"name": "first", "type": "conv", "blobs": blobs}, **links}]},
        "V1": {"layers": [{"name": "first", "type": "CONVOLUTION", "blobs": blobs, **links}]},
        "current": {"layer": [{"name": "first", "type": "Convolution", "blobs": blobs, **links}]},
    }
    if age == "HDF5":
        write_hdf5_weights("model", {"first": {0: np.ones((6, 2, 3, 3))}})
    else:
        Path("model").write_bytes(NetParameter(**stored[age]).SerializeToString())
    report = cli.json("inspect", "model")
    assert (report["format"], report["parameters"], report["problems"]) == (age, 108, [])
    row = ["first", *["Convolution"] * (age != "HDF5"), "6x2x3x3", "108"]
    assert row in [line.split() for line in cli("inspect", "model").stdout.splitlines()]
    Path("model").write_bytes(Path("model").read_bytes()[:-50])
    assert "truncated" in cli("inspect", "model", status=1).stdout


def test_every_real_caffemodel_is_identified_alone(cli, shared):
    files = sorted(shared.glob("models/*/weights.caffemodel"))
    assert files
    for file in files:
        alone, whole = cli.json("inspect", file), cli.json("inspect", file.with_name("deploy.prototxt"), file)
        stored = {layer["name"]: layer["parameters"] for layer in alone["layers"]}
        assert all(stored[layer["name"]] == layer["parameters"] for layer in whole["layers"] if layer["parameters"])


def test_every_problem_is_listed_at_once(cli):
    Path("net.prototxt").write_text(
        INPUT
        + """layer { name: "a" type: "Mystery" bottom: "x" top: "a" mystery_param { inner { k: [1, 2] } } }
        layer { name: "b" type: "Convolution" bottom: "a" top: "b" convolution_param { num_output: 1 relu: true } }
        layer { name: "c" type: "Pooling" bottom: "x" top: "c" pooling_param { pool: MEDIAN kernel_size: 2 } }
        layer { name: "d" type: "Eltwise" bottom: "x" bottom: "c" top: "d" }
        layer { name: "e" type: "ReLU" bottom: "nothing" top: "e" }
        layer { name: "f" type: "ReLU" bottom: "c" top: "f" top_k: -3 }"""
    )
    report = cli.json("inspect", "net.prototxt", "absent.caffemodel", status=1)
    causes = ["absent.caffemodel", "mystery_param", "MEDIAN", "top_k", '"nothing"', '"Mystery"', ".relu", 'layer "d"']
    assert len(report["problems"]) == len(causes)
    assert all(cause in problem for cause, problem in zip(causes, report["problems"]))
    assert [row["name"] for row in report["layers"] if row["shapes"]] == ["input", "c", "f"]
    assert cli("inspect", "net.prototxt", status=1).stdout.count("Problem:") == 7


@pytest.mark.parametrize("text, words", [("layer { name: }", "line 1"), ("", "empty"), ("<html></html>", "HTML")])
def test_a_file_that_cannot_be_read_at_all(text, words):
    (problem,) = inspect_model(text.encode()).problems
    assert words.lower() in problem.lower()


def test_every_misfit_of_the_weights_is_listed(cli, model):
    def layers(**widths):
        products = [layer("InnerProduct", "x", n, inner_product_param={"num_output": w}) for n, w in widths.items()]
        return source("x", (1, 4)), *products

    weights = model(*layers(a=2, b=2, c=2, extra=2))[1].rename("other.bin")
    report = cli.json("inspect", model(*layers(a=3, b=2, c=5, new=2))[0], weights, status=1)
    assert sorted(problem.split('"')[1] for problem in report["problems"]) == ["a", "c"]
    assert [note.split()[-1] for note in report["notes"]] == ["new", "extra"]


def test_the_demo_model_with_another_shape(cli, digits):
    report = cli.json("inspect", *digits, "--shape", "5x1x28x28")
    assert (report["outputs"], report["problems"], report["notes"]) == ({"prob": [5, 10]}, [], [])
    net = caffe.Net(*digits, caffe.TEST)
    assert report["parameters"] == sum(blob.count for blobs in net.params.values() for blob in blobs)


@pytest.mark.parametrize(
    "fields, fork",
    [
        ('type: "Permute"', "SSD"),
        ('type: "MultiBoxLoss" multibox_loss_param {}', "SSD"),
        ('type: "Dropout" dropout_param { scale_train: false }', "Faster R-CNN"),
        ('type: "ReLU" forward_type: FLOAT16', "NVCaffe"),
        ('type: "Mystery"', "an unidentified fork"),
    ],
)
def test_forks(fields, fork):
    assert list(inspect_model(one_layer(fields)).forks) == [fork]


def test_python_layers_are_imported_only_on_request(cli, tmp_path, monkeypatch):
    Path("inspected_layer.py").write_text(
        "import caffe_lite\n"
        "class Row(caffe_lite.Layer):\n"
        "    def setup(self, bottom, top): pass\n"
        "    def reshape(self, bottom, top): top[0].reshape(7)\n"
    )
    Path("net.prototxt").write_bytes(
        one_layer('type: "Python" python_param { module: "inspected_layer" layer: "Row" }')
    )
    monkeypatch.syspath_prepend(tmp_path)
    report = cli.json("inspect", "net.prototxt")
    assert report["outputs"] == {"y": None} and "inspected_layer" in report["notes"][0]
    assert "not allowed" in cli.error("time", "net.prototxt", "--no-python-layers")
    assert "inspected_layer" not in sys.modules
    assert cli.json("inspect", "net.prototxt", "--allow-python-layers")["outputs"] == {"y": [7]}
    del sys.modules["inspected_layer"]


def test_upgrade_a_definition(cli):
    Path("old.prototxt").write_text(V1)
    assert "V1" in cli("upgrade", "old.prototxt", "new.prototxt").stdout
    old, new = inspect_model("old.prototxt"), inspect_model("new.prototxt")
    assert (old.format, new.format, new.layers) == ("V1", "current", old.layers)


@pytest.mark.parametrize("flags", [[], ["--prototxt", "old.prototxt"]])
def test_upgrade_weights(cli, rng, flags):
    Path("old.prototxt").write_text(V1)
    arrays = rng.random((3, 144), np.float32), rng.random((1, 3), np.float32)
    blobs = [
        {"num": 1, "channels": 1, "height": len(a), "width": a.shape[1], "data": a.ravel().tolist()} for a in arrays
    ]
    old = NetParameter(layers=[{"name": "fc", "type": "INNER_PRODUCT", "blobs": blobs}])
    Path("old.bin").write_bytes(old.SerializeToString())
    cli("upgrade", "old.bin", "new.bin", *flags)
    new = NetParameter.FromString(Path("new.bin").read_bytes())
    assert not new.layers and new.layer[-1].type == "InnerProduct"
    for blob, array in zip(caffe.Net("old.prototxt", "new.bin", caffe.TEST).params["fc"], arrays, strict=True):
        np.testing.assert_array_equal(blob.data.ravel(), array.ravel())


def test_inspect_places_layers_and_lists_the_copies_that_a_pass_makes(cli, digits, device):
    flags = "--accelerate-layers", "conv[12]", "--precision", "float16"
    report, profile = (
        cli.json("inspect", *digits, *flags),
        cli.json("time", *digits, "-iterations=1", *flags)["profile"],
    )
    assert {row["name"] for row in report["layers"] if row["side"] == "opencl"} == {"conv1", "conv2"}
    shown = [(row["name"], row["side"], row["precision"], row["reason"]) for row in report["layers"]]
    assert shown == [(row["name"], row["backend"], row["precision"], row["reason"]) for row in profile["layers"]]
    copies = [(copy["layer"], copy["to"]) for copy in report["copies"]]
    assert [to for _, to in copies] == ["opencl", "cpu", "opencl", "cpu"]
    assert report["copies"][0] == {"layer": "conv1", "to": "opencl", "bytes": 4 * 28 * 28}
    text = cli("inspect", *digits, *flags).stdout
    assert "4 between the sides" in text
    assert "not among the layers to accelerate" in text


def test_inspect_launches_nothing(cli, digits, device):
    before = counters.uploads, counters.downloads
    assert cli.json("inspect", *digits, "--mode", "gpu", "--schedule", "auto")["layers"][1]["side"]
    assert (counters.uploads, counters.downloads) == before
