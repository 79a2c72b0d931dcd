"""Scales are saved and copied with a net, and never meet other weights than those that they were measured with."""

import copy
import json
import pickle
from pathlib import Path

import numpy as np
import pytest
from quantized_nets import WEIGHTED, answer, block_net, distance, in_int8, quantized, samples
from support import assert_close, layer

import caffe_lite as caffe
from caffe_lite import demo
from caffe_lite.core import registry
from caffe_lite.tools.classification import classify
from caffe_lite.tools.nets.blueprint import Blueprint
from caffe_lite.tools.preprocessing import Preprocessing

STORED = Path(__file__).parents[1] / "stored"


@pytest.fixture
def saved(tmp_path):
    quantized().save_placement(tmp_path / "fast.json")
    return tmp_path / "fast.json"


def test_a_saved_placement_needs_no_samples(saved):
    net = block_net()
    net.load_placement(saved)
    assert np.array_equal(answer(net), answer(quantized()))
    assert "errs by" in net.placement()["wide"].reason


def test_a_loaded_placement_saves_as_the_same_file(saved, tmp_path):
    net = block_net()
    net.load_placement(saved)
    net.save_placement(tmp_path / "again.json")
    assert (tmp_path / "again.json").read_bytes() == saved.read_bytes()


def test_a_stored_placement_opens():
    net = caffe.Net(str(demo.PROTOTXT), caffe.TEST, weights=str(demo.CAFFEMODEL))
    net.load_placement(STORED / "digits_int8.json")
    assert in_int8(net) == list(net.params)
    guesses = [classify(net, image, Preprocessing(scale=1 / 255))[0][0].number for image in demo.IMAGES]
    assert guesses == list(range(10))


@pytest.mark.parametrize(
    "copied", [copy.deepcopy, lambda net: pickle.loads(pickle.dumps(net)), lambda net: Blueprint.of(net).build()]
)
def test_a_copy_has_the_scales(copied):
    assert np.array_equal(answer(copied(quantized())), answer(quantized()))


def test_other_scales_make_another_model_for_extract():
    other = block_net()
    other.quantize(samples(first=20))
    assert len({Blueprint.of(net).digest() for net in (block_net(), quantized(), quantized(), other)}) == 3


def test_a_placement_for_other_weights_is_refused(saved):
    net = block_net(seed=2)
    with pytest.raises(caffe.CaffeError, match=r"first.*fast\.json was made for others"):
        net.load_placement(saved)
    assert in_int8(net) == []


class PassLayer(caffe.Layer):
    def Reshape(self, bottom, top):
        pass

    def Forward_cpu(self, bottom, top):
        pass


@pytest.mark.parametrize("between", [[], [layer("TestPass", "pooled", "pooled", "host")]], ids=["one stage", "two"])
@pytest.mark.parametrize("edited", ["first", "depthwise"])
def test_an_edit_returns_that_layer_and_the_later_ones_to_float32(edited, between, monkeypatch, tmp_path):
    monkeypatch.setitem(registry.creators, "TestPass", PassLayer)
    net, plain = quantized(between=between), block_net()
    before = answer(net)
    for each in net, plain:
        each.params[edited][0].data[...] *= 64
    with pytest.warns(caffe.CaffeWarning, match="runs in float32"):
        assert distance(answer(net), answer(plain)) < 0.05
    assert in_int8(net) == WEIGHTED[: WEIGHTED.index(edited)]
    with pytest.raises(caffe.CaffeError, match="call quantize again"):
        net.save_placement(tmp_path / "stale.json")
    net.params[edited][0].data[...] /= 64
    assert np.array_equal(answer(net), before)


def test_weights_that_are_loaded_later_do_not_meet_the_scales(tmp_path):
    net, other = quantized(), block_net(seed=2)
    other.save(tmp_path / "other.caffemodel")
    net.copy_from(tmp_path / "other.caffemodel")
    with pytest.warns(caffe.CaffeWarning, match="runs in float32"):
        assert_close(answer(net), answer(other))


def test_an_edited_setting_does_not_meet_the_scales():
    def with_gain(net):
        net.layer_dict["gain"].layer_param.power_param.scale = 50
        return net

    between = [layer("Power", "pooled", "pooled", "gain")]
    net, plain = with_gain(quantized(between=between)), with_gain(block_net(between=between))
    with pytest.warns(caffe.CaffeWarning, match="runs in float32"):
        assert distance(answer(net), answer(plain)) < 0.05


@pytest.mark.parametrize(
    "damage",
    [
        lambda part: part.pop("fingerprints"),
        lambda part: part["encodings"].pop(),
        lambda part: part["encodings"].insert(0, "not base64!"),
        lambda part: part["encodings"].insert(0, "AAAAAAAAAAAAAAAA"),
        lambda part: part["encodings"].insert(0, ""),
        lambda part: part.update(bottoms=[]),
    ],
)
def test_damaged_scales_are_refused(saved, damage):
    content = json.loads(saved.read_text())
    damage(content["int8"])
    saved.write_text(json.dumps(content))
    with pytest.raises(caffe.CaffeError, match="damaged"):
        block_net().load_placement(saved)


def test_the_saved_weights_are_the_original_ones(tmp_path):
    quantized().save(tmp_path / "after")
    block_net().save(tmp_path / "before")
    assert (tmp_path / "after").read_bytes() == (tmp_path / "before").read_bytes()
