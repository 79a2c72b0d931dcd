"""A pass keeps the very memory of a large input that `forward` was given. No later write may reach it."""

import numpy as np
import pytest
from support import layer, make_net, noise, source

SHAPE = 1, 2, 128, 128


@pytest.fixture
def net():
    """With the blob "twice" owed, from its second input."""
    net = make_net(
        source("x", SHAPE), layer("Power", "x", "twice", power_param={"scale": 2}), layer("ReLU", "twice", "y")
    )
    for seed in 1, 2:
        net.forward(x=noise(*SHAPE, seed=seed))
    return net


@pytest.mark.parametrize(
    "write",
    [
        lambda net: net.blobs["x"].data.fill(7),
        lambda net: net.blobs["x"].storage.room(1).array.fill(7),
        lambda net: net.forward(x=np.full(SHAPE, 7), end="x"),
    ],
)
def test_an_owed_blob_comes_from_the_input_of_its_pass(net, write):
    write(net)
    assert np.array_equal(net.blobs["twice"].data, 2 * noise(*SHAPE, seed=2))
    assert (net.forward()["y"] == 14).all()


def test_the_input_reads_as_given_and_the_callers_array_stays_their_own(net):
    x = noise(*SHAPE, seed=3)
    net.forward(x=x)
    x[...] = 0
    assert np.array_equal(net.blobs["x"].data, noise(*SHAPE, seed=3))
    assert np.array_equal(net.blobs["twice"].data, 2 * noise(*SHAPE, seed=3))


def test_a_view_that_is_held_sees_later_inputs(net):
    view = net.blobs["x"].data
    net.forward(x=noise(*SHAPE, seed=3))
    assert np.array_equal(view, noise(*SHAPE, seed=3))


def test_a_layer_may_work_in_place_on_it():
    net = make_net(
        source("x", SHAPE),
        layer("Power", "x", "x", "twice", power_param={"scale": 2}),
        layer("Power", "x", "more", power_param={"shift": 1}),
        layer("ReLU", "more", "y"),
    )
    for seed in range(3):
        x = noise(*SHAPE, seed=seed)
        net.forward(x=x)
    assert np.array_equal(net.blobs["more"].data, 2 * x + 1)
    assert np.array_equal(net.blobs["x"].data, 2 * x)
