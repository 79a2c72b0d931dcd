"""Each pass does its job, and the answers are the same without it."""

import formulas
import numpy as np
import pytest
from support import assert_close, convolution, layer, make_net, noise, plan_of, source

import caffe_lite as caffe
from caffe_lite import acl
from caffe_lite.cpu import backend as cpu_backend
from caffe_lite.cpu.target import target
from caffe_lite.plan.passes import PASSES

AFFINE = {"bias_term": True, "filler": {"type": "gaussian"}, "bias_filler": {"type": "gaussian"}}

# For each pass: an input's shape, and layers that give it work.
CASES = {
    "push_through_joins": (
        (2, 8, 5, 5),
        [convolution("x", "a", 8), convolution("x", "b", 8), layer("Concat", "a b", "j"), layer("ReLU", "j", "y")],
    ),
    "make_epilogues": (
        (2, 8, 5, 5),
        [
            convolution("x", "c", 8),
            layer("Scale", "c", "s", scale_param=AFFINE),
            layer("Eltwise", "s x", "e"),
            layer("ReLU6", "e", "y"),
        ],
    ),
    "floor_maxima": (
        (2, 8, 5, 5),
        [layer("Pooling", "x", "p", pooling_param={"kernel_size": 2}), layer("ReLU", "p", "y")],
    ),
    "make_prologues": ((2, 8, 5, 5), [layer("ReLU", "x", "r"), convolution("r", "y", 8)]),
    "fold_affine": (
        (2, 8, 5, 5),
        [layer("Scale", "x", "s", scale_param=AFFINE), layer("Scale", "s", "y", scale_param=AFFINE)],
    ),
    "merge_maps": ((2, 8, 5, 5), [layer("Sigmoid", "x", "s"), layer("TanH", "s", "y")]),
    "make_tails": ((2, 8, 5, 5), [convolution("x", "c", 8), layer("Sigmoid", "c", "y")]),
    "fold_shuffles": (
        (2, 8, 5, 5),
        [layer("ShuffleChannel", "x", "s", shuffle_channel_param={"group": 2}), convolution("s", "y", 8)],
    ),
    "upsample_by_rows": ((2, 8, 5, 5), [convolution("x", "y", 8, 4, 2, 8, kind="Deconvolution")]),
    "convolve_sub_pixels": ((2, 8, 5, 5), [convolution("x", "y", 6, 4, 2, kind="Deconvolution")]),
    "repeat_inputs": ((1, 16, 9, 9), [convolution("x", "y", 32, 3, groups=16)]),
    "fold_strides": ((1, 3, 227, 227), [convolution("x", "y", 96, 11, 4)]),
    "split_groups": ((1, 96, 27, 27), [convolution("x", "y", 250, 5, groups=2)]),
    "widen_groups": ((1, 16, 9, 9), [convolution("x", "y", 16, 3, groups=8)]),
    "set_types": ((1, 64, 1, 1), [convolution("x", "y", 8)]),
    "join_in_place": (
        (2, 8, 5, 5),
        [convolution("x", "a", 8), convolution("x", "b", 16, 3), layer("Concat", "a b", "y")],
    ),
    "chain_rows": ((1, 16, 160, 160), [convolution("x", "wide", 96), convolution("wide", "y", 96, 3, 2, 96)]),
}
CPU_ONLY = "make_prologues", "widen_groups", "chain_rows"


def test_every_pass_has_a_case():
    assert list(CASES) == [rewrite.__name__ for rewrite in PASSES]


@pytest.mark.parametrize("name", CASES)
def test_a_pass_changes_the_plan_and_not_the_answers(backend, name, monkeypatch):
    monkeypatch.setattr(cpu_backend, "target", lambda: target()._replace(cache_floats=1 << 16))
    shape, layers = CASES[name]
    net = make_net(source("x", shape), *layers)
    x = noise(*shape)
    if name == "set_types":
        net.params["y"][0].data[...] = np.rint(noise(8, 64, 1, 1))  # which any dtype holds exactly
        net.layer_dict["y"].precision = "bfloat16" if backend == "cpu" else "float16"
    if name == "widen_groups":
        net.layer_dict["y"].precision = "int8"
        net.quantize({"x": noise(*shape, seed=seed)} for seed in range(8))
    with net.acl.flags(algorithm="winograd" if name in ("fold_strides", "split_groups") else None):
        plan, result = plan_of(net), net.infer(x=x)["y"]
        with net.acl.flags(skip_passes=name):
            # No kernel takes such narrow groups in bytes, so they then run in float32.
            assert_close(net.infer(x=x)["y"], result, 0.05 if name == "widen_groups" else 1e-4)
            assert (plan_of(net) == plan) == (backend == "opencl" and name in CPU_ONLY)


def test_the_strides_of_a_grouped_convolution_are_folded_too():
    layers = layer("ReLU", "x", "r"), convolution("r", "y", 128, 5, 2, groups=2)
    net, x = make_net(source("x", (2, 64, 55, 55)), *layers), noise(2, 64, 55, 55)
    with net.acl.flags(algorithm="winograd"):
        assert "winograd" in plan_of(net).lower()
        y = net.forward(x=x)["y"]
    assert_close(y, formulas.convolve(np.maximum(x, 0), net.params["y"][0].data, (2, 2), (2, 2)), 1e-4)


def test_a_net_runs_without_any_pass(backend):
    shape, layers = CASES["make_epilogues"]
    net = make_net(source("x", shape), *layers)
    result = net.forward(x=noise(*shape))["y"].copy()
    with acl.flags(skip_passes=list(CASES)):
        assert_close(net.forward()["y"], result)


def test_nothing_is_fused_across_sides_or_over_a_blob_that_is_looked_at(device):
    net = make_net(source("x", (1, 8, 4, 4)), convolution("x", "c", 8), layer("ReLU", "c", "y"))
    caffe.set_mode_gpu()
    assert "c + y" in plan_of(net)
    with net.acl.flags(bypass="relu"):
        assert "c + y" not in plan_of(net)
    assert net.forward(["c"], x=noise(1, 8, 4, 4))["c"].min() < 0


def test_a_clip_beyond_float32_joins_an_epilogue(backend):
    clip = layer("Clip", "c", "y", clip_param={"min": -float("inf"), "max": 3.4e38})
    results = make_net(source("x", (1, 8, 4, 4)), convolution("x", "c", 8), clip)
    x = noise(1, 8, 4, 4)
    assert_close(results.infer(x=x)["y"], results.infer(["c"], x=x)["c"])


def test_an_unknown_pass_is_refused():
    with pytest.raises(caffe.CaffeError, match="merge_maps"), acl.flags(skip_passes="merge"):
        pass


def test_the_printed_plan_has_a_row_for_each_node():
    net = make_net(
        source("x", (1, 3, 8, 8)),
        convolution("x", "conv", 8, 3, 2),
        layer("ReLU", "conv", "conv", "relu"),
        layer("Pooling", "conv", "pool", pooling_param={"kernel_size": 2, "stride": 2}),
    )
    assert [" ".join(row.split()) for row in plan_of(net).splitlines()] == [
        "value shape node layers side kernels",
        "Input x cpu host",
        "%0 1x3x8x8 input",
        "%1 1x8x4x4 convolve 3x3/2 clamp (%0) conv + relu cpu copy, first-layer",
        "%2 1x8x2x2 pool max 2x2/2 (%1) pool cpu max pooling, copy",
    ]
