"""What `quantize` takes as samples."""

import tracemalloc

import numpy as np
import pytest
from quantized_nets import SHAPE, WEIGHTED, answer, block_net, in_int8, quantized, samples
from support import convolution, layer, make_net, noise, source

import caffe_lite as caffe


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ([], "was given none"),
        (samples()[0], "several samples"),
        ([noise(*SHAPE)], "sample 0 must be a dict"),
        ([*samples(2), {"data": noise(*SHAPE)}], r"sample 2 .*\['x'\]; found \['data'\]"),
        ([{"x": np.full(SHAPE, np.nan)}], '"x" of sample 0 holds a NaN'),
        ([{"x": np.full(SHAPE, 1e300)}], '"x" of sample 0 holds a NaN or an infinity'),
        ([{"x": np.zeros(SHAPE) - np.reshape([104, 117, 123], (3, 1, 1))}] * 8, "blank"),
        ([{"x": "cat.jpg"}], "array of numbers"),
        (samples(shape=(1, 4, 16, 16)), "first"),
    ],
)
def test_bad_samples_are_named_and_change_nothing(given, message):
    net = quantized()
    with pytest.raises(caffe.CaffeError, match=message):
        net.quantize(given)
    assert np.array_equal(answer(net), answer(quantized()))


@pytest.mark.parametrize("tolerance", [-1, np.nan, np.inf, "0.05"])
def test_a_tolerance_is_a_number(tolerance):
    with pytest.raises(caffe.CaffeError, match="tolerance"):
        block_net().quantize(samples(), tolerance)


def test_a_nan_inside_the_net_names_its_layer():
    net = make_net(source("x", SHAPE), layer("Log", "x", "log"), convolution("log", "conv", 8))
    with pytest.raises(caffe.CaffeError, match=r"conv.*NaN"):
        net.quantize(samples())


def test_two_samples_do_with_a_warning():
    net = block_net()
    with pytest.warns(caffe.CaffeWarning, match="only on those that the scales were fitted to") as caught:
        report = net.quantize(samples(2))
    assert caught[0].filename == __file__
    assert (report.unseen_samples, in_int8(net)) == (0, WEIGHTED)


def test_a_map_that_the_samples_leave_at_zero_stays_in_float32():
    net = make_net(source("x", SHAPE), layer("ReLU", "x", "positive"), convolution("positive", "conv", 8))
    assert net.quantize([{"x": -abs(case["x"])} for case in samples()]).int8_layers == []


def test_a_generator_may_fill_the_same_array_again():
    def refilled():
        x = np.empty(SHAPE, np.float32)
        for sample in samples():
            x[...] = sample["x"]
            yield {"x": x}

    net = block_net()
    net.quantize(refilled())
    assert np.array_equal(answer(net), answer(quantized()))


def test_samples_may_differ_in_size_and_batch():
    net = block_net()
    net.quantize([{"x": noise(1 + side % 3, 3, side, 30 - side)} for side in range(10, 20)])
    assert in_int8(net) == WEIGHTED


def test_memory_does_not_grow_with_the_samples():
    def peak(count):
        tracemalloc.start()
        try:
            block_net().quantize({"x": noise(1, 3, 64, 64, seed=seed)} for seed in range(count))
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    peak(8)
    assert peak(384) - peak(96) < 20 * noise(1, 3, 64, 64).nbytes
