"""Blobs and layers without a net, and layers that users add."""

import formulas
import numpy as np
import pytest
from support import assert_close, layer, make_net, small_net, source

import caffe_lite as caffe
from caffe_lite.core import registry
from caffe_lite.core.weights import Weights
from caffe_lite.layers.relu import ReLULayer


@pytest.fixture(autouse=True)
def own_registry(monkeypatch):
    monkeypatch.setattr(registry, "creators", dict(registry.creators))


def test_set_up_reshape_and_forward_by_hand(backend, rng):
    param = {"num_output": 5, "kernel_size": [3], "weight_filler": {"type": "xavier"}}
    subject, bottom, top = (
        caffe.create_layer(layer("Convolution", convolution_param=param)),
        [caffe.Blob(1, 4, 6, 6)],
        [caffe.Blob()],
    )
    subject.LayerSetUp(bottom, top)
    for side in 6, 9, 9:
        bottom[0].reshape(2, 4, side, side)
        bottom[0].data[...] = rng.standard_normal(bottom[0].shape)
        subject.blobs[0].data[0] += 1
        subject.Reshape(bottom, top)
        subject.Forward_cpu(bottom, top)
        assert_close(top[0].data, formulas.convolve(bottom[0].data, subject.blobs[0].data))


def test_an_overridden_forward_is_called_on_every_pass(backend):
    calls = []

    @caffe.register_layer("ReLU")
    class ShiftedLayer(ReLULayer):
        def Forward_cpu(self, bottom, top):
            calls.append(bottom[0].shape)
            super().Forward_cpu(bottom, top)
            top[0].data[...] += 1

    net = make_net(source("x", (1, 2)), layer("ReLU", "x", "y"), layer("Scale", "y", "z"))
    for _ in range(3):
        assert net.forward(x=[[-3, 3]])["z"].tolist() == [[1, 4]]
    assert len(calls) == 3


def test_a_reshaped_parameter_is_refused_before_a_kernel_reads_it():
    net = small_net()
    net.forward()
    net.params["conv"][0].reshape(2, 2)
    with pytest.raises(caffe.CaffeError, match='"conv".*shapes'):
        net.forward()


def test_an_unstored_blob_keeps_the_weights_of_its_pass(rng):
    net, x = small_net(), rng.standard_normal((1, 16, 12, 12), dtype=np.float32)
    weights = net.params["conv"][0].data[:]
    want = formulas.convolve(x, weights)
    net.forward(x=x)
    weights[...] = 0
    net.blobs["x"].data[...] = 0
    assert_close(net.blobs["conv"].data, want)


def test_reading_every_blob_once_does_not_keep_them_stored():
    net = small_net()
    assert all(blob.data.size for blob in [*net.blobs.values(), *net.params["conv"]])
    net.forward()
    assert net.blobs["conv"].storage.debt is None
    net.forward()
    assert net.blobs["conv"].storage.debt is not None
    assert isinstance(net.params["conv"][0].storage.state, Weights)


@pytest.mark.parametrize("shape", [(-1, 2), (1 << 16, 1 << 16), (1,) * 33, (0, 1 << 40, 1 << 40)])
def test_a_shape_past_the_limits_is_refused(shape):
    with pytest.raises(caffe.CaffeError):
        caffe.Blob(*shape)
