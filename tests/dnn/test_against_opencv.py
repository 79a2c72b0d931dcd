"""The same calls on caffe_lite.dnn and on OpenCV 4."""

import json

import numpy as np
import pytest
from opencv_support import assert_same, both, caffemodel, cv2, needs_opencv_4

from caffe_lite import dnn

pytestmark = needs_opencv_4

BRANCHES = b"""
input: "data" input_shape { dim: 1 dim: 2 dim: 9 dim: 9 }
layer { name: "twice" type: "Power" bottom: "data" top: "data" power_param { scale: 2 } }
layer { name: "conv" type: "Convolution" bottom: "data" top: "map" convolution_param { num_output: 4 kernel_size: 3 } }
layer { name: "relu" type: "ReLU" bottom: "map" top: "map" }
layer { name: "halves" type: "Slice" bottom: "map" top: "a" top: "b" slice_param { axis: 1 slice_point: 1 } }
layer { name: "relu" type: "Reshape" bottom: "map" top: "line" reshape_param { shape { dim: -1 } } }
layer { name: "pool" type: "Pooling" bottom: "map" top: "mean" pooling_param { pool: AVE global_pooling: true } }
layer { name: "fc" type: "InnerProduct" bottom: "mean" top: "fc" inner_product_param { num_output: 3 } }
layer { name: "drop" type: "Dropout" bottom: "fc" top: "fc" }
layer { name: "end" type: "Silence" bottom: "fc" }
"""


@pytest.fixture
def nets(rng):
    conv, fc = ([rng.standard_normal(s) for s in shapes] for shapes in ([(4, 2, 3, 3), (4,)], [(3, 4), (3,)]))
    pair, x = both(BRANCHES, caffemodel(conv=conv, fc=fc)), rng.standard_normal((2, 2, 5, 6), np.float32)
    for net in pair:
        net.setInput(x)
    return pair


CALLS = [
    ("forward",), ("forward", ""), ("forward", "twice"), ("forward", "map"), ("forward", "relu"),
    ("forward", "relu_1"), ("forward", "halves"), ("forward", []), ("forward", ["fc", "map", "halves"]),
    ("forward", ("pool",)), ("forwardAndRetrieve", ["halves", "fc"]), ("getLayerNames",), ("getLayerTypes",),
    ("getUnconnectedOutLayers",), ("getUnconnectedOutLayersNames",), ("getLayerId", "fc"), ("getLayerId", "conv"),
    ("getLayerId", "_input"), ("getLayersCount", "ReLU"), ("getParam", "map", 1), ("getParam", 7), ("empty",),
    ("forward", None, "halves"), ("forward", ["fc", "map"], None),
    ("getFLOPS", 2, [(1, 2, 7, 8)]), ("getMemoryConsumption", (3, 2, 7, 8)), ("getLayersShapes", [(3, 2, 7, 8)]),
]  # fmt: skip


@pytest.mark.parametrize("call", CALLS, ids=str)
def test_a_call_gives_the_same(nets, call):
    for _ in range(2):  # a layer in place on the input must not change it
        assert_same(*(getattr(net, call[0])(*call[1:]) for net in nets))


KEYWORDS = [
    ("forward", {"outputName": "fc"}), ("forward", {"outBlobNames": ["fc"]}),
    ("forward", {"outputBlobs": [], "outputName": "halves"}), ("getParam", {"layerName": "fc", "numParam": 1}),
    ("getParam", {"layer": 7}), ("getLayerId", {"layer": "fc"}), ("getLayersCount", {"layerType": "ReLU"}),
    ("getFLOPS", {"layerId": 7, "netInputShape": (1, 2, 4, 4)}),
    ("getMemoryConsumption", {"netInputShape": (1, 2, 4, 4)}),
]  # fmt: skip


@pytest.mark.parametrize("method, keywords", KEYWORDS, ids=str)
def test_keywords_are_spelt_alike(nets, method, keywords):
    assert_same(*(getattr(net, method)(**keywords) for net in nets))


def test_operations_are_counted_alike(nets):
    nets[1].forward()  # before that, OpenCV does not know the size of a global pooling
    assert_same(*(net.getFLOPS((2, 2, 5, 6)) for net in nets))


def test_a_umat_is_an_array(nets, rng):
    ours, theirs = both(b'input: "x" layer { name: "y" type: "TanH" bottom: "x" top: "y" }')
    x = rng.random((3, 4), np.float32)
    ours.setInput(cv2.UMat(x))
    theirs.setInput(x)
    assert_same(ours.forward(), theirs.forward())


def test_forward_also_takes_the_names_of_the_file(nets):
    ours, theirs = nets
    expected = theirs.forward("map"), theirs.forwardAndRetrieve(["halves"])[0][1], theirs.forward("pool")
    assert_same(ours.forward(["conv", "b", "mean"]), expected)


def test_layers_are_described_alike_before_and_after_a_pass(nets):
    for _ in range(2):
        for index in range(1, 10):
            assert_same(*((layer.name, layer.type, layer.blobs) for layer in (net.getLayer(index) for net in nets)))
        nets[0].forward()


@pytest.mark.parametrize("dtype", ["uint8", "float32"])
@pytest.mark.parametrize("scale, mean", [(1.0, 0), (0.5, 0), (2.0, 3), (0.1, (1, 2)), (1.0, (1.5, 2, 3))])
def test_set_input_scales_and_subtracts(nets, rng, dtype, scale, mean):
    x = rng.integers(0, 256, (1, 2, 4, 7)).astype(dtype)
    for net in nets:
        net.setInput(x, "data", scalefactor=scale, mean=mean)
    assert_same(*(net.forward("twice") for net in nets))


@pytest.mark.parametrize("keep, threshold", [(40, 0.5), (3, 0.5), (4, 2)], ids=["padded", "cut", "nothing"])
def test_detections_are_ordered_and_padded_and_priors_clipped(rng, keep, threshold):
    nets = both(b"""
        input: "loc" input: "conf" input: "map" input: "image"
        layer { name: "priors" type: "PriorBox" bottom: "map" bottom: "image" top: "priors"
                prior_box_param { min_size: 9 variance: 0.1 } }
        layer { name: "found" type: "DetectionOutput" bottom: "loc" bottom: "conf" bottom: "priors" top: "found"
                detection_output_param { num_classes: 4 share_location: true background_label_id: 0
                    nms_param { nms_threshold: 0.45 top_k: 100 } code_type: CENTER_SIZE
                    keep_top_k: %d confidence_threshold: %f } }
    """ % (keep, threshold))  # fmt: skip
    for name, shape in {"loc": (2, 36), "conf": (2, 36), "map": (2, 1, 3, 3), "image": (2, 1, 20, 20)}.items():
        values = rng.random(shape, np.float32)
        for net in nets:
            net.setInput(values, name)
    assert_same(*(net.forward(["priors", "found"]) for net in nets))


def test_weights_set_after_loading_as_for_colorization(rng):
    nets = both(b"""
        layer { name: "l" type: "Input" top: "l" input_param { shape { dim: 1 dim: 5 dim: 2 dim: 2 } } }
        layer { name: "rh" type: "Scale" bottom: "l" top: "rh" scale_param { bias_term: false } }
        layer { name: "ab" type: "Convolution" bottom: "rh" top: "ab"
                convolution_param { num_output: 2 kernel_size: 1 } }
        layer { name: "Silence" type: "Silence" bottom: "ab" }
    """)
    x, centres = rng.random((1, 5, 4, 3), np.float32), rng.random((2, 5, 1, 1), np.float32)
    for net in nets:
        assert net.getLayer("ab").blobs == ()
        net.getLayer(net.getLayerId("ab")).blobs = [centres]
        net.getLayer(net.getLayerId("rh")).blobs = [np.full([1, 5], 2.606, np.float32)]
        net.setInput(x)
    assert_same(*(net.forward() for net in nets))


def real_models(shared):
    for folder in sorted((shared / "models").glob("*/meta.json")):
        if "opencv4" in json.loads(folder.read_text())["loads_in"]:
            yield folder.parent


def test_real_models_give_the_same_arrays(shared):
    folders = list(real_models(shared))
    assert len(folders) > 10
    for folder in folders:
        files = str(folder / "deploy.prototxt"), str(folder / "weights.caffemodel")
        nets = dnn.readNet(*files), cv2.dnn.readNet(*files)
        nets[1].enableWinograd(False)
        with np.load(folder / "expected.npz") as arrays:
            for net in nets:
                for key in (key for key in arrays if key.startswith("in/")):
                    net.setInput(arrays[key].astype(np.float32), key[3:])
        assert_same(*(net.getLayerNames() for net in nets))
        assert_same(*(net.getUnconnectedOutLayers() for net in nets))
        assert_same(*(net.forward() for net in nets))
        assert_same(*(net.forward(net.getUnconnectedOutLayersNames()) for net in nets))
