"""A plan's key holds all that it depends on and nothing else, and a plan's memory goes when the plan does."""

import gc
import sys
import tracemalloc

import formulas
import numpy as np
import pytest
from support import assert_close, convolution, layer, make_net, needs_posix, noise, run_python, source

import caffe_lite as caffe
from caffe_lite import acl
from caffe_lite.core import registry
from caffe_lite.plan import stage

SHAPE = 2, 8, 4, 4


def steady(*layers, shape=SHAPE):
    net = make_net(source("x", shape), *layers)
    for _ in range(3):
        net.forward(x=noise(*shape) + 5)
    return net


def calls_made_by(action):
    events = []
    sys.setprofile(lambda *_: events.append(None))
    try:
        action()
    finally:
        sys.setprofile(None)
    return len(events)


def test_a_changed_attribute_takes_effect(backend):
    net = steady(convolution("x", "c", 8), layer("BatchNorm", "c", "y"))
    net.layer_dict["y"].use_global_stats = False
    assert_close(net.forward()["y"].std((0, 2, 3)), np.ones(8), 1e-3)


def test_an_edit_of_layer_param_takes_effect_where_caffe_reads_it_on_every_pass(backend):
    net = steady(layer("Power", "x", "negative", power_param={"scale": -1}), layer("ReLU", "negative", "y"))
    net.layer_dict["y"].layer_param.relu_param.negative_slope = 0.5
    assert_close(net.forward()["y"], -0.5 * net.blobs["x"].data)


def test_a_blob_is_settled_with_the_settings_and_weights_of_its_pass(backend):
    net = steady(convolution("x", "c", 8), layer("ReLU", "c", "r"), layer("TanH", "r", "y"))
    expected = np.maximum(formulas.convolve(net.blobs["x"].data, net.params["c"][0].data), 0)
    net.layer_dict["r"].layer_param.relu_param.negative_slope = 0.5
    net.params["c"][0].data[...] = 0
    assert_close(net.blobs["r"].data, expected)


def test_a_forward_cpu_put_on_a_layer_or_its_class_is_called_until_it_is_removed(monkeypatch):
    net, calls = steady(convolution("x", "c", 8), layer("ReLU", "c", "y")), []
    relu = net.layer_dict["y"]
    relu.Forward_cpu = lambda bottom, top: calls.append("layer")
    net.forward()
    net.forward()
    del relu.Forward_cpu
    net.forward()
    monkeypatch.setattr(type(relu), "Forward_cpu", lambda *_: calls.append("class"), raising=False)
    net.forward()
    assert calls == ["layer", "layer", "class"]


def test_a_reshaped_parameter_is_refused():
    net = steady(convolution("x", "y", 8))
    net.params["y"][0].reshape(2, 2)
    with pytest.raises(caffe.CaffeError, match="expected weights of shapes"):
        net.forward()


def test_a_weight_that_a_host_layer_writes_is_used_in_the_same_pass(backend, monkeypatch):
    class MeanAsWeights(caffe.Layer):
        def LayerSetUp(self, bottom, top):
            self.blobs.add_blob(8, 8, 1, 1)

        def Forward_cpu(self, bottom, top):
            self.blobs[0].data[...] = bottom[0].data.mean()

    monkeypatch.setitem(registry.creators, "MeanAsWeights", MeanAsWeights)
    net = steady(layer("MeanAsWeights", "x", param=[{"name": "w"}]), convolution("x", "y", 8, tied="w"))
    assert [net.forward(x=np.full(SHAPE, value))["y"].flat[0] for value in (1, 2, 3)] == [8, 32, 72]


@pytest.mark.parametrize("channels", [4, 8])
@pytest.mark.parametrize("size", [(12, 12), (4, 6, 6)])
def test_a_convolution_and_a_deconvolution_can_share_weights(backend, channels, size):
    x, weights = noise(1, channels, *size), [noise(8, channels, *[3] * len(size))]
    results = []
    for tied in "", "w":
        net = make_net(
            source("x", x.shape),
            convolution("x", "code", 8, 3, tied=tied),
            convolution("code", "y", channels, 3, kind="Deconvolution", tied=tied),
            weights={"code": weights, "y": weights},
        )
        results.append(net.forward(x=x)["y"])
    assert_close(*results)


def test_other_nets_and_idle_calls_do_not_slow_a_pass():
    other = steady(convolution("x", "y", 8))
    net = steady(*(convolution(f"c{n - 1}" if n else "x", f"c{n}", 8) for n in range(40)))
    before = calls_made_by(net.forward)
    caffe.set_mode_cpu()
    other.params["y"][0].data[...] = 1
    other.layer_dict["y"].force_bypass_acl_path = True
    other.forward()
    assert calls_made_by(net.forward) < 1.5 * before


def test_recording_is_linear_in_the_bottoms_of_a_concat():
    def calls_for(count):
        names = [f"part{n}" for n in range(count)]
        parts = [layer("ReLU", "x", name) for name in names]
        return calls_made_by(make_net(source("x", SHAPE), *parts, layer("Concat", names, "y")).forward)

    calls_for(2)  # loads the kernels
    assert calls_for(400) < 4.4 * calls_for(100)


def test_packed_weights_go_with_their_plans(monkeypatch):
    monkeypatch.setattr(stage, "_SPARE_BYTES", 0)
    net = make_net(source("x", (1, 256, 1, 1)), convolution("x", "y", 256, 3))

    def run(algorithm, *sides):
        with acl.flags(algorithm=algorithm):
            for side in sides:
                net.blobs["x"].reshape(1, 256, side, side)
                net.forward()
        gc.collect()

    def packed_bytes():
        forms = net.params["y"][0].storage.freeze((256, 256, 3, 3))._forms.values()
        return sum(form().nbytes for form in forms if form() is not None)

    run("winograd", 4, 8, 14, 28)
    with_winograd = packed_bytes()
    run("direct", 5, 6, 7)
    assert packed_bytes() < 1.1 * 4 * net.params["y"][0].count < with_winograd


def test_edits_leave_no_old_weights_behind():
    net = steady(convolution("x", "y", 256, 3), shape=(1, 256, 4, 4))
    tracemalloc.start()
    try:
        for value in range(12):
            net.params["y"][0].data[...] = value
            net.forward()
        held, _ = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert held < 6 * 4 * net.params["y"][0].count


@pytest.mark.parametrize("channels, side", [(1, 30_000), (64, 4_000)], ids=["input", "output"])
@needs_posix
def test_a_net_works_again_after_a_failed_allocation(channels, side):
    run_python(f"""
        import resource
        import pytest
        from support import assert_close, convolution, make_net, noise, source

        x = noise(1, 1, 8, 8)
        net = make_net(source("x", x.shape), convolution("x", "y", {channels}))
        expected = net.forward(x=x)["y"].copy()
        resource.setrlimit(resource.RLIMIT_AS, (3 << 30, 3 << 30))
        with pytest.raises(MemoryError):
            net.blobs["x"].reshape(1, 1, {side}, {side})
            net.forward()
        net.blobs["x"].reshape(*x.shape)
        assert_close(net.forward(x=x)["y"], expected)
    """)


@pytest.mark.parametrize("seed", range(8))
def test_whatever_happens_between_steady_passes_each_blob_reads_as_the_last_pass_left_it(seed):
    net = steady(*(layer("Power", f"p{n - 1}" if n else "x", f"p{n}", power_param={"shift": 1}) for n in range(5)))
    rng, held = np.random.default_rng(seed), []
    disturbances = [
        lambda name: net.blobs[name].read(),
        lambda name: net.blobs[name].data.fill(-1),
        lambda name: held.append(net.blobs[name].data),
        lambda name: held.clear(),
        lambda name: net.blobs[name].reshape(1),
        lambda name: net.forward([name]),
        lambda name: net.forward(end=name, x=noise(*SHAPE)),
    ]
    for step in range(60):
        disturbances[rng.integers(len(disturbances))](f"p{rng.integers(5)}")
        for repeat in range(rng.integers(1, 5)):
            x = np.full(SHAPE, 10 * step + repeat, np.float32)
            net.forward(x=x)
        if rng.random() < 0.4:
            assert [net.blobs[f"p{n}"].read().tolist() for n in range(5)] == [(x + n + 1).tolist() for n in range(5)]
