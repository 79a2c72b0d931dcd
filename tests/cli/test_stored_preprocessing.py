"""The mean and the scale that a model's files store, and that `upgrade` keeps them and all the weights."""

import pickle
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from support import layer, source

import caffe_lite as caffe
from caffe_lite import formats
from caffe_lite.proto.caffe_pb2 import TEST, TRAIN, NetParameter
from caffe_lite.tools.extract import Features
from caffe_lite.tools.forwarding import forward
from caffe_lite.tools.preprocessing import Preprocessing

STORED = {"mean_value": [10, 20, 30], "scale": 0.5, "mirror": True}
AS_STORED, UNTOUCHED = [45, 40, 35], [100, 100, 100]
FACTOR = {"name": "y", "blobs": [{"shape": {"dim": [3]}, "data": [1, 1, 1]}]}
MODEL = "deploy.prototxt", "weights.caffemodel"


def data_layer(top="data", phase=TRAIN, **transform):
    return {"name": top, "type": "Data", "top": [top], "include": [{"phase": phase}], "transform_param": transform}


def store(**fields):
    Path(MODEL[1]).write_bytes(NetParameter(**fields).SerializeToString())


@pytest.fixture(autouse=True)
def grey_image_and_prototxt(cli):
    Image.new("RGB", (2, 2), (100, 100, 100)).save("grey.png")
    Path(MODEL[0]).write_text(str(NetParameter(layer=[source("x", (1, 3, 1, 1)), layer("Scale", "x", "y")])))


def seen(cli, *flags, weights=MODEL[1]):
    return np.ravel(cli.json("forward", MODEL[0], weights, "grey.png", *flags)["y"]["values"]).tolist()


@pytest.mark.parametrize(
    "fields, expected",
    [
        ({"layer": [data_layer(**STORED), FACTOR]}, AS_STORED),
        ({"layers": [{"type": "DATA", "top": ["data"], "transform_param": STORED}, FACTOR]}, AS_STORED),
        ({"layers": [{"type": "DATA", "top": ["data"], "data_param": {"scale": 0.25}}, FACTOR]}, [25] * 3),
        (
            {
                "layers": [
                    {"top": ["data"], "layer": {"type": "data", "scale": 0.25}},
                    {"layer": FACTOR | {"type": "conv"}},
                ]
            },
            [25] * 3,
        ),
        ({"layer": [data_layer(scale=3), data_layer(phase=TEST, **STORED), FACTOR]}, AS_STORED),
        ({"layer": [data_layer("label", scale=3), data_layer("x", **STORED), FACTOR]}, AS_STORED),
        ({"layer": [data_layer(), data_layer("label", scale=3), FACTOR]}, UNTOUCHED),
    ],
    ids=["current", "V1", "V1's data_param", "V0", "TEST first", "by the input's name", "only the labels' layer"],
)
def test_it_is_used_and_survives_an_upgrade(cli, fields, expected):
    store(**fields)
    cli("upgrade", MODEL[1], "alone.caffemodel")
    cli("upgrade", MODEL[1], "fitted.caffemodel", "--prototxt", MODEL[0])
    cli("upgrade", "fitted.caffemodel", "fitted.caffemodel", "--prototxt", MODEL[0])
    for weights in MODEL[1], "alone.caffemodel", "fitted.caffemodel":
        assert seen(cli, weights=weights) == expected


def test_each_flag_wins_and_stderr_says_what_came_from_where(cli):
    store(layer=[data_layer(**STORED), FACTOR])
    assert (seen(cli, "--mean", 0), seen(cli, "--scale", 1)) == ([50] * 3, [90, 80, 70])
    said = cli("forward", *MODEL, "grey.png", "grey.png", "--scale", 2).stderr
    assert said == "Preprocessing: mean 10,20,30, from the transform_param in weights.caffemodel; scale 2, as given\n"
    np.save("ready.npy", np.ones((3, 1, 1)))
    ready = cli("forward", *MODEL, "ready.npy", "-o", "out.npy")
    assert (np.load("out.npy").ravel().tolist(), ready.stderr) == ([1, 1, 1], "")


def test_the_tools_and_a_copy_of_the_net_use_it_too(cli):
    store(layer=[data_layer(**STORED), FACTOR])
    net = pickle.loads(pickle.dumps(caffe.Net(*MODEL, TEST)))
    for preprocessing, expected in (
        (None, AS_STORED),
        (Preprocessing(size=(1, 1)), AS_STORED),
        (Preprocessing(0, 1), UNTOUCHED),
    ):
        assert forward(net, {None: ["grey.png"]}, preprocessing)["y"].ravel().tolist() == expected
    cli("extract", *MODEL, "grey.png", "-o", "out")
    assert [row.blobs["y"].ravel().tolist() for row in Features("out")] == [AS_STORED]
    net.copy_from(NetParameter(layer=[FACTOR]).SerializeToString())
    assert forward(net, {None: ["grey.png"]})["y"].ravel().tolist() == UNTOUCHED


def test_the_prototxts_own_comes_first(cli):
    store(layer=[data_layer(scale=3), FACTOR])
    settings = {"batch_size": 1, "channels": 3, "height": 1, "width": 1}
    memory = layer("MemoryData", (), "x label", memory_data_param=settings, transform_param=STORED)
    Path(MODEL[0]).write_text(str(NetParameter(layer=[memory, layer("Scale", "x", "y")])))
    assert seen(cli) == AS_STORED


def test_a_mean_file_is_asked_for(cli):
    store(layer=[data_layer(mean_file="data/mean.binaryproto"), FACTOR])
    error = cli.error("classify", *MODEL, "grey.png")
    assert "data/mean.binaryproto" in error and "--mean" in error
    assert seen(cli, "--mean", 1) == [99] * 3


def test_an_upgrade_in_place_keeps_the_weights_that_the_prototxt_has_no_layer_for(cli):
    auxiliary = {"name": "aux", "blobs": [{"num": 1, "channels": 1, "height": 2, "width": 3, "data": range(6)}]}
    store(layer=[data_layer(**STORED), FACTOR, auxiliary])
    cli("upgrade", MODEL[1], MODEL[1], "--prototxt", MODEL[0])
    (blob,) = next(entry.blobs for entry in formats.read_weights(MODEL[1]) if entry.name == "aux")
    assert blob.fits((2, 3)) and blob.values.ravel().tolist() == [0, 1, 2, 3, 4, 5]
    assert [built.name for built in caffe.Net(MODEL[1], TEST).layers] == ["x", "y"]


def test_an_upgrade_keeps_a_prototxts_comments(cli):
    old = (
        '# licence\ninput: "x#1" input_dim: [1, 3, 1, 1]  # BGR\nlayers { name: "y" type: RELU bottom: "x#1" top: "y" }'
    )
    Path(MODEL[0]).write_text(old)
    cli("upgrade", MODEL[0], MODEL[0])
    new = Path(MODEL[0]).read_text()
    assert new.startswith("# licence\n# BGR\nlayer {")
    Path(MODEL[0]).write_text(commented := new.replace("layer {", "layer {  # here"))
    cli("upgrade", MODEL[0], MODEL[0])
    assert Path(MODEL[0]).read_text() == commented


@pytest.mark.parametrize(
    "name, flags",
    [
        ("lenet_mnist", ["--scale", 1 / 256]),
        ("lane_segmentation", ["--mean", 127.5, "--scale", 0.007843]),
        ("yufacedetectnet_v1", ["--mean", "104,117,123"]),
    ],
)
def test_real_models(cli, shared, name, flags):
    folder = shared / "models" / name
    line = "forward", folder / MODEL[0], folder / MODEL[1], shared / "models/images/faces.jpg"
    for target, given in ("stored.npz", []), ("given.npz", flags):
        cli(*line, *given, "-o", target)
    with np.load("stored.npz") as stored, np.load("given.npz") as given:
        assert all(np.array_equal(stored[blob], given[blob]) for blob in given)
