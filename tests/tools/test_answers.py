"""A tool's answer depends on its own input alone, and never comes from nothing."""

import copy
import io
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image
from support import assert_close, convolution, layer, make_net, noise, source, trained

import caffe_lite as caffe
from caffe_lite.tools.classification import classify
from caffe_lite.tools.detection import detect
from caffe_lite.tools.enhancement import enhance
from caffe_lite.tools.forwarding import forward
from caffe_lite.tools.preprocessing import Preprocessing
from caffe_lite.tools.scoring import score
from caffe_lite.tools.segmentation import segment
from caffe_lite.tools.timing import time_net
from caffe_lite.tools.warming import warm_up

UNIT = Preprocessing(mean=128, scale=1 / 128)
YOLO = {"num_classes": 3, "num_box": 1, "biases": [4, 4], "mask": [0], "mask_group_num": 1, "anchors_scale": [8]}
STEM = source("x", (1, 3, 16, 16)), convolution("x", "stem", 8, 3)
HEADS = {
    "classify": [
        layer("Pooling", "stem", "mean", pooling_param={"global_pooling": True}),
        convolution("mean", "head", 5),
    ],
    "detect": [
        convolution("stem", "head", 8, stride=8),
        layer("Yolov3DetectionOutput", "head", "boxes", yolov3_detection_output_param=YOLO),
    ],
    "segment": [convolution("stem", "head", 4)],
    "enhance": [convolution("stem", "head", 3)],
    "forward": [convolution("stem", "head", 2)],
}
TOOLS = {
    "classify": lambda *given: [guess[::2] for guess in classify(*given)[0]],
    "detect": lambda *given: [(found.score, *found.box) for found in detect(*given, threshold=0.01)],
    "segment": lambda *given: segment(*given).labels,
    "enhance": enhance,
    "forward": lambda net, image, preprocessing: forward(net, {None: [image]}, preprocessing)["head"],
}
each_tool = pytest.mark.parametrize("tool", TOOLS)


class Same(caffe.Layer):
    def reshape(self, bottom, top):
        top[0].reshape(*bottom[0].shape)

    def forward(self, bottom, top):
        top[0].data[...] = bottom[0].data


def untrained(tool, with_python=False):
    caffe.set_random_seed(0)
    if not with_python:
        return make_net(*STEM, *HEADS[tool])
    python = layer("Python", "x", "same", python_param={"module": __name__, "layer": "Same"})
    return make_net(STEM[0], python, convolution("same", "stem", 8, 3), *HEADS[tool])


def pixels(seed):
    return (128 + 40 * noise(3, seed=seed) + 30 * noise(20 + seed, 24, 3, seed=seed)).clip(0, 255).astype(np.uint8)


@each_tool
@pytest.mark.parametrize("with_python", [False, True])
def test_threads_share_a_net_and_leave_it_as_it_was(tool, with_python, frequent_switches):
    net = trained(untrained(tool, with_python))
    net.forward(x=noise(1, 3, 16, 16))
    before = {name: blob.data.copy() for name, blob in net.blobs.items()}
    calls = [(pixels(seed), Preprocessing(128, 1 / 128, size=(8 * (seed % 3 + 1),) * 2)) for seed in range(6)]
    expected = [TOOLS[tool](trained(untrained(tool, with_python)), *call) for call in calls]
    with ThreadPoolExecutor(4) as pool:
        for found, wanted in zip(pool.map(lambda call: TOOLS[tool](net, *call), calls * 10), expected * 10):
            np.testing.assert_allclose(found, wanted, atol=1e-5)
    for name, values in before.items():
        np.testing.assert_array_equal(net.blobs[name].data, values, strict=True)


def test_timing_and_warming_leave_the_input_as_it_was():
    net = make_net(source("x", (1, 1, 2, 2)), layer("Power", "x", "x", "twice", power_param={"scale": 2}))
    net.blobs["x"].data[...] = 1
    time_net(net, 2), warm_up(net, sizes=[(4, 4)], batches=[3])
    assert net.blobs["x"].data.tolist() == [[[[1, 1], [1, 1]]]]


@each_tool
def test_an_image_may_be_in_memory(tool, tmp_path):
    net, path = trained(untrained(tool)), tmp_path / "a.png"
    Image.fromarray(pixels(0)).save(path)
    expected, content = TOOLS[tool](net, path, UNIT), path.read_bytes()
    for image in content, bytearray(content), io.BytesIO(content), pixels(0), pixels(0)[::-1].copy()[::-1]:
        np.testing.assert_array_equal(TOOLS[tool](net, image, UNIT), expected)
    for image in content[:50], pixels(0) / 255, pixels(0).transpose(2, 0, 1), pixels(0)[:0]:
        with pytest.raises(caffe.CaffeError, match="^image data: .{,150}$"):
            TOOLS[tool](net, image, UNIT)


def test_a_recurrent_net_carries_nothing_from_one_image_to_the_next():
    settings = {"num_output": 3, "weight_filler": {"type": "gaussian"}}
    flat = layer("Reshape", "x", "flat", reshape_param={"shape": {"dim": [1, 1, -1]}})
    lstm = layer("LSTM", "flat cont", "head", recurrent_param=settings)
    net = trained(make_net(source("x", (1, 3, 2, 2)), source("cont", (1, 1)), flat, lstm))
    with pytest.raises(caffe.CaffeError, match=r"nothing was given for the input\(s\) cont"):
        TOOLS["forward"](net, pixels(0), UNIT)
    net.blobs["cont"].data[...] = 1
    np.testing.assert_array_equal(*(TOOLS["forward"](net, pixels(0), UNIT) for _ in range(2)))


def test_a_tools_passes_are_logged(capsys):
    with caffe.acl.flags(log="conv"):
        classify(trained(untrained("classify")), pixels(0))
    assert capsys.readouterr().out.count("ACL_CONV") == 2


# Missing weights


@each_tool
def test_a_layer_that_has_only_its_filler_is_named(tool):
    net = untrained(tool)
    net.params["stem"][0].data[...] = 0.1
    net.params["head"][0].data.sum()  # looking is not giving
    net.forward()
    sharing = untrained(tool)
    sharing.share_with(net)
    for asked in net, copy.deepcopy(net), sharing:
        with pytest.raises(caffe.CaffeError, match='no weights for "head",'):
            TOOLS[tool](asked, pixels(0), UNIT)
    net.params["head"][0].data[...] *= 2
    for asked in copy.deepcopy(net), sharing:
        np.testing.assert_array_equal(TOOLS[tool](asked, pixels(0), UNIT), TOOLS[tool](net, pixels(0), UNIT))


FROZEN = {"param": [{"lr_mult": 0}]}


def enlarging(filler, **fields):
    settings = {"num_output": 3, "group": 3, "kernel_size": [2], "stride": [2], "weight_filler": filler}
    return layer("Deconvolution", "x", "head", convolution_param=settings, **fields)


@pytest.mark.parametrize(
    "head, is_settled",
    [
        (enlarging({"type": "bilinear"}), True),
        (enlarging({"value": 1}, **FROZEN), True),
        (layer("Scale", "x", "head", scale_param={"filler": {"value": 0.017}}, **FROZEN), True),
        (layer("BatchNorm", "x", "head", batch_norm_param={"use_global_stats": False}), True),
        (layer("Normalize", "x", "head"), True),
        (layer("Normalize", "x", "head", norm_param={"scale_filler": {"value": 20}}), False),
        (enlarging({}), False),
        (enlarging({}, **FROZEN), False),
        (enlarging({"value": 1}), False),
        (enlarging({"type": "msra"}, **FROZEN), False),
        (layer("Scale", "x", "head", scale_param={"bias_term": True}, **FROZEN), False),
        (layer("BatchNorm", "x", "head", **FROZEN), False),
        (layer("PReLU", "x", "head"), False),
    ],
)
def test_only_weights_that_the_prototxt_settles_need_no_file(head, is_settled):
    net = make_net(STEM[0], head)
    if is_settled:
        assert_close(
            TOOLS["forward"](net, pixels(0), UNIT), net.infer(x=UNIT.for_input((1, 3, 16, 16))(pixels(0))[None])["head"]
        )
    else:
        with pytest.raises(caffe.CaffeError, match='no weights for "head"'):
            TOOLS["forward"](net, pixels(0), UNIT)


def test_only_the_layers_that_a_blob_depends_on_need_weights():
    net = make_net(STEM[0], convolution("x", "aside", 2), STEM[1], *HEADS["forward"])
    net.params["stem"][0].data[...] = 1
    assert forward(net, {None: [pixels(0)]}, blobs=["stem"])["stem"].shape == (1, 8, 16, 16)


def test_a_score_needs_weights_and_data():
    with pytest.raises(caffe.CaffeError, match="no weights"):
        score(untrained("classify"), 1)
    with pytest.raises(caffe.CaffeError, match="nothing was given"):
        score(trained(untrained("classify")), 1)


def test_yolos_names_may_be_numbered_from_0():
    found = detect(trained(untrained("detect")), pixels(0), UNIT, labels={0: "a", 1: "b", 2: "c"}, threshold=0.01)
    assert found and all(box.label == " abc"[box.number] for box in found)
