"""What the folder gets besides the model, and what it never loses."""

import json
import os
from pathlib import Path

import numpy as np
import pytest
from support import convolution, layer, noise, source

import caffe_lite as caffe
from caffe_lite.formats import write_weights
from caffe_lite.proto.caffe_pb2 import NetParameter
from caffe_lite.tools.answers.stored_preprocessing import preprocessing_for
from caffe_lite.tools.deployment import deploy

BODY = convolution("x", "conv", 4), convolution("conv", "scores", 2)
PLAIN = source("x", (1, 3, 6, 6)), *BODY
LOSS = layer("SoftmaxWithLoss", "scores label", "loss")


def data(kind="Data", phase="TEST", listed=None, **transform):
    return layer(kind, (), "x label", transform_param=transform, image_data_param=listed, include=[{"phase": phase}])


def card():
    keys = json.loads(Path("out/weights.card.json").read_text())
    assert keys.pop("version") == 1
    return keys


def give_card(**keys):
    Path("net.card.json").write_text(json.dumps({"version": 1, **keys}))


def contents():
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


@pytest.mark.parametrize(
    "feeder, keys, unknown",
    [
        (data(crop_size=6), {"size": [6, 6]}, ["mean", "scale", "channels", "resize"]),
        (data(crop_size=6, scale=0.017), {"size": [6, 6], "mean": 0, "scale": 0.017}, ["channels", "resize"]),
        (
            data("ImageData", listed={"new_height": 8, "new_width": 8}, crop_size=6, mean_value=[1, 2, 3.3]),
            {"size": [6, 6], "resize": 8, "channels": "bgr", "mean": [1, 2, 3.3], "scale": 1},
            [],
        ),
    ],
)
def test_the_card_has_what_the_data_layer_of_test_said(files, feeder, keys, unknown):
    report = deploy(files(data(phase="TRAIN", scale=9), feeder, *BODY, LOSS, like=PLAIN), "out")
    assert (card(), report.unknown) == (keys, unknown)


def test_or_the_one_that_the_weights_remember(files):
    model = files(*PLAIN)
    weights = [], [noise(4, 3, 1, 1)], [noise(2, 4, 1, 1)]
    write_weights(model[1], NetParameter(layer=[data(phase="TRAIN", mean_value=[7]), *BODY]), weights)
    deploy(model, "out")
    assert card() == {"mean": 7, "scale": 1}


def test_a_mean_file_beside_the_model_gives_the_mean_and_the_sizes(files, deployed):
    mean = noise(1, 3, 8, 8)
    Path("mean.binaryproto").write_bytes(caffe.io.array_to_blobproto(mean).SerializeToString())
    assert deploy(files(data(mean_file="/far/mean.binaryproto"), *BODY, like=PLAIN), "out").inputs["x"] == (1, 3, 8, 8)
    _, net = deployed(files(data(mean_file="D:\\far\\mean.binaryproto", crop_size=6), *BODY, like=PLAIN))
    assert card() == {"size": [6, 6], "resize": 8, "mean": "mean.binaryproto", "scale": 1}
    np.testing.assert_array_equal(preprocessing_for(net, "x", None).mean, mean[0, :, 1:7, 1:7])


def test_a_mean_file_that_is_not_found_is_still_asked_for(files, deployed):
    Path("mean.binaryproto").write_text("no mean at all")
    report, net = deployed(files(data(mean_file="mean.binaryproto", crop_size=6), *BODY, like=PLAIN))
    assert "mean" in report.unknown and "was not found" in report.notes[0]
    with pytest.raises(caffe.CaffeError, match="names the mean file 'mean.binaryproto'"):
        preprocessing_for(net, "x", None)


def test_a_second_input_keeps_its_own_mean(files, deployed):
    second, both = (
        layer("Data", (), "depth", transform_param={"crop_size": 6, "mean_value": [5]}),
        convolution("depth", "deep", 2),
    )
    like = [*PLAIN, source("depth", (1, 1, 6, 6)), both]
    _, net = deployed(files(data(crop_size=6, mean_value=[9]), second, *BODY, both, like=like))
    assert [preprocessing_for(net, name, None).mean.item() for name in net.inputs] == [9, 5]


def test_the_models_own_card_wins_and_brings_its_files(files):
    Path("names.txt").write_text("cat\ndog\n")
    own = {"size": 5, "mean": 2, "labels": "names.txt", "output": {"kind": "classes"}}
    give_card(**own)
    model = files(data(mean_value=[7], scale=0.5), *BODY, LOSS, like=PLAIN)
    assert deploy(model, "out").inputs == {"x": (1, 3, 5, 5)}
    assert card() == own | {"scale": 0.5} and Path("out/names.txt").read_text() == "cat\ndog\n"
    deploy(model, "out", until="scores")
    assert card() == own | {"scale": 0.5}
    deploy(model, "out", until="conv", shapes={None: (1, 3, 9, 9)})
    assert card() == {"mean": 2, "scale": 0.5}


def test_the_card_names_no_blob_that_the_net_lacks(files):
    give_card(labels=["cat", "dog"], output={"kind": "classes", "blob": "other"})
    assert 'no blob "other"' in deploy(files(*PLAIN), "out").notes[0]
    assert card() == {"labels": ["cat", "dog"]}


@pytest.mark.parametrize("folder", ["new/deeper", "earlier"])
def test_a_result_that_disagrees_leaves_no_trace(files, folder):
    model = files(*PLAIN)
    deploy(model, "earlier", until="conv")
    before = contents()
    with pytest.raises(caffe.CaffeError, match='disagrees about "scores", so nothing was written'):
        deploy(model, folder, half=True, tolerance=1e-7)
    assert contents() == before


@pytest.mark.parametrize(
    "names, words",
    [
        (("deploy.prototxt", "a.caffemodel"), "deploy.prototxt is one of the inputs"),
        (("a.prototxt", "weights.caffemodel"), "weights.caffemodel is one of the inputs"),
        (("a.prototxt", "weights.bin"), "weights.card.json is one of the inputs"),
    ],
)
def test_no_input_is_replaced(files, names, words):
    for old, new in zip(files(*PLAIN), names):
        os.rename(old, new)
    Path("weights.card.json").write_text('{"version": 1}')
    before = contents()
    with pytest.raises(caffe.CaffeError, match=words):
        deploy(names, ".")
    assert contents() == before


def test_nor_another_file_of_the_labels_name(files):
    model = files(*PLAIN)
    give_card(labels="names.txt")
    os.mkdir("out")
    Path("names.txt").write_text("cat\ndog\n")
    Path("out/names.txt").write_text("my friends")
    before = contents()
    with pytest.raises(caffe.CaffeError, match="names.txt is another file"):
        deploy(model, "out")
    assert contents() == before
