"""Layers that users write: in operations, on the host, and as subclasses of the built-in ones."""

import pickle
import sys

import numpy as np
import pytest
from support import assert_close, convolution, layer, make_net, noise, plan_of, source

import caffe_lite as caffe
from caffe_lite import acl, ops
from caffe_lite.core import registry
from caffe_lite.layers.relu import ReLULayer

X = noise(2, 8, 3, 3)


class Gate(caffe.OpsLayer):
    def LayerSetUp(self, bottom, top):
        self.sharpness = 1.0
        self.declare_parameters(((bottom[0].channels,), None))

    def Forward_cpu(self, bottom, top):
        x = bottom[0].value
        (shift,) = self.blob_values()
        top[0].value = x * ops.sigmoid(self.sharpness * x + ops.per_channel(shift, x))


def gate(x, sharpness=1, shift=0):
    return x / (1 + np.exp(-sharpness * x - shift))


class Renamed(ReLULayer):
    pass


class ShiftedInOperations(ReLULayer, caffe.OpsLayer):
    def Forward_cpu(self, bottom, top):
        super().Forward_cpu(bottom, top)
        top[0].value += 1


class ShiftedOnTheHost(ReLULayer):
    def Forward_cpu(self, bottom, top):
        super().Forward_cpu(bottom, top)
        top[0].data[...] += 1


class TwoVerbs(caffe.Layer):
    def Reshape(self, bottom, top):
        top[0].reshape(1)

    def Forward_cpu(self, bottom, top):
        top[0].data[...] = 1

    def Forward_gpu(self, bottom, top):
        top[0].data[...] = 2


@pytest.fixture
def net_with(monkeypatch):
    def build(kind):
        monkeypatch.setitem(registry.creators, "Users", kind)
        return make_net(source("x", X.shape), layer("Users", "x", "y"))

    return build


def test_a_layer_in_operations_runs_on_both_sides(backend, net_with):
    net = net_with(Gate)
    assert_close(net.forward(x=X)["y"], gate(X))
    assert net.placement()["y"].backend == backend
    assert isinstance(net.layer_dict["y"], Gate)
    assert_close(pickle.loads(pickle.dumps(net)).forward(x=X)["y"], gate(X))


def test_its_settings_and_weights_may_change(backend, net_with):
    net = net_with(Gate)
    net.forward(x=X)
    net.layer_dict["y"].sharpness = 3
    assert_close(net.forward()["y"], gate(X, 3))
    net.params["y"][0].data[...] = 2
    assert_close(net.forward()["y"], gate(X, 3, 2))


def test_it_can_be_called_by_hand():
    bottom, top, subject = [caffe.Blob(X.shape)], [caffe.Blob()], Gate()
    bottom[0].data[...] = X
    subject.SetUp(bottom, top)
    subject.Forward_cpu(bottom, top)
    assert_close(top[0].data, gate(X))


def test_it_is_fused_like_a_built_in_layer(backend, monkeypatch):
    monkeypatch.setitem(registry.creators, "Users", Renamed)
    assert "c + y" in plan_of(make_net(source("x", X.shape), convolution("x", "c", 8), layer("Users", "c", "y")))


@pytest.mark.parametrize("kind, shift", [(Renamed, 0), (ShiftedInOperations, 1)])
def test_a_subclass_keeps_its_acceleration_and_its_mask_bit(backend, net_with, kind, shift):
    net = net_with(kind)
    assert_close(net.forward(x=X)["y"], np.maximum(X, 0) + shift)
    assert net.placement()["y"].backend == backend
    with acl.flags(bypass="relu"):
        assert net.placement()["y"].backend == "cpu"


def test_an_override_on_the_host_still_reaches_the_device(backend, net_with):
    net = net_with(ShiftedOnTheHost)
    assert_close(net.forward(x=X)["y"], np.maximum(X, 0) + 1)
    assert (net.profile().upload_bytes > 0) == (backend == "opencl")


def test_forward_gpu_is_called_in_gpu_mode_unless_the_layer_is_bypassed(backend, net_with):
    net = net_with(TwoVerbs)
    assert net.forward()["y"] == {"cpu": 1, "opencl": 2}[backend]
    net.layer_dict["y"].force_bypass_acl_path = True
    assert net.forward()["y"] == 1


def test_a_net_records_through_the_three_acl_methods_once_for_each_shape(device):
    caffe.set_mode_gpu()
    net = make_net(source("x", X.shape), layer("ReLU", "x", "y"))
    verbs = [getattr(acl.ACLOperator, name) for name in ("Forward_cpu", "Bypass_acl", "SetupACLOperator")]
    watched, ran = [verb.__code__ for verb in [*verbs, ReLULayer.Forward_cpu]], []
    sys.setprofile(lambda frame, event, _: event == "call" and frame.f_code in watched and ran.append(frame.f_code))
    try:
        net.forward()
        net.forward()
    finally:
        sys.setprofile(None)
    assert ran == watched


@pytest.mark.parametrize(
    "base, forward, message",
    [
        (caffe.OpsLayer, lambda self, bottom, top: bottom[0].data, "a .value and no .data"),
        (caffe.OpsLayer, lambda self, bottom, top: None, "give a top a .value of shape"),
        (caffe.OpsLayer, lambda self, bottom, top: bottom[0].value.narrow(1, 4, 5), "do not fit axis 1"),
        (caffe.Layer, lambda self, bottom, top: bottom[0].value, "list caffe_lite.OpsLayer among the bases"),
    ],
)
def test_mistakes_are_named(net_with, base, forward, message):
    with pytest.raises(caffe.CaffeError, match=f'layer "y".*{message}'):
        net_with(type("Mistaken", (base,), {"Forward_cpu": forward})).forward()
