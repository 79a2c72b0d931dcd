"""Every command reads a model through its card, and a card that people have mistyped is refused by name."""

import json
import os
import pickle
import shutil
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from support import layer, source

import caffe_lite as caffe
from caffe_lite import demo
from caffe_lite.tools.cards import Card, read_card, save_card
from caffe_lite.tools.classification import classify
from caffe_lite.tools.extract import Features

STORED = Path(__file__).parents[1] / "stored" / "digits.card.json"
WORDS = json.loads(STORED.read_text())["labels"]


@pytest.fixture
def pixels(cli, rng):
    values = rng.integers(0, 256, (6, 10, 3), np.uint8)
    Image.fromarray(values).save("a.png")
    return values


@pytest.fixture
def echo(model):
    """Gives back its input, whose weights remember a scale of 3."""
    first = source("x", (1, 3, 6, 10))
    first.transform_param.scale = 3
    return model(first, layer("Power", "x", "y"))


def seen(cli, model, *flags):
    return np.array(cli.json("forward", *model, "a.png", *flags)["y"]["values"][0])


def test_flags_win_over_the_card_and_the_card_over_the_model(cli, echo, card, pixels):
    rgb = pixels.transpose(2, 0, 1).astype(float)
    card(echo, mean=[1, 2, 3], channels="RGB")
    mean = np.reshape([1, 2, 3], (3, 1, 1))
    np.testing.assert_array_equal(seen(cli, echo), (rgb - mean) * 3)
    card(echo, mean=[1, 2, 3], channels="rgb", scale="1/4")
    np.testing.assert_array_equal(seen(cli, echo), (rgb - mean) / 4)
    np.testing.assert_array_equal(seen(cli, echo, "--mean", 0, "--channels", "bgr"), rgb[::-1] / 4)
    np.testing.assert_array_equal(seen(cli, echo, "--no-card"), rgb[::-1] * 3)
    Path("other.json").write_text('{"version": 1, "scale": 2}')
    np.testing.assert_array_equal(seen(cli, echo, "--card", "other.json"), rgb[::-1] * 2)
    assert "no such card" in cli.error("forward", *echo, "a.png", "--card", "none.json")
    assert "mean 1,2,3, from net.card.json; scale 2, as given" in cli("forward", *echo, "a.png", "--scale", 2).stderr


def test_a_flag_need_only_fit_with_the_card(cli, echo, card, pixels):
    card(echo, size=4)
    assert seen(cli, echo, "--resize", 5).shape == (3, 4, 4)
    assert "size from net.card.json" in cli.error("forward", *echo, "a.png", "--resize", 3)


def test_a_crop_that_is_turned_and_normalised_by_itself(cli, echo, card, pixels):
    card(echo, crop=[2, 1, 6, 4], size=[3, 4], transpose=True, mean="picture", scale="picture", channels="rgb")
    part = pixels[1:4, 2:6].transpose(2, 1, 0)
    np.testing.assert_allclose(seen(cli, echo), (part - part.mean()) / part.std(), atol=1e-5)
    assert seen(cli, echo, "--no-transpose").shape == (3, 3, 4)
    assert "a.png: the crop" in cli.error("forward", *echo, "a.png", "--crop", "10,0,20,5")
    Image.new("RGB", (8, 8), "white").save("a.png")
    assert not seen(cli, echo).any()


def test_a_transposed_net_gives_upright_maps(cli, model, card, pixels):
    first_rows = layer("Slice", "x", "y rest", slice_param={"axis": 1, "slice_point": [2]})
    net = model(source("x", (1, 3, 10, 6)), first_rows, layer("Silence", "rest", name="silence"))
    card(net, transpose=True, channels="rgb")
    cli("segment", *net, "a.png", "-o", "out.png")
    np.testing.assert_array_equal(Image.open("out.labels.png"), pixels[..., :2].argmax(axis=2))


@pytest.mark.parametrize("keys", [{}, {"transpose": True}, {"mean": "picture", "scale": "picture"}])
def test_enhance_undoes_the_cards_recipe(cli, echo, card, pixels, keys):
    card(echo, crop=[1, 2, 9, 50], **keys)
    cli("enhance", *echo, "a.png", "-o", "out.png")
    np.testing.assert_array_equal(Image.open("out.png"), pixels[2:, 1:9])


def test_the_commands_that_take_no_picture_take_its_size(cli, echo, card):
    path = card(echo, size=[4, 7], transpose=True)
    report = cli.json("inspect", *echo)
    assert (report["inputs"], report["card"]) == ({"x": [1, 3, 7, 4]}, str(path))
    assert cli.json("inspect", *echo, "--shape", "1x3x2x2")["inputs"] == {"x": [1, 3, 2, 2]}
    cli("draw", *echo, "-o", "net.dot")
    assert "1x3x7x4" in Path("net.dot").read_text().replace(" ", "").replace("×", "x")
    card(echo, sise=4)
    for command in "time", "warmup", "compare":
        assert 'did you mean "size"' in cli.error(
            command, *echo, *["--against", "--threads 1"] * (command == "compare")
        )
    assert "sise" in cli.json("inspect", *echo, status=1)["problems"][0]


def test_extract_follows_the_card_and_notices_a_change(cli, echo, card, pixels):
    card(echo, scale=1, transpose=True, size=[6, 10])
    cli("extract", *echo, "a.png", "-o", "out")
    np.testing.assert_array_equal(next(iter(Features("out"))).blobs["y"], pixels.T[::-1])
    card(echo, scale=1, transpose=True, size=[6, 10], interpolation="area")
    assert "preprocessing" in cli.error("extract", *echo, "a.png", "-o", "out")


def test_a_stored_card_of_version_1(cli, bare_digits, tmp_path):
    path = shutil.copy(STORED, bare_digits[1].with_suffix(".card.json"))
    assert [found["classes"][0]["label"] for found in cli.json("classify", *bare_digits, *demo.IMAGES)] == WORDS
    save_card(read_card(path), "again.json")
    assert json.loads(Path("again.json").read_text()) == json.loads(STORED.read_text())
    hidden = cli.json("classify", *bare_digits, demo.IMAGES[0], "--blob", "pool3")
    assert hidden[0]["classes"][0]["label"] is None


def test_a_pickled_net_takes_its_card_along(bare_digits):
    path = Path(shutil.copy(STORED, bare_digits[1].with_suffix(".card.json")))
    pickled = pickle.dumps(caffe.Net(*bare_digits, caffe.TEST))
    path.unlink()
    assert classify(pickle.loads(pickled), demo.IMAGES[7])[0][0].label == "seven"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_card_as_editors_save_it(cli, bare_digits, encoding):
    (bare_digits[1].parent / "lists").mkdir()
    (bare_digits[1].parent / "lists" / "names.txt").write_text("\n".join(WORDS))
    text = '{\r\n"version": 1, "scale": "1/255", "labels": "lists\\\\names.txt", "size": null}\r\n'
    bare_digits[1].with_suffix(".card.json").write_bytes(text.encode(encoding))
    assert cli.json("classify", *bare_digits, demo.IMAGES[3])[0]["classes"][0]["label"] == "three"


@pytest.mark.parametrize(
    "text, words",
    [
        ('{"version": 1, "means": 3}', 'no key "means"; did you mean "mean"'),
        ('{"version": 1, "zzz": 3}', "the keys are size, crop"),
        ('{"version": 1, "output": {"kind": "classes", "blobb": "x"}}', '"output" has no key "blobb"'),
        ('{"version": 1, "output": {"kind": "yolov3"}}', "one of classes"),
        ('{"version": 1, "output": {"kind": "points"}}', "use landmarks"),
        ('{"version": 1, "size": "28"}', '"size": Expected'),
        ('{"version": 1, "size": [0, 28]}', '"size[0]"'),
        ('{"version": 1, "channels": "yuv"}', "expected bgr, rgb or gray"),
        ('{"version": 1, "channels": "rgb"}', "cannot be rgb"),
        ('{"version": 1, "crop": [9, 0, 3, 5]}', "left, a top"),
        ('{"version": 1, "scale": "__import__(1)"}', "expected numbers"),
        ('{"version": 1, "scale": NaN}', "finite"),
        ('{"version": 1, "mean": 1, "mean": 2}', "2 times"),
        ('{"version": 1, "labels": ["a"], "scale": 1}', "net's 10 classes"),
        ('{"version": 1, "mean": "gone.npy"}', "no such file"),
        ('{"version": 1,\n "mean": 1,}', "line 2"),
        ('{"version": 2}', "version is 2"),
        ('{"mean": 1}', 'add "version": 1'),
        ("[]", "JSON object"),
        ("", "not JSON"),
    ],
)
def test_a_wrong_card_is_refused_by_name(cli, bare_digits, text, words):
    bare_digits[1].with_suffix(".card.json").write_text(text)
    error = cli.error("classify", *bare_digits, demo.IMAGES[0])
    assert words in error and "card" in error


@pytest.mark.parametrize("way", ["up", "absolute", "link"])
@pytest.mark.parametrize("key", ["labels", "mean"])
def test_a_card_names_no_file_outside_its_folder(cli, bare_digits, card, way, key):
    Path("private.txt").write_text("secret\n" * 10)
    if way == "link":
        (bare_digits[1].parent / "names.txt").symlink_to(os.path.abspath("private.txt"))
    name = {"up": "../private.txt", "absolute": os.path.abspath("private.txt"), "link": "names.txt"}[way]
    card(bare_digits, **{key: name})
    assert "own folder or below" in cli.error("classify", *bare_digits, demo.IMAGES[0])


def test_no_result_replaces_a_card_or_its_mean(cli, echo, card, pixels):
    np.save("mean.npy", np.ones((3, 6, 10)))
    path = card(echo, mean="mean.npy")
    assert "would be lost" in cli.error("forward", *echo, "a.png", "-o", "mean.npy")
    assert "would be lost" in cli.error("quantize", *echo, "a.png", "-o", path)


def test_an_upgrade_tells_of_the_card_that_stays_behind(cli, digits):
    assert "digits.card.json to" in cli("upgrade", digits[1], "new.caffemodel").stderr


ANY_JSON = st.recursive(
    st.none() | st.booleans() | st.integers(-2, 300) | st.floats() | st.text(max_size=4),
    lambda inner: st.lists(inner, max_size=4),
    max_leaves=6,
)
OUTPUTS = st.fixed_dictionaries(
    {"kind": st.sampled_from(["yolo", "ssd", "points", "rcnn"])},
    optional=dict.fromkeys(["anchors", "strides", "overlap"], ANY_JSON),
)


@settings(derandomize=True, deadline=None, max_examples=200)
@given(st.dictionaries(st.sampled_from(Card.__struct_fields__), ANY_JSON | OUTPUTS, max_size=2))
def test_any_card_is_refused_or_survives_saving(tmp_path_factory, keys):
    path = tmp_path_factory.getbasetemp() / "any.card.json"
    path.write_text(json.dumps({"version": 1} | keys))
    card = None
    with suppress(caffe.CaffeError):
        card = read_card(path)
    if card is not None:
        save_card(card, path)
        assert read_card(path) == card
