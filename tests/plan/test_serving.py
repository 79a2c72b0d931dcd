"""`Net.infer`."""

import itertools
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import formulas
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import assert_close, beside, convolution, layer, make_net, noise, source

import caffe_lite as caffe
from caffe_lite.backend.program import Program
from caffe_lite.core import registry


def residual_net(*more):
    return make_net(
        source("x", (1, 16, 4, 4)),
        convolution("x", "conv", 16, 3),
        layer("ReLU", "conv", "conv", "relu"),
        layer("Eltwise", "conv x", "y"),
        *more,
    )


def expected(net, x):
    return np.maximum(formulas.convolve(x, net.params["conv"][0].data, pad=(1, 1)), 0) + x


def test_it_takes_any_shape_and_returns_arrays_of_the_callers_own(backend):
    net, first, second = residual_net(), noise(2, 16, 5, 7), noise(2, 16, 5, 7, seed=1)
    results = net.infer(["conv"], x=first)
    net.infer(x=second)
    assert list(results) == ["y", "conv"]
    assert all(array.flags.owndata for array in results.values())
    assert_close(results["y"], expected(net, first))
    assert_close(results["conv"], expected(net, first) - first)


def test_it_leaves_the_blobs_and_its_arguments_alone(backend):
    net = make_net(
        source("x", (1, 4)), layer("ReLU", "x", "x", "relu"), layer("TanH", "x", "t"), layer("Exp", "t", "y")
    )
    net.forward(x=[[1, -1, 2, -2]])
    x = -np.ones((3, 5), np.float32)
    assert_close(net.infer(x=x)["y"], np.ones((3, 5)))
    assert_close(x, -np.ones((3, 5)))
    assert_close(net.blobs["t"].data, np.tanh([[1, 0, 2, 0]]))
    assert_close(net.blobs["y"].data, np.exp(np.tanh([[1, 0, 2, 0]])))


def test_threads_with_changing_sizes_all_get_their_own_answers(backend):
    net = residual_net()
    inputs = [noise(1 + seed % 2, 16, 3 + seed % 11, 4 + seed % 7, seed=seed) for seed in range(96)]
    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(lambda x: net.infer(x=x)["y"], inputs))
    for x, y in zip(inputs, results):
        assert_close(y, expected(net, x), 1e-4)


def test_calls_overlap_with_each_other_and_with_forward(monkeypatch):
    net, x = residual_net(), noise(1, 16, 4, 4)
    calls = [lambda: net.infer(x=x)["y"], lambda: net.infer(x=x)["y"], lambda: net.forward(x=x)["y"]]
    for call in calls:
        call()
    all_running, run = threading.Barrier(len(calls), timeout=60), Program.run
    monkeypatch.setattr(Program, "run", lambda *arguments: (all_running.wait(), run(*arguments)))
    with ThreadPoolExecutor(len(calls)) as pool:
        for result in [pool.submit(call) for call in calls]:
            assert_close(result.result(), expected(net, x), 1e-4)


def test_calls_take_turns_in_a_users_host_layer(backend, monkeypatch):
    class Remembering(caffe.Layer):
        def Reshape(self, bottom, top):
            self.remembered = bottom[0].data.copy()
            top[0].ReshapeLike(bottom[0])

        def Forward_cpu(self, bottom, top):
            time.sleep(0.002)  # lets other threads in, if they may
            top[0].data[...] = self.remembered

    monkeypatch.setitem(registry.creators, "Remembering", Remembering)
    net = residual_net(layer("Remembering", "y", "same"), layer("AbsVal", "same", "z"))
    inputs = [noise(1, 16, 3 + seed % 3, 4, seed=seed) for seed in range(24)]
    with ThreadPoolExecutor(6) as pool:
        results = list(pool.map(lambda x: net.infer(x=x)["z"], inputs))
    for x, z in zip(inputs, results):
        assert_close(z, np.abs(expected(net, x)), 1e-4)


def test_an_edited_weight_reaches_the_next_call(backend):
    net, x = residual_net(), noise(1, 16, 4, 4)
    net.infer(x=x)
    net.params["conv"][0].data[...] = 0
    assert_close(net.infer(x=x)["y"], x)


@pytest.mark.parametrize(
    "arguments, message",
    [
        ({}, "do not match the net's inputs"),
        ({"x": noise(1, 16, 4, 4), "z": 1}, "do not match the net's inputs"),
        ({"x": "cat.jpg"}, "array of numbers"),
        ({"x": noise(1, 3, 4, 4)}, 'layer "conv".*16 channels'),
    ],
)
def test_bad_input_is_refused_and_the_next_call_works(arguments, message):
    net, x = residual_net(), noise(1, 16, 4, 4)
    with pytest.raises(caffe.CaffeError, match=message):
        net.infer(**arguments)
    assert_close(net.infer(x=x)["y"], expected(net, x), 1e-4)


class Loading(caffe.Layer):
    """Stands between two stages, and does what `meanwhile` says there."""

    meanwhile = staticmethod(lambda: None)

    def reshape(self, bottom, top):
        top[0].reshape(*bottom[0].shape)

    def forward(self, bottom, top):
        self.meanwhile()
        top[0].data[...] = bottom[0].data


def python(name, bottom, top):
    return layer("Python", bottom, top, python_param={"module": __name__, "layer": name})


def two_factors(between, factor):
    layers = source("x", (1, 1)), layer("Scale", "x", "a"), between, layer("Scale", "b", "y")
    return make_net(*layers, weights={"a": [[factor]], "y": [[factor]]})


@pytest.mark.parametrize("through", ["itself", "a net that shares them"])
def test_a_call_ends_with_the_weights_that_it_began_with(backend, tmp_path, through):
    net, loader = (two_factors(python("Loading", "a", "b"), 2) for _ in range(2))
    loader.share_with(net)
    two_factors(python("Loading", "a", "b"), 3).save(tmp_path / "new")
    net.layer_dict["b"].meanwhile = lambda: (net if through == "itself" else loader).copy_from(tmp_path / "new")
    assert [net.infer(x=[[1]])["y"].item() for _ in range(2)] == [4, 9]


def test_calls_beside_copy_from_never_mix_old_weights_and_new(tmp_path, frequent_switches):
    layers = source("x", (1, 1)), layer("Scale", "x", "a"), source("split", (1,)), layer("Scale", "a", "y")
    for factor in 2, 3:
        (net := make_net(*layers, weights={"a": [[factor]], "y": [[factor]]})).save(tmp_path / str(factor))
    answers, factors = set(), itertools.cycle("23")
    beside(
        lambda: net.copy_from(tmp_path / next(factors)),
        lambda: answers.add(net.infer(x=[[1]], split=[0])["y"].item()),
        300,
    )
    assert answers <= {4, 9}


class Anchors(caffe.Layer):
    """It fills its top only when the size changes."""

    def setup(self, bottom, top):
        self.top, self.size = top[0], None

    def reshape(self, bottom, top):
        assert top[0] is self.top
        if bottom[0].count != self.size:
            self.size = bottom[0].count
            top[0].reshape(self.size)
            top[0].data[...] = np.arange(self.size)

    def forward(self, bottom, top):
        pass


@settings(derandomize=True, deadline=None, max_examples=30)
@given(calls=st.lists(st.tuples(st.sampled_from(["infer", "forward"]), st.integers(1, 3)), max_size=6))
def test_a_python_layer_finds_its_tops_as_it_left_them(calls):
    net, shown = make_net(source("x", (2,)), python("Anchors", "x", "y")), 2
    for method, size in calls:
        if method == "forward":
            net.blobs["x"].reshape(shown := size)
        assert getattr(net, method)(x=np.zeros(size))["y"].tolist() == list(range(size))
        assert net.blobs["y"].data.tolist() == list(range(shown))


def test_what_a_script_writes_to_such_a_top_counts():
    net = make_net(source("x", (2,)), python("Anchors", "x", "y"))
    net.infer(x=np.zeros(2))
    net.blobs["y"].data[...] = 7
    assert net.infer(x=np.zeros(2))["y"].tolist() == [7, 7]
