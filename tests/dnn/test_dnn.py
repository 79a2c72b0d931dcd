import sys
import types

import numpy as np
import pytest
from support import assert_close

import caffe_lite as caffe
from caffe_lite import dnn

TEXT = b"""
input: "x" input_dim: [1, 2, 3, 3]
layer { name: "conv" type: "Convolution" bottom: "x" top: "conv" convolution_param { num_output: 1 kernel_size: 1 } }
layer { name: "relu" type: "ReLU" bottom: "conv" top: "y" }
"""
X = np.arange(-8, 10, dtype=np.float32).reshape(1, 2, 3, 3)
LINEAR = X[:, :1] * 2 + X[:, 1:] - 1


@pytest.fixture
def files(tmp_path):
    net, paths = caffe.Net(TEXT), (tmp_path / "a.prototxt", tmp_path / "a.caffemodel")
    net.params["conv"][0].data.flat = [2, 1]
    net.params["conv"][1].data[0] = -1
    paths[0].write_bytes(TEXT)
    net.save(paths[1])
    return paths


def fed(net, x=X):
    net.setInput(x)
    return net


READERS = {
    "paths": lambda p, w: dnn.readNetFromCaffe(p, w),
    "keywords": lambda p, w: dnn.readNetFromCaffe(prototxt=str(p), caffeModel=str(w)),
    "paths as bytes": lambda p, w: dnn.readNetFromCaffe(bytes(p), bytes(w)),
    "bytes": lambda p, w: dnn.readNetFromCaffe(p.read_bytes(), w.read_bytes()),
    "arrays": lambda p, w: dnn.readNetFromCaffe(bufferProto=np.fromfile(p, "u1"), bufferModel=np.fromfile(w, "u1")),
    "readNet": lambda p, w: dnn.readNet(str(w), str(p)),
    "readNet swapped": lambda p, w: dnn.readNet(model=p, config=w),
    "readNet by framework": lambda p, w: dnn.readNet(w.rename(f"{w}.1"), p.rename(f"{p}.1"), "Caffe"),
    "readNet buffers": lambda p, w: dnn.readNet("caffe", bytearray(w.read_bytes()), bytearray(p.read_bytes())),
}


@pytest.mark.parametrize("read", READERS.values(), ids=READERS)
def test_ways_to_read(files, read):
    assert_close(fed(read(*files)).forward(), np.maximum(LINEAR, 0))


def test_arrays_in_and_out_are_never_shared(files, backend):
    net, x = dnn.readNet(*files), X.copy()
    net.setInput(x)
    x[...] = 0
    linear, rectified = net.forward(["conv", "relu"])
    net.getLayer("conv").blobs[0][...] = 0
    assert_close(fed(net, np.ones((2, 2, 1, 4), int)).forward(), np.full((2, 1, 1, 4), 2))
    assert_close(linear, LINEAR)
    assert_close(rectified, np.maximum(LINEAR, 0))
    assert net.caffe_net().placement()["conv"].backend == backend


def test_weights_can_change_between_passes(files):
    net = fed(dnn.readNet(*files))
    net.forward()
    net.setParam("conv", 1, np.array([[9]]))
    assert_close(net.forward("conv"), LINEAR + 10)
    with pytest.raises(caffe.CaffeError, match=r'"conv".*expected weights of shapes'):
        net.getLayer(1).blobs = [np.ones((1, 3, 1, 1))]
    assert_close(net.forward("conv"), LINEAR + 10)


def test_missing_weights_are_an_error_until_they_are_set():
    net = fed(dnn.readNetFromCaffe(TEXT))
    with pytest.raises(caffe.CaffeError, match=r'"conv".*no weights'):
        net.forward()
    net.getLayer(1).blobs = [np.array([2, 1])]
    assert_close(net.forward("conv"), LINEAR + 1)


def test_a_wrong_first_input_can_be_put_right(files):
    net = fed(dnn.readNet(*files), np.ones((1, 3, 3, 3)))
    with pytest.raises(caffe.CaffeError, match='"conv"'):
        net.forward()
    assert_close(fed(net).forward("conv"), LINEAR)


def test_a_target_holds_for_one_net(files, device):
    first, second = (fed(dnn.readNet(*files)) for _ in range(2))
    first.setPreferableBackend(dnn.DNN_BACKEND_OPENCV)
    first.setPreferableTarget(dnn.DNN_TARGET_OPENCL)
    assert_close(first.forward(), second.forward())
    assert [net.caffe_net().placement()["conv"].backend for net in (first, second)] == ["opencl", "cpu"]
    first.setPreferableTarget(dnn.DNN_TARGET_CPU)
    assert first.caffe_net().placement()["conv"].backend == "cpu"


def test_the_profile_has_a_share_for_each_layer(files):
    net = fed(dnn.readNet(*files))
    assert net.getPerfProfile()[0] == 0
    net.forward()
    total, layers = net.getPerfProfile()
    assert isinstance(total, int) and layers.shape == (2,)
    assert layers[0] > 0 and layers.sum() == pytest.approx(total)


def test_unknown_fields_are_ignored_with_a_warning(files):
    text = TEXT.replace(b"kernel_size: 1", b'kernel_size: 1 hue: -3 tint { a: ["b", "c"] }') + b"mem_opt { on: true }"
    with pytest.warns(caffe.CaffeWarning, match='convolution_param.hue in "conv"'):
        assert_close(fed(dnn.readNetFromCaffe(text, files[1])).forward("conv"), LINEAR)


ERRORS = {
    "no input": (lambda: dnn.readNetFromCaffe(TEXT).forward(), "call setInput"),
    "unknown input": (lambda: dnn.readNetFromCaffe(TEXT).setInput(X, "z"), 'no input "z"'),
    "None for an image": (lambda: dnn.readNetFromCaffe(TEXT).setInput(None), "array of numbers"),
    "a top for a layer": (lambda: fed(dnn.readNetFromCaffe(TEXT)).getLayer("y"), 'top of the layer "relu"'),
    "id of no layer": (lambda: dnn.readNetFromCaffe(TEXT).getLayer(-1), "id -1"),
    "empty": (lambda: dnn.Net().forward(), "empty"),
    "other format": (lambda: dnn.readNet("a.onnx"), "other formats"),
    "weights alone": (lambda: dnn.readNet("a.caffemodel"), "prototxt is needed"),
    "solver": (lambda: dnn.readNetFromCaffe(b"base_lr: 0.1"), "solver"),
    "open block": (lambda: dnn.readNetFromCaffe(TEXT + b"odd { a: 1"), "the end of the file"),
    "deep blocks": (lambda: dnn.readNetFromCaffe(TEXT + b"a {" * 5000), "16 deep"),
    "wrong value": (lambda: dnn.readNetFromCaffe(b"odd: 1" + TEXT.replace(b"size: 1", b"size: z")), "kernel_size"),
    "Python layer": (
        lambda: fed(dnn.readNetFromCaffe(TEXT.replace(b'"ReLU"', b'"Python"'))).forward(),
        "not allowed",
    ),
}


@pytest.mark.parametrize("call, message", ERRORS.values(), ids=ERRORS)
def test_errors_name_their_cause(call, message):
    with pytest.raises(caffe.CaffeError, match=message):
        call()


class Centre:
    """As HED's scripts write it."""

    def __init__(self, params, blobs):
        Centre.given = params, blobs

    def getMemoryShapes(self, inputs):
        return [[*inputs[0][:2], inputs[0][2] - 2, inputs[0][3] - 2]]

    def forward(self, inputs):
        return [inputs[0][:, :, 1:-1, 1:-1]]


def test_a_custom_layer_replaces_a_built_in_one_for_dnn_alone(files):
    text = TEXT + b'layer { name: "c" type: "Crop" bottom: "y" bottom: "x" top: "c" crop_param { axis: 2 %s } }'
    dnn.registerLayer("Crop", Centre)
    try:
        net = fed(dnn.readNetFromCaffe(text % b"offset: 0 offset: 0 gain: 1.5", files[1]))
        assert_close(net.forward(), np.maximum(LINEAR, 0)[:, :, 1:2, 1:2])
        assert Centre.given == ({"axis": 2, "offset": (0, 0), "gain": "1.5"}, ())
        assert fed(net, np.ones((1, 2, 7, 5))).forward().shape == (1, 1, 5, 3)
        assert caffe.Net(text % b"").blobs["c"].shape == (1, 1, 3, 3)
    finally:
        dnn.unregisterLayer("Crop")
    assert fed(dnn.readNetFromCaffe(text % b"", files[1])).forward().shape == (1, 1, 3, 3)


def test_patching_a_cv2_without_a_loader(files, monkeypatch):
    registered = []
    cv2 = types.SimpleNamespace(
        dnn=types.SimpleNamespace(readNet=lambda path: f"OpenCV's {path}", NMSBoxes="its own"),
        dnn_registerLayer=lambda kind, cls: registered.append(kind),
        dnn_unregisterLayer=registered.remove,
    )
    monkeypatch.setitem(sys.modules, "cv2", cv2)
    assert dnn.patch_cv2() and dnn.patch_cv2()
    assert (cv2.dnn.readNet("a.onnx"), dnn.NMSBoxes, cv2.dnn.DNN_BACKEND_HALIDE) == ("OpenCV's a.onnx", "its own", 1)
    cv2.dnn_registerLayer("ReLU", Centre)
    try:
        assert registered == ["ReLU"]
        assert_close(fed(cv2.dnn.readNet(*files)).forward(), LINEAR[:, :, 1:2, 1:2])
    finally:
        cv2.dnn_unregisterLayer("ReLU")


def test_a_cv2_with_a_loader_keeps_it(monkeypatch):
    cv2 = types.SimpleNamespace(dnn=types.SimpleNamespace(readNetFromCaffe=print))
    monkeypatch.setitem(sys.modules, "cv2", cv2)
    assert not dnn.patch_cv2()
    assert cv2.dnn.readNetFromCaffe is print


def test_an_inner_product_without_a_bias_leaves_a_stored_one_out():
    text = b'input: "x" layer { name: "y" type: "InnerProduct" bottom: "x" top: "y" '
    net = dnn.readNetFromCaffe(text + b"inner_product_param { num_output: 2 bias_term: false } }")
    net.getLayer("y").blobs = [np.ones((2, 3)), np.array([10, 20])]
    net.setInput(np.ones((1, 3)))
    assert net.forward().tolist() == [[3, 3]]


def test_inputs_are_named_in_order():
    net = dnn.readNetFromCaffe(b'input: ["a", "b"] layer { name: "y" type: "Concat" bottom: ["a", "b"] top: "y" }')
    for names in ["left", "right"], ["b", "a"]:
        net.setInputsNames(names)
        for value, name in enumerate(names):
            net.setInput(np.full((1, 1), value), name)
        assert net.forward().tolist() == [[0, 1]]
        assert net.getLayer(0).outputNameToIndex(names[1]) == 1
    with pytest.raises(caffe.CaffeError, match='no input "left"'):
        net.setInput(np.zeros((1, 1)), "left")
    with pytest.raises(caffe.CaffeError, match="a different name for each"):
        net.setInputsNames(["a", "a"])
