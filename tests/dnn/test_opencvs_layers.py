"""What OpenCV 4 loads and Caffe would not, and the forks' layers that it has, beside OpenCV itself."""

import numpy as np
import pytest
from google.protobuf import text_format
from layer_cases import CASES
from opencv_support import assert_same, both, caffemodel, needs_opencv_4
from support import noise

from caffe_lite.dnn import functions
from caffe_lite.proto.caffe_pb2 import NetParameter

pytestmark = needs_opencv_4
X, GATE, SMALL = noise(2, 4, 5, 6), noise(2, 4, 1, 1, seed=1), noise(2, 4, 3, 4, seed=2)
SCALES = 1 + abs(noise(4, seed=3))


def both_of_layer(kind, settings, inputs, weights=()):
    names = [f"x{index}" for index in range(len(inputs))]
    text = "".join(f'input: "{name}" ' for name in names)
    bottoms = "".join(f'bottom: "{name}" ' for name in names)
    text += f'layer {{ name: "y" type: "{kind}" {bottoms} top: "y" {settings} }}'
    nets = both(text.encode(), caffemodel(y=weights) if len(weights) else b"")
    for net in nets:
        for name, values in zip(names, inputs):
            net.setInput(values, name)
    return nets


def convolution(outputs, more=""):
    return f"convolution_param {{ num_output: {outputs} kernel_size: 3 {more} }}"


def resize(settings):
    return "Resize", f"resize_param {{ {settings} }}", [X]


def reshape(sizes, more=""):
    return "Reshape", f"reshape_param {{ shape {{ dim: {sizes} }} {more} }}", [X]


LAYERS = {
    "a gate second": ("Eltwise", "eltwise_param { operation: PROD }", [X, GATE]),
    "a gate first": ("Eltwise", "eltwise_param { coeff: [2, -1] }", [GATE, X]),
    "the larger of a gate": ("Eltwise", "eltwise_param { operation: MAX }", [X, GATE, -X]),
    "a scale of four axes": ("Scale", "scale_param { axis: 0 }", [X, GATE]),
    "a scale by its count": ("Scale", "", [X, noise(1, 20)]),
    "a scale of one value": ("Scale", "", [X, noise(1, 1)]),
    "a stored scale of one value": ("Scale", "", [X], [noise(1)]),
    "one slope": ("PReLU", "", [X], [noise(1)]),
    "slopes that are called shared": ("PReLU", "prelu_param { channel_shared: true }", [X], [SCALES]),
    "no scale": ("Normalize", "norm_param { across_spatial: false }", [X]),
    "scales that are called shared": ("Normalize", "norm_param { across_spatial: false }", [X], [SCALES]),
    "two statistics": ("BatchNorm", "", [X], [-SCALES, SCALES]),
    "groups in the weights": ("Convolution", convolution(6), [X], [noise(6, 2, 3, 3), noise(6)]),
    "no groups in the weights": ("Convolution", convolution(6, "group: 2"), [X], [noise(6, 4, 3, 3), noise(6)]),
    "depthwise": ("ConvolutionDepthwise", convolution(4, "group: 4"), [X], [noise(4, 1, 3, 3)]),
    "groups of a deconvolution": ("Deconvolution", convolution(4), [X], [noise(4, 1, 3, 3), noise(4)]),
    "a reshape for one image": reshape([1, 20, 6]),
    "a reshape of the last axes": reshape([3, 10]),
    "a reshape that needs an earlier axis": reshape([20, 6], "axis: 2"),
    "bounds": ("ReLU6", "relu6_param { min_value: 0.5 max_value: 1 }", [X]),
    "a field in another block": ("HardSigmoid", "hard_sigmoid_param { alpha: 0.7 beta: 0.1 }", [X]),
    "a function's fields": ("Shrink", "shrink_param { bias: 0.2 lambd: 1 }", [X]),
    "nearest": resize("interpolation: nearest height: 7 width: 4"),
    "nearest by corners": resize("interpolation: nearest zoom_factor: 2 align_corners: 1"),
    "bilinear": resize("interpolation: bilinear zoom_factor_x: 2 zoom_factor_y: 3"),
    "bilinear by corners": resize("interpolation: bilinear height: 8 width: 9 align_corners: 1"),
    "bilinear by centres": resize("interpolation: opencv_linear height: 8 width: 4"),
    "resample by a factor": ("Resample", "resample_param { type: NEAREST factor: 2.0 }", [X]),
    "resample like another": ("Resample", "resample_param { type: LINEAR factor: 1.0 }", [SMALL, X]),
    "the input's own mean": (
        "DataAugmentation",
        "augmentation_param { recompute_mean: 1000 mean_per_pixel: false }",
        [noise(1, 3, 4, 4)],
        [np.float32([[[[2000]]]]), noise(1, 3, 4, 4), noise(1, 3, 1, 1)],
    ),
    **{kind: (kind, "", [X]) for kind in functions.BY_TYPE},
}


@pytest.mark.parametrize("name", LAYERS)
def test_a_layer_gives_the_same(backend, name):
    assert_same(*(net.forward() for net in both_of_layer(*LAYERS[name])))


@pytest.mark.parametrize("name", LAYERS)
def test_its_costs_are_the_same(name):
    shapes = [values.shape for values in LAYERS[name][2]]
    nets = both_of_layer(*LAYERS[name])
    assert_same(*(net.getLayersShapes(shapes) for net in nets))
    assert_same(*(net.getFLOPS(shapes) for net in nets))
    assert_same(*(net.getMemoryConsumption(1, shapes) for net in nets))


@pytest.mark.parametrize(
    "name",
    [
        *("Mish", "Softplus", "Gelu", "HardSigmoid", "HardSwish", "Identity", "SoftMax", "ChannelsPReLU"),
        *("Correlation", "FlowWarp", "Accum"),
    ],
)
def test_a_forks_layer_is_opencvs(name):
    case = CASES[name]._replace(inputs=[x[:1] for x in CASES[name].inputs])  # OpenCV's Accum tears a batch
    settings = text_format.MessageToString(NetParameter(layer=[case.fields]).layer[0])
    _, theirs = both_of_layer(name.split()[0], settings, case.inputs, case.weights)
    assert_same(case.net(name).forward(**case.fed)["y0"], theirs.forward())


def test_max_unpooling():
    nets = both(b"""
        input: "x"
        layer { name: "p" type: "Pooling" bottom: "x" top: "p" top: "m" pooling_param { kernel_size: 2 stride: 2 } }
        layer { name: "y" type: "MaxUnpool" bottom: "p" bottom: "m" top: "y" unpool_param {
            pool_k_h: 2 pool_k_w: 2 pool_stride_h: 2 pool_stride_w: 2 pool_pad_h: 0 pool_pad_w: 0 } }
    """)
    for net in nets:
        net.setInput(noise(1, 3, 6, 8))
    assert_same(*(net.forward() for net in nets))


@pytest.mark.parametrize("info", [[64, 80], [64, 80, 0.01]])
def test_proposals_come_with_scores_and_are_filled_up(info):
    settings = "proposal_param { feat_stride: 16 ratio: [0.5, 1, 2] scale: [1, 2] post_nms_topn: 150 }"
    inputs = abs(noise(1, 12, 4, 5)), 0.1 * noise(1, 24, 4, 5), np.float32([info])
    ours, theirs = (net.forwardAndRetrieve(["y"])[0] for net in both_of_layer("Proposal", settings, inputs))
    rows = np.count_nonzero(ours[1])
    assert [array.shape for array in ours] == [array.shape for array in theirs]
    assert 20 < rows < 150 and not ours[0][rows:].any()
    assert_same(ours[1][:rows], theirs[1][:rows])  # OpenCV leaves the other rows as it found them
    np.testing.assert_allclose(ours[0][:rows], theirs[0][:rows], atol=1e-3)


def test_an_unused_input_may_be_left_unset_and_a_last_top_unnamed():
    nets = both(b'input: "x" input: "unused" layer { name: "y" type: "ReLU" bottom: "x" }')
    for net in nets:
        net.setInput(X)
    assert_same(*(net.forward() for net in nets))
