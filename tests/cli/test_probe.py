"""probe finds what the evidence bears, and no more."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from skimage import data
from support import convolution, layer, make_net, noise, source, trained

import caffe_lite as caffe
from caffe_lite import demo, io
from caffe_lite.proto.caffe_pb2 import NetParameter
from caffe_lite.tools.answers.training_statistics import input_statistics
from caffe_lite.tools.forwarding import forward
from caffe_lite.tools.preprocessing import Preprocessing
from caffe_lite.tools.probing import probe

WITH_EVIDENCE = """landmark106 lane_segmentation lenet_mnist retinaface_ssd wechat_qr_detect yoloface_500k_v2
    yufacedetectnet_v1""".split()  # noqa: SIM905
WITHOUT = """cifar10_full_v1 deep_landmark mtcnn_onet mtcnn_pnet mtcnn_rnet samplenet_cifar10 ultraface_rfb320
    waifu2x_upresnet10 wechat_qr_sr""".split()  # noqa: SIM905


def values(cli, *arguments):
    return {key: found["value"] for key, found in cli.json("probe", *arguments).items() if isinstance(found, dict)}


@pytest.mark.parametrize("name", WITH_EVIDENCE + WITHOUT)
def test_real_models(cli, shared, name):
    folder = shared / "models" / name
    meta = json.loads((folder / "meta.json").read_text())
    recipe = meta["preprocess"]
    found = values(cli, folder / "deploy.prototxt", folder / "weights.caffemodel", shared / "models/images")
    if name in WITH_EVIDENCE:
        np.testing.assert_allclose(found["mean"], recipe["mean"], atol=1)
        assert found["scale"] == pytest.approx(recipe["scale"], rel=0.01)
    else:
        assert found["mean"] is None and found["scale"] in (None, recipe["scale"])
    assert found["channels"] in (None, recipe["channel_order"].lower().replace("grey", "gray"))
    assert (found["output"] == {"kind": "points"}) == ("landmarks" in meta["task"] and "mtcnn" not in name)


def test_from_two_files_to_the_right_answer(cli, bare_digits, labelled_digits):
    assert "caffe-lite probe" in cli.error("classify", *bare_digits, demo.IMAGES[0])
    assert "Nothing gave" not in cli("classify", *bare_digits, demo.IMAGES[0], "--mean", 0, "--scale", 1).stderr
    before = set(Path("model").iterdir())
    assert "1/255" in cli("probe", *bare_digits, labelled_digits).stdout
    assert set(Path("model").iterdir()) == before
    cli("probe", *bare_digits, labelled_digits, "--save")
    saved = json.loads(Path("model/digits.card.json").read_text())
    assert saved == {"version": 1, "transpose": False, "channels": "gray", "mean": 0, "scale": 1 / 255}
    assert cli.json("evaluate", *bare_digits, labelled_digits)["top1"] == 1


def test_a_command_says_that_it_took_raw_pixels(cli, mirror):
    assert "caffe-lite probe" in cli("segment", *mirror, demo.IMAGES[0]).stderr


def test_pictures_of_another_kind_settle_nothing(cli, bare_digits):
    Image.fromarray(data.camera()).save("photo.png")
    found = cli.json("probe", *bare_digits, "photo.png")
    assert {"mean", "scale"} <= set(found["unknown"]) and "bn1" in found["mean"]["evidence"]


def test_labelled_pictures_find_a_transposition_and_overrule_a_card(cli, bare_digits, labelled_digits, card):
    for path in labelled_digits.glob("*/*"):
        Image.open(path).transpose(Image.Transpose.TRANSPOSE).save(path)
    card(bare_digits, transpose=False)
    found = cli.json("probe", *bare_digits, labelled_digits)["transpose"]
    assert found["value"] is True and "against what the card has" in found["evidence"]


def test_without_a_batch_norm_labelled_pictures_still_give_a_card_that_works(cli, bare_digits, labelled_digits):
    cli("deploy", *bare_digits, "--fold", "-o", "folded")
    folded = "folded/deploy.prototxt", "folded/weights.caffemodel"
    for path in list(labelled_digits.glob("*/*")):
        for shift in range(1, 6):
            Image.fromarray(np.roll(Image.open(path), shift - 3, axis=1)).save(path.with_name(f"{shift}.png"))
    found = values(cli, *folded, labelled_digits, "--save")
    assert found["scale"] in (1 / 255, 1 / 127.5) and found["transpose"] is False
    assert cli.json("evaluate", *folded, labelled_digits)["top1"] > 0.9


def test_wrong_labels_are_no_evidence(cli, bare_digits):
    Path("list.txt").write_text("".join(f"{image} {(digit + 1) % 10}\n" for digit, image in enumerate(demo.IMAGES)))
    done = cli("probe", *bare_digits, "list.txt", "--json")
    assert "beats a guess" in done.stderr and "transpose" in json.loads(done.stdout)["unknown"]


def test_labelled_pictures_find_the_order_of_the_channels(cli, model):
    strongest = model(source("x", (1, 3, 1, 1)), layer("Power", "x", "scores"))
    for number, colour in enumerate(["red", "green", "blue"]):
        Path("colours", str(number)).mkdir(parents=True)
        for copy in range(5):
            Image.new("RGB", (4, 4), colour).save(f"colours/{number}/{copy}.png")
    found = values(cli, *strongest, "colours")
    assert (found["channels"], found["mean"], found["scale"]) == ("rgb", None, None)


def test_flags_go_into_the_card_and_what_it_had_stays(cli, bare_digits, card):
    path = card(bare_digits, scale=0.5, output={"kind": "classes", "blob": "prob"})
    Path("names.txt").write_text("\n".join("abcdefghij"))
    np.save("average.npy", np.zeros((1, 28, 28)))
    flags = "--mean", "average.npy", "--labels", "names.txt", "--size", 28, "--crop", "0,0,28,28", "--transpose"
    cli("probe", *bare_digits, *flags, "--interpolation", "area", "--save")
    assert json.loads(path.read_text()) == {
        "version": 1, "size": [28, 28], "crop": [0, 0, 28, 28], "interpolation": "area", "transpose": True,
        "channels": "gray", "mean": "average.npy", "scale": 0.5, "labels": "names.txt",
        "output": {"kind": "classes", "blob": "prob"},
    }  # fmt: skip
    Path("names.txt").unlink()
    assert cli.json("classify", *bare_digits, demo.IMAGES[0])[0]["classes"][0]["label"] in "abcdefghij"
    assert "no place" in cli.error("probe", *bare_digits, "--no-card", "--save")
    cli("probe", *bare_digits, "--scale", 2, "--card", "elsewhere.json", "--save")
    assert json.loads(Path("elsewhere.json").read_text())["scale"] == 2


def test_a_card_with_a_mistake_is_not_replaced(cli, bare_digits, card):
    path = card(bare_digits, lables=["a"])
    assert "lables" in cli.error("probe", *bare_digits, "--save") and "lables" in path.read_text()


@pytest.fixture
def small(model):
    layers = source("x", (1, 3, 8, 8)), convolution("x", "own", 2, 1, stride=8), layer("Softmax", "own", "prob")
    return model(*layers)


def write_trainer(name, layer_name="own", kind="Data", **transform):
    layers = [layer(kind, (), "x label", transform_param=transform), convolution("x", layer_name, 2)]
    Path(name).write_text(str(NetParameter(layer=layers)))


def write_mean(name, values):
    mean = np.broadcast_to(np.reshape(values, (1, 3, 1, 1)), (1, 3, 10, 10))
    Path(name).write_bytes(io.array_to_blobproto(mean).SerializeToString())


def test_a_training_prototxt_beside_the_model(cli, small):
    Path("solver.prototxt").write_text('net: "train_val.prototxt"\nbase_lr: 0.1')
    write_trainer("another.prototxt", layer_name="other", scale=7)
    assert values(cli, *small)["scale"] is None
    write_trainer("train_val.prototxt", kind="ImageData", mean_value=[1, 2, 3], scale=0.5)
    assert {"mean": [1, 2, 3], "scale": 0.5, "channels": "bgr"}.items() <= values(cli, *small).items()
    write_trainer("experiment.prototxt", scale=3)
    assert values(cli, *small)["scale"] is None


def test_a_mean_file_beside_the_model(cli, small):
    write_mean("imagenet.binaryproto", [123, 117, 104])
    found = values(cli, *small)
    assert (Path(found["mean"]).name, found["channels"], found["scale"]) == ("imagenet.binaryproto", "rgb", None)
    write_mean("places.binaryproto", [90, 90, 90])
    assert values(cli, *small)["mean"] is None
    write_trainer("train.prototxt", mean_file="C:\\data\\places.binaryproto", crop_size=8)
    found = values(cli, *small)
    assert (Path(found["mean"]).name, found["resize"], found["channels"]) == ("places.binaryproto", 10, None)


def test_labels_beside_the_model(cli, bare_digits):
    Path("model/classes_of_another.txt").write_text("cat\ndog\n")
    Path("model/requirements.txt").write_text("\n".join("klmnopqrst"))
    assert values(cli, *bare_digits)["labels"] is None
    Path("model/labels.txt").write_text("\n".join("abcdefghij"))
    assert Path(values(cli, *bare_digits)["labels"]).name == "labels.txt"
    shutil.copy("model/labels.txt", "model/labels_old.txt")
    assert values(cli, *bare_digits)["labels"] is None


def with_batch_norm(seed, statistics, on_input=False):
    """`statistics` gives the stored means and variances, from the net."""
    caffe.set_random_seed(seed)
    stem = layer("Power", "x", "stem") if on_input else convolution("x", "stem", 16, 3, stride=2)
    net = trained(make_net(source("x", (1, 3, 128, 128)), stem, layer("BatchNorm", "stem", "y")))
    for blob, stored in zip(net.params["y"], (*statistics(net), 1)):
        blob.data[...] = stored * 999
    return net


@pytest.mark.parametrize("on_input", [False, True])
@pytest.mark.parametrize(
    "mean, scale", [(0, 1), (0, 1 / 255), (127.5, 1 / 127.5), ((104, 117, 123), 1), ((104, 117, 123), 0.017)]
)
def test_a_batch_norm_tells_the_recipe_that_it_was_fitted_with(mean, scale, on_input):
    photos = [data.astronaut(), data.chelsea(), data.coffee(), data.camera()]

    def fitted(net):
        maps = forward(net, {None: photos}, Preprocessing(mean, scale), ["stem"])["stem"]
        return maps.mean(axis=(0, 2, 3)), maps.var(axis=(0, 2, 3))

    net = with_batch_norm(0, fitted, on_input)
    findings = probe(net).findings
    assert (findings["mean"].value, findings["scale"].value, findings["channels"].value) == (mean, scale, None)
    if (mean, scale) == (0, 1):
        assert forward(net, {None: [np.zeros((8, 8), np.uint8)]})["y"].any()
    else:
        with pytest.raises(caffe.CaffeError, match="caffe-lite probe"):
            forward(net, {None: photos})


@settings(derandomize=True, deadline=None, max_examples=30)
@given(st.integers(0, 1000), st.sampled_from([0, 0.1, 1]), st.sampled_from([0, 0.3]))
def test_placeholders_and_made_up_statistics_are_no_evidence(seed, mean, spread):
    net = with_batch_norm(seed, lambda _: (mean * noise(16, seed=seed), np.exp(spread * noise(16, seed=seed + 1))))
    assert input_statistics(net) is None
