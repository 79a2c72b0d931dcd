"""A layer's precision: who chooses it, what really runs, and which maps are rounded."""

import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import assert_close, convolution, layer, make_net, noise, plan_of, source

import caffe_lite as caffe
from caffe_lite.acl.catalogue import all_creators
from caffe_lite.cpu.target import Target, target

NARROW = {"cpu": "bfloat16", "opencl": "float16"}
X = noise(1, 64, 6, 6)


@pytest.fixture(autouse=True)
def dot_products(monkeypatch):
    """With the instruction if the processor has it, and else with its definition."""
    monkeypatch.setattr(Target, "bfloat16_dot", "dot" if "+avx512bf16" in target().features else "portable_dot")


def three_layers():
    caffe.set_random_seed(1)
    dense = {"num_output": 32, "weight_filler": {"type": "xavier"}}
    return make_net(
        source("x", X.shape),
        convolution("x", "a", 64),
        layer("ReLU", "a", "a", "relu"),
        convolution("a", "b", 64),
        layer("InnerProduct", "b", "fc", inner_product_param=dense),
        layer("Softmax", "fc", "y"),
    )


def narrow_layers(net):
    return {name for name in ("a", "b", "fc") if net.placement()[name].precision != "float32"}


def error_of(found, exact):
    return np.abs(found - exact).max() / np.abs(exact).max()


def test_one_layer_is_narrowed_alone_and_none_takes_it_back(backend):
    net = three_layers()
    exact = {name: values.copy() for name, values in net.forward(blobs=["b", "fc"], x=X).items()}
    net.layer_dict["fc"].precision = NARROW[backend]
    assert net.placement()["fc"][::2] == (backend, NARROW[backend])
    assert narrow_layers(net) == {"fc"}
    found = net.forward(blobs=["b", "fc"])
    assert_close(found["b"], exact["b"])
    assert 2e-5 < error_of(found["fc"], exact["fc"]) < 1e-2
    net.layer_dict["fc"].precision = None
    assert_close(net.forward(blobs=["fc"])["fc"], exact["fc"])


def test_a_layer_wins_over_its_net_and_a_net_over_the_process():
    net, other = three_layers(), three_layers()
    caffe.set_precision("bfloat16")
    other.acl.set_precision("float32")
    net.layer_dict["b"].precision = "float32"
    assert (narrow_layers(net), narrow_layers(other)) == ({"a", "fc"}, set())


def test_a_precision_that_the_side_lacks_is_not_used_and_says_why(backend):
    net, lacking = three_layers(), next(dtype for side, dtype in NARROW.items() if side != backend)
    exact = net.forward(x=X)["y"].copy()
    net.layer_dict["b"].precision = lacking
    placement = net.placement()["b"]
    assert placement.precision == "float32"
    assert f"not in {lacking}, since its side has only float32 and {NARROW[backend]}" in placement.reason
    np.testing.assert_array_equal(net.forward()["y"], exact)


def test_a_layer_without_weights_says_why_it_stays_in_float32():
    net = three_layers()
    net.layer_dict["y"].precision = "bfloat16"
    assert net.placement()["y"].precision == "float32"
    assert "not in bfloat16" in net.placement()["y"].reason


def test_an_unknown_precision_is_refused_at_once():
    subject = three_layers().layer_dict["fc"]
    with pytest.raises(caffe.CaffeError, match=r'"fc".*bfloat16.*half'):
        subject.precision = "half"
    assert subject.precision is None


def test_a_map_between_narrow_layers_is_narrow_and_needs_no_conversion_of_its_own(backend):
    net = three_layers()
    net.acl.set_precision(NARROW[backend])
    net.forward(x=X)
    graph = plan_of(net)
    assert NARROW[backend] in graph
    assert graph.lower().count("convert") <= 1  # the input's
    assert net.blobs["a"].data.dtype == np.float32


def test_a_pickle_keeps_a_layers_precision():
    net = three_layers()
    net.layer_dict["b"].precision = "bfloat16"
    copied = pickle.loads(pickle.dumps(net))
    assert narrow_layers(copied) == {"b"}
    np.testing.assert_array_equal(copied.forward(x=X)["y"], net.forward(x=X)["y"])


def test_a_saved_placement_carries_the_precisions(backend, tmp_path):
    net, loaded = three_layers(), three_layers()
    net.layer_dict["b"].precision = NARROW[backend]
    net.save_placement(tmp_path / "placement.json")
    loaded.load_placement(tmp_path / "placement.json")
    assert narrow_layers(loaded) == {"b"}
    np.testing.assert_array_equal(loaded.forward(x=X)["y"], net.forward(x=X)["y"])
    loaded.layer_dict["b"].precision = "float32"
    assert not narrow_layers(loaded)


@settings(max_examples=20, derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.sampled_from([None, *NARROW.values()]), st.booleans()), min_size=7, max_size=7))
def test_any_mixture_of_precisions_and_sides_stays_near_float32(device, choices):
    caffe.set_random_seed(1)
    net = make_net(
        source("x", X.shape),
        convolution("x", "a", 48),
        layer("ReLU", "a", "r"),
        convolution("r", "b", 48, kernel=3),
        layer("Eltwise", "a b", "sum"),
        layer("Concat", "sum r", "joined"),
        layer("Pooling", "joined", "pool", pooling_param={"kernel_size": 2, "stride": 2}),
        convolution("pool", "y", 20),
    )
    exact = net.forward(x=X)["y"].copy()
    net.acl.set_mode_gpu()
    for name, (precision, is_bypassed) in zip(["a", "r", "b", "sum", "joined", "pool", "y"], choices):
        net.layer_dict[name].precision = precision
        net.layer_dict[name].force_bypass_acl_path = is_bypassed
    assert error_of(net.forward()["y"], exact) < 2e-2


def test_a_host_layer_may_keep_a_score_under_the_same_name(monkeypatch):
    class Score(caffe.Layer):
        def Forward_cpu(self, bottom, top):
            self.precision = np.array([0.5, 0.75])

    monkeypatch.setitem(all_creators(), "Score", Score)
    net = make_net(source("x", (1, 2)), layer("Score", "x"))
    assert net.profile().asked_precision == "float32"
    assert net.placement()["Score"].reason == "it runs on the host"
