"""Layers that vanish into a convolution: what is left of the plan, and that the answers are those of single layers."""

import pytest
from support import assert_close, convolution, layer, make_net, noise, plan_of, source

from caffe_lite.plan.passes import PASSES

GAUSSIAN = {"type": "gaussian"}
PRODUCT = {"num_output": 37, "weight_filler": GAUSSIAN}
AFFINE = {"bias_term": True, "filler": GAUSSIAN, "bias_filler": GAUSSIAN}


def scale(bottom, top):
    return layer("Scale", bottom, top, scale_param=AFFINE)


def shuffle(bottom, top, groups):
    return layer("ShuffleChannel", bottom, top, shuffle_channel_param={"group": groups})


def nodes_of(shape, *layers):
    """The kinds of node in the plan, once the net has given the answers that it gives without any pass."""
    net, x = make_net(source("x", shape), *layers), noise(*shape)
    result, plan = net.infer(x=x)["y"], plan_of(net)
    with net.acl.flags(skip_passes=[rewrite.__name__ for rewrite in PASSES]):
        assert_close(result, net.infer(x=x)["y"], 1e-4)
    kinds = [row.split()[2] for row in plan.splitlines() if row.startswith("%")]
    return [kind for kind in kinds if kind not in ("input", "view")]


HEADS = {
    "pointwise": ((2, 20, 6, 7), convolution("x", "c", 20)),
    "winograd": ((1, 64, 20, 20), convolution("x", "c", 64, 3)),
    "depthwise": ((2, 20, 6, 7), convolution("x", "c", 20, 3, groups=20)),
    "product": ((2, 37), layer("InnerProduct", "x", "c", inner_product_param=PRODUCT)),
}
TAILS = {
    "sigmoid": [layer("Sigmoid", "c", "y")],
    "scale after relu": [layer("ReLU", "c", "r"), scale("r", "y")],
    "two activations": [layer("ELU", "c", "e"), scale("e", "s"), layer("TanH", "s", "y")],
    "residual after relu": [layer("ReLU", "c", "r"), layer("Eltwise", "r x", "y")],
    "gate": [layer("Sigmoid", "c", "s"), layer("Eltwise", "s x", "y", eltwise_param={"operation": "PROD"})],
    "residual, then swish": [layer("Eltwise", "c x", "e"), layer("Swish", "e", "y")],
}


@pytest.mark.parametrize("tail", TAILS.values(), ids=TAILS)
@pytest.mark.parametrize("shape, head", HEADS.values(), ids=HEADS)
def test_any_activations_join_the_kernel(backend, shape, head, tail):
    assert nodes_of(shape, head, *tail) in (["convolve"], ["product"])


@pytest.mark.parametrize("inputs, outputs, stride", [(5, 8, 1), (72, 128, 1), (40, 2, 2)])
def test_scale_and_relu_before_a_pointwise_convolution_join_it(inputs, outputs, stride):
    layers = scale("x", "s"), layer("ReLU", "s", "r"), convolution("r", "y", outputs, 1, stride)
    assert nodes_of((2, inputs, 9, 11), *layers) == ["convolve"]


def test_padding_comes_after_the_layers_before_a_convolution():
    assert nodes_of((1, 8, 5, 5), scale("x", "s"), convolution("s", "y", 8, pad=[1])) == ["map", "convolve"]


def test_layers_after_a_concat_join_its_parts(backend):
    parts = convolution("x", "a", 8), convolution("x", "b", 20, 3), layer("Concat", "a b", "j")
    assert nodes_of((2, 8, 5, 5), *parts, scale("j", "s"), layer("ReLU", "s", "y")) == ["convolve", "convolve", "join"]


def test_a_shuffle_joins_the_weights_after_it(backend):
    layers = convolution("x", "a", 24), shuffle("a", "s", 3), convolution("s", "d", 24, 3, groups=24)
    assert nodes_of((2, 24, 6, 6), *layers, convolution("d", "y", 16)) == ["convolve"] * 3


@pytest.mark.parametrize("groups", [2, 3, 4])
def test_a_shuffle_before_groups_or_a_slice_gives_the_same_answers(backend, groups):
    start = convolution("x", "a", 48, groups=groups), shuffle("a", "s", groups)
    assert nodes_of((1, 48, 6, 6), *start, convolution("s", "y", 24, groups=groups)).count("convolve") == 2
    halves = layer("Slice", "s", "p q"), convolution("q", "c", 24), layer("Concat", "p c", "j"), shuffle("j", "y", 2)
    assert nodes_of((1, 48, 6, 6), *start, *halves).count("convolve") == 2


@pytest.mark.parametrize("channels, kernel, stride, pad", [(1, 32, 16, 0), (3, 4, 2, 1), (21, 5, 3, 4), (8, 2, 3, 0)])
@pytest.mark.parametrize("shifts", [False, True])
def test_upsampling_needs_no_convolution(backend, channels, kernel, stride, pad, shifts):
    more = {"pad": [pad], "bias_term": shifts, "bias_filler": GAUSSIAN}
    upsampling = convolution("x", "y", channels, kernel, stride, channels, kind="Deconvolution", **more)
    assert nodes_of((2, channels, 4, 7), upsampling) == ["pad", "copy", "map"]


def test_constants_are_joined_once():
    priors = [layer("PriorBox", "x x", top, prior_box_param={"min_size": [size]}) for top, size in (("a", 2), ("b", 3))]
    assert nodes_of((1, 3, 5, 5), *priors, layer("Concat", "a b", "y", concat_param={"axis": 2})) == []
