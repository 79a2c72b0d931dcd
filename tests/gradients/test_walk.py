"""Which layers a backward pass visits, what it leaves behind, and what it refuses."""

import copy
import runpy
import subprocess
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from support import assert_close, layer, make_net, source

import caffe_lite as caffe
from caffe_lite import demo
from caffe_lite.core import registry
from caffe_lite.errors import CaffeError, CaffeWarning
from caffe_lite.layers.relu import ReLULayer
from caffe_lite.plan.run import Run

X = np.array([[1.0, -2.0, 3.0], [-4.0, 5.0, 6.0]])
ONES = np.ones_like(X)


def times(factor, bottom, top, **fields):
    return layer("Scale", bottom, top, scale_param={"filler": {"value": factor}}, **fields)


def forced(*layers, **fields):
    return make_net(source("x", X.shape), *layers, force_backward=True, **fields)


FROZEN = {"param": [{"lr_mult": 0}]}
# For x -> a (times 2) -> b (times 3) -> c (times 5): the layers' settings, force_backward, and the diffs of x, a and b.
NEEDS = {
    "a loss reaches down to the first parameters": ({}, {}, {"loss_weight": [2]}, False, (0, 30, 10)),
    "frozen layers at the start are left out": (FROZEN, {}, {"loss_weight": [1]}, False, (0, 0, 5)),
    "a frozen layer in the middle passes it on": ({}, FROZEN, {"loss_weight": [1]}, False, (0, 15, 5)),
    "propagate_down stops it": ({}, {"propagate_down": [False]}, {"loss_weight": [1]}, False, (0, 0, 5)),
    "propagate_down reaches an input": ({"propagate_down": [True]}, {}, {"loss_weight": [1]}, False, (30, 15, 5)),
    "layers above the loss are left out": ({}, {"loss_weight": [1]}, {}, False, (0, 3, 1)),
    "no loss": ({}, {}, {}, False, (0, 0, 0)),
    "force_backward wins": (FROZEN, {"propagate_down": [False]}, {"loss_weight": [1]}, True, (30, 15, 5)),
    "two losses add up": ({"loss_weight": [0.5]}, {}, {"loss_weight": [1]}, True, (31, 15.5, 5)),
}


@pytest.mark.filterwarnings("ignore:backward leaves")
@pytest.mark.parametrize("a, b, c, force, want", NEEDS.values(), ids=NEEDS)
def test_which_blobs_get_a_diff(a, b, c, force, want):
    layers = times(2, "x", "a", **a), times(3, "a", "b", **b), times(5, "b", "c", **c)
    net = make_net(source("x", X.shape), *layers, force_backward=force)
    net.forward(x=X)
    net.backward()
    assert tuple(net.blobs[name].diff[1, 1] for name in "xab") == want


def test_a_loss_starts_from_its_weight_and_leaves_its_labels_alone():
    net = forced(source("label", (2,)), layer("SoftmaxWithLoss", "x label", "loss", loss_weight=[3]))
    assert net.blobs["loss"].diff == 3
    net.forward(x=np.zeros((2, 3)), label=np.array([0, 2]))
    diffs = net.backward()
    assert_close(diffs["x"], [[-1, 0.5, 0.5], [0.5, 0.5, -1]])
    assert not diffs["label"].any()
    assert_close(net.backward(loss=6)["x"], [[-2, 1, 1], [1, 1, -2]])


def test_the_hint_about_force_backward_comes_once_and_only_where_it_helps():
    net, other = make_net(source("x", X.shape), times(2, "x", "y")), forced(times(2, "x", "y"))
    with pytest.warns(CaffeWarning, match="force_backward: true") as caught:
        net.backward()
    assert caught[0].filename == __file__
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        net.backward()
        other.backward()


REFUSED = {
    "a layer without a gradient": (lambda net: net.backward(), CaffeError, '"best".*gradient is not implemented'),
    "diffs for other blobs": (lambda net: net.backward(a=ONES), CaffeError, "do not match net outputs"),
    "another batch size": (lambda net: net.backward(best=np.ones((3, 1, 1))), CaffeError, "not batch sized"),
    "an unknown layer": (lambda net: net.backward(start="nowhere"), ValueError, "nowhere"),
    "an unknown blob": (lambda net: net.backward(["nowhere"]), KeyError, "nowhere"),
    "a position beyond the net": (lambda net: net._backward(3, 0), CaffeError, "not all among"),
    "uneven samples": (lambda net: net.forward_backward_all(x=X, best=X[:1]), CaffeError, "equally many"),
    "a reshape without a pass": (
        lambda net: (net.blobs["x"].reshape(9, 3), net.backward(start="a")),
        CaffeError,
        '"a".*run forward first',
    ),
}


@pytest.mark.parametrize("call, error, message", REFUSED.values(), ids=REFUSED)
def test_refusals(call, error, message):
    net = forced(times(2, "x", "a"), layer("ArgMax", "a", "best"))
    net.forward(x=X)
    with pytest.raises(error, match=message):
        call(net)


def test_a_gradient_for_labels_is_refused():
    loss = layer("HingeLoss", "x label", "loss", propagate_down=[True, True])
    net = forced(source("label", (2,)), loss)
    with pytest.raises(CaffeError, match="no gradient for its bottom 1"):
        net.backward()


def test_parameter_diffs_raise_wherever_caffe_would_have_computed_them():
    net = forced(times(2, "x", "a"), layer("BatchNorm", "a", "b"), times(3, "b", "c"))
    net.forward(x=X)
    net.backward(c=ONES, end="b")
    with pytest.raises(CaffeError, match='"c".*gradients of parameters are not implemented'):
        net.params["c"][0].diff.sum()
    assert not net.params["a"][0].diff.any() and not net.params["b"][0].diff.any()
    assert_close(copy.deepcopy(net.params["c"][0]).data, [3, 3, 3])
    net.clear_param_diffs()
    assert not net.params["c"][0].diff.any()


class Shift(caffe.Layer):
    def LayerSetUp(self, bottom, top):
        self.blobs.add_blob(1)

    def Reshape(self, bottom, top):
        top[0].ReshapeLike(bottom[0])

    def Forward_cpu(self, bottom, top):
        top[0].data[...] = bottom[0].data + self.blobs[0].data

    def Backward_cpu(self, top, propagate_down, bottom):
        self.blobs[0].diff[...] += top[0].diff.sum()
        bottom[0].diff[...] = top[0].diff


class GuidedReLU(ReLULayer):
    def Backward_cpu(self, top, propagate_down, bottom):
        super().Backward_cpu(top, propagate_down, bottom)
        np.maximum(bottom[0].diff, 0, out=bottom[0].diff)


class NotReLU(ReLULayer):
    def Forward_cpu(self, bottom, top):
        top[0].data[...] = np.sin(bottom[0].data)


@pytest.fixture
def own_layers(monkeypatch):
    for kind in Shift, GuidedReLU, NotReLU:
        monkeypatch.setitem(registry.creators, kind.__name__, kind)


def test_a_users_layer_keeps_its_own_parameter_diffs(own_layers):
    net = forced(layer("Shift", "x", "y"))
    held = net.params["y"][0].diff
    net.forward(x=X)
    for _ in range(2):
        assert_close(net.backward(y=ONES)["x"], ONES)
    assert held[0] == 12
    net.clear_param_diffs()
    assert held[0] == 0


def test_an_override_may_call_the_built_in_gradient_even_in_place(own_layers):
    net = forced(layer("GuidedReLU", "x", "x", "relu"), layer("Power", "x", "x", "less", power_param={"shift": -4}))
    net.forward(x=X)
    assert_close(net.backward(x=np.array([[1, 1, -1], [1, 2, 3]]))["x"], [[1, 0, 0], [0, 2, 3]])


def test_a_subclass_that_computes_something_else_inherits_no_gradient(own_layers):
    net = forced(layer("NotReLU", "x", "y"))
    net.forward(x=X)
    with pytest.raises(CaffeError, match="not implemented"):
        net.backward(y=ONES)


def test_backward_cpu_by_hand():
    product = type(forced(layer("Eltwise", "x x", "y")).layers[-1])(
        layer("Eltwise", eltwise_param={"operation": "PROD"})
    )
    bottom, top = [caffe.Blob(2, 3), caffe.Blob(2, 3)], [caffe.Blob()]
    bottom[0].data[...], bottom[1].data[...] = X, 2
    product.SetUp(bottom, top)
    product.Forward_cpu(bottom, top)
    top[0].diff[...] = 3
    product.Backward_cpu(top, [False, True], bottom)
    assert_close(bottom[1].diff, 3 * X)
    assert not bottom[0].diff.any()
    with pytest.raises(CaffeError, match="overwrote in place"):
        product.Backward_cpu(bottom[:1], [False, True], bottom)


@pytest.mark.parametrize("stepwise", [False, True])
def test_the_gradient_follows_values_written_before_resuming(stepwise):
    net = forced(times(2, "x", "a"), layer("AbsVal", "a", "a", "abs"), layer("Sigmoid", "a", "a", "sigmoid"))
    net.forward(x=X)
    net.blobs["a"].data[...] = -X
    for start, end in [("abs", "abs"), ("sigmoid", "sigmoid")] if stepwise else [("abs", None)]:
        net.forward(start=start, end=end)
    y = 1 / (1 + np.exp(-np.abs(X)))
    assert_close(net.backward(a=ONES, end="abs")["a"], -np.sign(X) * y * (1 - y))


def test_edited_weights_reach_the_next_gradient():
    net = forced(layer("InnerProduct", "x", "y", inner_product_param={"num_output": 1}))
    held = net.params["y"][0].data
    for row in X:
        held[...] = row
        net.forward(x=X)
        assert_close(net.backward(y=np.ones((2, 1)))["x"], [row, row])


def test_ties_go_where_caffe_sends_them():
    pooling = layer("Pooling", "x", "y", pooling_param={"kernel_size": 2})
    net = make_net(source("x", (1, 1, 2, 3)), pooling, force_backward=True)
    net.forward()
    assert_close(net.backward(y=np.array([[[[1, 2]]]]))["x"], [[[[1, 2, 0], [0, 0, 0]]]])
    maximum = layer("Eltwise", "a b c", "y", eltwise_param={"operation": "MAX"})
    net = make_net(*(source(name, (1,)) for name in "abc"), maximum, force_backward=True)
    net.forward()
    assert {name: diff[0] for name, diff in net.backward(y=np.ones(1)).items()} == {"a": 0, "b": 1, "c": 0}


def test_forward_backward_all_pads_and_trims_the_last_batch(rng):
    net, x, dy = forced(times(2, "x", "a"), layer("TanH", "a", "y")), rng.normal(size=(5, 3)), rng.normal(size=(5, 3))
    values, diffs = net.forward_backward_all(["a"], ["a"], x=x, y=dy)
    assert_close(values["a"], 2 * x)
    assert_close(diffs["a"], dy * (1 - values["y"] ** 2))
    assert_close(diffs["x"], 2 * diffs["a"])


def test_callbacks_surround_each_layer():
    net, calls = forced(times(2, "x", "y")), []
    net.before_backward(lambda position: calls.append(("before", position)))
    net.after_backward(lambda position: calls.append(("after", position)))
    net.backward()
    assert calls == [("before", 1), ("after", 1), ("before", 0), ("after", 0)]


def test_calls_from_several_threads_do_not_mix():
    net = forced(layer("Swish", "x", "x", "swish"), layer("Sigmoid", "x", "y"))

    def gradient(factor):
        return net.forward_backward_all(x=factor * X, y=ONES)[1]["x"]

    factors = np.linspace(-1, 1, 40)
    with ThreadPoolExecutor(4) as pool:
        assert_close(list(pool.map(gradient, factors)), list(map(gradient, factors)))


def test_gradients_are_not_imported_by_a_forward_pass():
    script = (
        "import sys, caffe_lite as caffe; from caffe_lite import demo;"
        "caffe.Net(demo.PROTOTXT).forward(end='data'); print('caffe_lite.gradients' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "False"


@pytest.fixture(scope="module")
def example():
    return runpy.run_path(str(Path(__file__).parents[2] / "examples" / "saliency.py"))


def test_the_examples_gradient_predicts_the_change_in_the_score(example, backend):
    net, image = example["load_net"](), caffe.io.load_image(demo.IMAGES[3], color=False)[:, :, 0]
    image = image + np.random.default_rng(0).uniform(0, 0.05, image.shape)  # flat black would be a tie in every pool
    digit, gradient, evidence = example["explain"](net, image)
    assert net.placement()["conv1"].backend == backend
    move = 1e-4 * np.sign(gradient)
    above, below = (net.forward(["fc"], data=(image + m)[None, None])["fc"][0, 3] for m in (move, -move))
    assert digit == 3 and evidence.any()
    assert (above - below) / 2 == pytest.approx((gradient * move).sum(), rel=0.02)


def test_the_example_draws_its_picture(example, tmp_path, capsys):
    example["main"](["--output", str(tmp_path / "map.png")])
    assert "The digit is 7" in capsys.readouterr().out
    with Image.open(tmp_path / "map.png") as picture:
        assert picture.size == (672, 224)


def test_a_loop_runs_each_forward_pass_only_once(example, monkeypatch):
    net, image = example["load_net"](), np.eye(28)
    example["explain"](net, image)
    reruns = []
    monkeypatch.setattr(Run, "settle", lambda *arguments: reruns.append(arguments))
    monkeypatch.setattr("caffe_lite.gradients.history.History._remake", lambda *arguments: reruns.append(arguments))
    for _ in range(3):
        example["explain"](net, image)
    assert not reruns
