"""Where Caffe's arithmetic is exact, a faster way must not round."""

import numpy as np
import pytest
from support import convolution, layer, make_net, noise, plan_of, source

import caffe_lite as caffe
from caffe_lite import dnn, ops
from caffe_lite.core import registry
from caffe_lite.plan.passes import affine
from caffe_lite.proto.caffe_pb2 import NetParameter

SHAPE = 1, 32, 48, 48
FLAT = np.broadcast_to(noise(1, 32, 1, 1), SHAPE)
INSIDE = np.s_[..., 6:-6, 6:-6]  # out of the padding's reach
MASK = layer("Pooling", "b", "y mask", pooling_param={"kernel_size": 2, "stride": 2})


class Same(caffe.Layer):
    def reshape(self, bottom, top):
        top[0].reshape(*bottom[0].shape)

    def forward(self, bottom, top):
        top[0].data[...] = bottom[0].data


BEFORE_THE_MASK = {
    "3 x 3": [convolution("x", "b", 32, 3)],
    "5 x 5, further up": [convolution("x", "a", 32, 5), layer("ReLU", "a", "a", "relu"), convolution("a", "b", 32)],
    "strided": [convolution("x", "b", 64, 5, stride=2)],
    "in groups": [convolution("x", "b", 64, 3, groups=2)],
    "deconvolution": [convolution("x", "b", 32, 3, kind="Deconvolution")],
    "in another stage": [
        convolution("x", "a", 32, 3),
        layer("Python", "a", "b", python_param={"module": __name__, "layer": "Same"}),
    ],
}


def assert_points_to_first_pixels(mask):
    rows, columns = np.indices(mask.shape[2:])
    assert (mask == 2 * rows * 2 * mask.shape[3] + 2 * columns)[INSIDE].all()


@pytest.mark.parametrize("name", BEFORE_THE_MASK)
def test_a_mask_points_to_the_first_of_equal_values(backend, name):
    net = make_net(source("x", SHAPE), *BEFORE_THE_MASK[name], MASK)
    assert_points_to_first_pixels(net.infer(x=FLAT)["mask"])
    net.after_forward(lambda position: None)  # each layer is then planned alone
    assert_points_to_first_pixels(net.forward(x=FLAT)["mask"])


def test_so_does_the_mask_of_a_users_layer(backend, monkeypatch):
    class Mask(caffe.OpsLayer):
        def Reshape(self, bottom, top):
            top[0].reshape(1, 32, 24, 24)

        def Forward_cpu(self, bottom, top):
            top[0].value = ops.positions_of_maxima(bottom[0].value, ops.Window((2, 2), (2, 2)), (24, 24))

    monkeypatch.setitem(registry.creators, "Mask", Mask)
    net = make_net(source("x", SHAPE), convolution("x", "b", 32, 3), layer("Mask", "b", "mask"))
    assert_points_to_first_pixels(net.forward(x=FLAT)["mask"])


def test_an_argmax_over_pixels_finds_the_last_of_equal_ones():
    argmax = layer("ArgMax", "b", "y", argmax_param={"axis": 3})
    net = make_net(source("x", SHAPE), convolution("x", "b", 32, 3, pad=[0]), argmax)
    assert (net.forward(x=FLAT)["y"] == 45).all()


def test_the_layers_after_and_beside_a_mask_keep_winograd():
    net = make_net(
        source("x", SHAPE),
        convolution("x", "b", 32, 3),
        MASK,
        convolution("y", "after", 64, 3),
        convolution("x", "beside", 32, 3),
    )
    assert plan_of(net).count("winograd") == 2


@pytest.mark.parametrize("before", [[], [convolution("x", "x1", 8, weight_filler={"value": 0.125})]])
@pytest.mark.parametrize("after", [layer("Scale", "y", "z", scale_param={"bias_term": True}), convolution("y", "z", 4)])
def test_a_channel_that_never_varies_is_normalised_to_0(backend, before, after):
    statistics = [np.full(8, 255), np.zeros(8), np.ones(1)]
    norm = layer("BatchNorm", "x1" if before else "x", "y")
    net = make_net(source("x", (1, 8, 4, 4)), *before, norm, after, weights={"y": statistics})
    assert not net.forward(x=np.full((1, 8, 4, 4), 255))["z"].any()


def test_planning_looks_at_each_of_a_run_of_scales_a_few_times(monkeypatch):
    looks, step_on = [], affine.step_on
    monkeypatch.setattr(affine, "step_on", lambda *given: looks.append(1) or step_on(*given))
    make_net(source("v0", (1, 8, 2, 2)), *(layer("Scale", f"v{n}", f"v{n + 1}") for n in range(200))).forward()
    assert 200 <= len(looks) < 5 * 200


@pytest.mark.parametrize("operation, result", [("SUM", 5), ("MAX", 3)])
def test_eltwise_in_place_is_refused_where_caffe_would_drop_a_bottom(operation, result):
    layers = (
        source("a", (1, 1)),
        source("b", (1, 1)),
        layer("Eltwise", "a b", "a", "join", eltwise_param={"operation": operation}),
    )
    with pytest.raises(caffe.CaffeError, match='"join".*cannot work in place'):
        make_net(*layers)
    as_opencv = dnn.readNetFromCaffe(str(NetParameter(layer=layers)).encode())
    as_opencv.setInput(np.float32([[3]]), "a")
    as_opencv.setInput(np.float32([[2]]), "b")
    assert as_opencv.forward().item() == result
