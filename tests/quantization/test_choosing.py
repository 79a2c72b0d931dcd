"""Which layers `quantize` puts in int8, what it says, and who has the last word."""

import numpy as np
import pytest
from quantized_nets import WEIGHTED, answer, block_net, distance, in_int8, quantized, samples
from support import assert_close, convolution, layer, make_net, noise, plan_of, source

import caffe_lite as caffe


def error_on(net, plain, cases):
    found, exact = (np.stack([each.infer(**case)["fc"] for case in cases]) for each in (net, plain))
    return distance(found, exact)


def test_all_layers_run_in_int8_and_the_report_has_the_true_error():
    net, given = block_net(), samples()
    report = net.quantize(given)
    assert report.int8_layers == in_int8(net) == WEIGHTED
    assert (report.samples, report.unseen_samples) == (8, 2)
    assert 1e-4 < report.error == pytest.approx(error_on(net, block_net(), given[3::4]), rel=1e-3)
    assert error_on(net, block_net(), samples(first=50)) < 0.05
    assert "5 of 5 layers run in int8" in repr(report)


def test_bytes_pass_from_kernel_to_kernel():
    assert "Convert" not in plan_of(quantized())


@pytest.mark.parametrize("share", [0.3, 0.6, 0.9])
def test_the_error_stays_within_a_tolerance_that_not_all_layers_fit(share):
    tolerance = share * block_net().quantize(samples(), 1).error
    net = block_net()
    report = net.quantize(samples(), tolerance)
    assert len(report.int8_layers) < len(WEIGHTED)
    assert error_on(net, block_net(), samples()[3::4]) <= tolerance * 1.001


def test_a_tolerance_of_zero_changes_nothing():
    net = block_net()
    assert "Nothing to gain" in repr(net.quantize(samples(), 0))
    assert_close(answer(net), answer(block_net()))


def test_a_layer_that_int8_spoils_is_left_alone_and_the_reason_says_so():
    """Its inputs lie far from 0, where a byte's steps are coarse, and its weights take their mean away."""
    caffe.set_random_seed(1)
    shift = layer("Power", "a", "far", power_param={"shift": 300})
    net = make_net(source("x", (1, 16, 8, 8)), convolution("x", "a", 16), shift, convolution("far", "b", 16))
    net.params["b"][0].data[...] -= net.params["b"][0].data.mean(axis=1, keepdims=True)
    report = net.quantize(samples(shape=(1, 16, 8, 8)))
    assert report.int8_layers == ["a"]
    assert report.layers[1].error > 0.05
    assert f"int8 here alone errs by {report.layers[1].error:.2g}" in net.placement()["b"].reason


def test_nothing_is_lowered_that_gains_no_time(int8_gains):
    int8_gains.gain = -0.001
    net = block_net()
    assert net.quantize(samples()).int8_layers == in_int8(net) == []
    assert "int8 here is no faster" in net.placement()["wide"].reason


def test_the_user_has_the_last_word_either_way():
    net = block_net()
    net.quantize(samples(), 0)
    net.layer_dict["wide"].precision = "int8"
    assert in_int8(net) == ["wide"]
    assert 1e-5 < distance(answer(net), answer(block_net())) < 0.05

    net = quantized()
    net.layer_dict["wide"].precision = "float32"
    assert in_int8(net) == [name for name in WEIGHTED if name != "wide"]
    assert "set on the layer" in net.placement()["wide"].reason
    assert distance(answer(net), answer(block_net())) < 0.05


def test_precisions_that_were_set_beforehand_are_kept():
    net = block_net()
    net.layer_dict["first"].precision, net.layer_dict["fc"].precision = "float32", "int8"
    with pytest.warns(caffe.CaffeWarning, match="above the tolerance"):
        net.quantize(samples(), 0)
    assert in_int8(net) == ["fc"]


def test_int8_without_scales_runs_in_float32_and_says_why():
    net = block_net()
    net.layer_dict["wide"].precision = "int8"
    with pytest.warns(caffe.CaffeWarning, match="wide.*net.quantize"):
        assert_close(answer(net), answer(block_net()))
    assert "no scales" in net.placement()["wide"].reason


def test_reset_returns_to_float32():
    net = quantized()
    net.acl.reset()
    assert np.array_equal(answer(net), answer(block_net()))


def test_a_second_call_starts_from_float32():
    net = quantized()
    assert net.quantize(samples()).error == block_net().quantize(samples()).error


def test_a_detector_is_judged_on_what_its_boxes_are_chosen_from():
    def head(name, outputs):
        return [
            convolution("x", f"{name}_map", outputs, 3),
            layer("Permute", [f"{name}_map"], [f"{name}_last"], permute_param={"order": [0, 2, 3, 1]}),
            layer("Flatten", [f"{name}_last"], name),
        ]

    def detector():
        settings = {"num_classes": 2, "keep_top_k": 50, "confidence_threshold": 1, "code_type": "CENTER_SIZE"}
        caffe.set_random_seed(1)
        return make_net(
            source("x", (1, 8, 8, 8)),
            *head("offsets", 4),
            *head("scores", 2),
            layer("PriorBox", "x x", "priors", prior_box_param={"min_size": [2]}),
            layer("DetectionOutput", "offsets scores priors", "boxes", detection_output_param=settings),
        )

    net, given, blobs = detector(), samples(shape=(1, 8, 8, 8)), ["offsets", "scores"]
    report = net.quantize(given)
    found, exact = ([each.infer(blobs, **case) for case in given[3::4]] for each in (net, detector()))
    errors = [distance(*(np.stack([case[blob] for case in cases]) for cases in (found, exact))) for blob in blobs]
    assert len(report.int8_layers) == 2
    assert report.error == pytest.approx(max(errors), rel=1e-3)


@pytest.mark.usefixtures("device")
def test_on_opencl_a_layer_runs_in_the_precision_of_the_device():
    net = quantized()
    net.acl.set_accelerate_layers(["wide"])
    placed = net.placement()["wide"]
    assert (placed.backend, placed.precision) == ("opencl", "float32")
    assert "not in int8" in placed.reason
    assert in_int8(net) == [name for name in WEIGHTED if name != "wide"]
    assert distance(answer(net), answer(block_net())) < 0.05


def test_the_net_is_left_as_it_was_but_for_its_precisions():
    net, x = block_net(), noise(2, 3, 12, 12)
    net.blobs["x"].reshape(*x.shape)
    net.blobs["x"].data[...] = x
    net.quantize(samples())
    assert np.array_equal(net.blobs["x"].data, x)
    for name, blobs in block_net().params.items():
        assert np.array_equal(net.params[name][0].data, blobs[0].data)
