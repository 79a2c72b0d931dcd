"""Python layers. This module is the one that the nets import."""

import sys

import numpy as np
import pytest
from support import assert_close, layer, make_net, source

import caffe_lite as caffe
from caffe_lite.proto.caffe_pb2 import NetParameter

X = np.array([[1, -2, 3], [-4, 5, -6]], np.float32)


class Gain(caffe.Layer):
    def setup(self, bottom, top):
        self.blobs.add_blob(1)
        self.blobs[0].data[0] = float(self.param_str_ or 2)

    def reshape(self, bottom, top):
        top[0].reshape(*bottom[0].shape)

    def forward(self, bottom, top):
        top[0].data[...] = bottom[0].data * self.blobs[0].data


class Differentiable(Gain):
    def backward(self, top, propagate_down, bottom):
        bottom[0].diff[...] = top[0].diff * self.blobs[0].data * propagate_down[0]


class TakesEveryName(Gain):
    def setup(self, bottom, top):
        super().setup(bottom, top)
        for name in {*dir(caffe.Layer), "top", "state", "layer_param"} - {"setup", "reshape"}:
            if not name.startswith("_"):
                setattr(self, name, "mine")


class OwnConstructor(Gain):
    def __init__(self):
        self.calls = []


class ChainedConstructor(Gain):
    def __init__(self, *args):
        super().__init__(*args)


def factory(param):
    raise AssertionError("a function that a prototxt names was called")


def python(cls, module=__name__, bottoms="x", **fields):
    return layer("Python", bottoms, "y", python_param={"module": module, "layer": cls, **fields})


@pytest.mark.parametrize("cls", ["Gain", "TakesEveryName", "OwnConstructor", "ChainedConstructor"])
def test_ways_to_write_the_class(cls, backend, tmp_path):
    net = make_net(source("x", X.shape), python(cls, param_str="3"), layer("ReLU", "y", "z"))
    assert_close(net.forward(x=X)["z"], np.maximum(3 * X, 0))
    assert isinstance(net.layer_dict["y"], Gain)
    assert [placement.backend for placement in net.placement().values()][1:] == ["cpu", backend]
    net.save(tmp_path / "w")
    net.params["y"][0].data[0] = 0
    net.copy_from(tmp_path / "w")
    assert_close(net.forward()["z"], np.maximum(3 * X, 0))


@pytest.mark.parametrize("phase, name", [(caffe.TRAIN, "TRAIN"), (caffe.TEST, "TEST")])
def test_the_phase_is_the_integer_and_prints_as_its_name(phase, name):
    found = make_net(source("x", (1,)), python("Gain"), phase=phase).layers[1].phase
    assert (found, {phase: "key"}[found], str(found)) == (phase, "key", name)


def test_backward_is_the_users_or_an_error():
    net = make_net(source("x", X.shape), python("Differentiable"), force_backward=True)
    net.forward(x=X)
    assert_close(net.backward(y=X)["x"], 2 * X)
    net = make_net(source("x", X.shape), python("Gain"), force_backward=True)
    net.forward(x=X)
    with pytest.raises(caffe.CaffeError, match=r'"y".*backward is not implemented'):
        net.backward(y=X)


@pytest.mark.parametrize(
    "param, also, message",
    [
        (python("Gain", "no_such.module"), ImportError, "no_such.module.*PYTHONPATH"),
        (python("Gian"), AttributeError, 'did you mean "Gain"'),
        (python("X"), RuntimeError, "derived from"),
        (python("factory"), RuntimeError, 'derived from .* "factory" is none$'),
        (python("environ", "os"), RuntimeError, 'derived from .* "environ" is none$'),
        (python("Gain", ".relative"), RuntimeError, "needs a module"),
    ],
)
def test_a_class_that_cannot_be_had(param, also, message):
    with pytest.raises(caffe.CaffeError, match=f'layer "y".*{message}') as caught:
        make_net(source("x", (1,)), param)
    assert isinstance(caught.value, also)


def test_refusing_imports_nothing(tmp_path, monkeypatch):
    (tmp_path / "from_a_stranger.py").write_text("")
    monkeypatch.syspath_prepend(tmp_path)
    definition = NetParameter(layer=[source("x", (1,)), python("Any", "from_a_stranger")])
    with pytest.raises(caffe.CaffeError, match=r"not allowed.*from_a_stranger"):
        caffe.Net(definition, allow_python_layers=False)
    assert "from_a_stranger" not in sys.modules


@pytest.mark.parametrize("allow", [True, False])
def test_faster_rcnns_proposal_layer_is_built_in(allow, rng):
    inputs = {"scores": rng.random((1, 18, 4, 4)), "deltas": np.zeros((1, 36, 4, 4)), "info": np.array([[64, 64, 1]])}
    proposal = python("ProposalLayer", "rpn.proposal_layer", list(inputs), param_str="'feat_stride': 16")
    definition = NetParameter(layer=[*(source(name, x.shape) for name, x in inputs.items()), proposal])
    boxes = caffe.Net(definition, allow_python_layers=allow).forward(**inputs)["y"]
    assert boxes.shape[1] == 5 and boxes.min() == 0 and boxes.max() == 63
