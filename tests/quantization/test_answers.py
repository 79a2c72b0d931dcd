"""What the answer of a quantised net does not depend on."""

import random

import numpy as np
import pytest
from quantized_nets import SHAPE, answer, block_net, distance, in_int8, quantized, samples
from random_designs import HalveLayer, RandomNet
from support import noise

import caffe_lite as caffe
from caffe_lite.core import registry


@pytest.mark.parametrize("in_float32", [None, "first", "wide", "fc"])
def test_neither_on_the_batch_nor_on_the_threads(in_float32):
    net, x = quantized(), noise(9, *SHAPE[1:])
    if in_float32:
        net.layer_dict[in_float32].precision = "float32"
    x[1] *= 1000
    alone = np.concatenate([answer(net, one[None]) for one in x])
    for threads in 1, 3:
        caffe.set_num_threads(threads)
        assert np.array_equal(answer(net, x), alone)


@pytest.mark.parametrize("size", [(7, 9), (40, 23)])
def test_it_holds_at_other_sizes(size):
    net, x = quantized(), noise(1, 3, *size, seed=99)
    assert 1e-4 < distance(answer(net, x), answer(block_net(), x)) < 0.05


def test_blobs_read_as_float32():
    net, plain = quantized(), block_net()
    for each in net, plain:
        each.forward(x=noise(*SHAPE, seed=99))
    for name, blob in net.blobs.items():
        assert blob.data.dtype == np.float32
        assert distance(blob.data, plain.blobs[name].data) < 0.1


def test_values_beyond_the_samples_saturate_and_never_wrap():
    net, x = quantized(), abs(noise(*SHAPE)) + 100
    assert np.array_equal(answer(net, x * 1e3), answer(net, x * 1e30))


def test_layers_that_run_one_at_a_time_have_their_scales():
    net = quantized()
    net.after_forward(lambda position: None)
    assert 1e-4 < distance(net.forward(x=noise(*SHAPE, seed=99))["fc"], answer(block_net())) < 0.05


@pytest.mark.usefixtures("small_cache")
@pytest.mark.parametrize("seed", range(12))
def test_random_nets_keep_their_tolerance_and_their_answers(seed, monkeypatch):
    monkeypatch.setitem(registry.creators, "TestHalve", HalveLayer)
    design = RandomNet(random.Random(seed))
    net, plain = design.build(seed), design.build(seed)
    given = [{"data": case["x"]} for case in samples(shape=net.blobs["data"].shape)]
    net.quantize(given, tolerance=0.1)
    assert in_int8(net)
    unseen = np.concatenate([case["data"] for case in given[3::4] * 2])
    found, exact = (each.infer(data=unseen) for each in (net, plain))
    alone = net.infer(data=unseen[:1])
    for name in net.outputs:
        assert distance(found[name], exact[name]) <= 0.1001
        assert np.array_equal(found[name][:1], alone[name])


def test_export_writes_the_net_in_float32(tmp_path):
    pytest.importorskip("onnxruntime")
    from caffe_lite.tools.export import export_onnx

    for name, net in {"quantized": quantized(), "plain": block_net()}.items():
        export_onnx(net, tmp_path / f"{name}.onnx")
    assert (tmp_path / "quantized.onnx").read_bytes() == (tmp_path / "plain.onnx").read_bytes()


def test_backward_works_at_the_blobs_that_int8_gave():
    diffs = []
    for net in block_net(force_backward=True), quantized(force_backward=True):
        net.forward(x=noise(*SHAPE, seed=99))
        diffs.append(net.backward(fc=np.ones((1, 10)))["x"].copy())
    assert distance(*diffs) < 0.1
