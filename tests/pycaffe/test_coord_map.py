import pytest
from numpy.testing import assert_allclose

from caffe_lite.coord_map import AxisMismatchException, coord_map_from_to, crop
from caffe_lite.net_spec import layers as L

DATA = L.Input()

# Output pixel x of each top is centred on scale * x + shift in DATA.
CENTRES = {
    "convolution": (L.Convolution(DATA, kernel_size=5, stride=2, pad=1), 2, 1),
    "dilation": (L.Convolution(DATA, kernel_size=3, dilation=4), 1, 4),
    "rectangle": (L.Convolution(DATA, kernel_size=[3, 5], stride=[1, 2]), [1, 2], [1, 2]),
    "_h and _w": (L.Pooling(DATA, kernel_h=3, kernel_w=5, pad_w=1), 1, [1, 1]),
    "pooling_param": (L.Pooling(DATA, pooling_param={"kernel_size": 2, "stride": 2}), 2, 0.5),
    "same": (L.Convolution(DATA, kernel_size=4, pad_mode="SAME"), 1, 0.5),
    "deconvolution": (L.Deconvolution(DATA, convolution_param={"kernel_size": 4, "stride": 2}), 0.5, -0.75),
    "mish": (L.Mish(L.Pooling(DATA, kernel_size=3)), 1, 1),
    "across channels": (L.Softmax(L.ChannelNorm(L.LRN(L.Pooling(DATA, kernel_size=3)))), 1, 1),
    "crop": (L.Crop(L.ReLU(DATA), L.Input(), offset=[2, 3]), 1, [2, 3]),
}


@pytest.mark.parametrize("top, scale, shift", CENTRES.values(), ids=CENTRES)
def test_maps_in_both_directions(top, scale, shift):
    axis, a, b = coord_map_from_to(top, DATA)
    assert axis == 1
    assert_allclose(a, scale)
    assert_allclose(b, shift)
    _, back_a, back_b = coord_map_from_to(DATA, top)
    assert_allclose(back_a * (a * 7 + b) + back_b, 7)


def down_and_up(stride, pad):
    down = L.Convolution(DATA, kernel_size=stride, stride=stride, pad=pad)
    return L.Deconvolution(down, kernel_size=stride, stride=stride)


@pytest.mark.parametrize("top, offset", [(down_and_up(2, 3), [3]), (down_and_up(49, [1, 2]), [1, 2]), (DATA, [0])])
def test_crop_finds_the_offset_from_a_sibling(top, offset):
    param = crop(top, L.ReLU(DATA)).to_proto().layer[-1].crop_param
    assert (param.axis, list(param.offset)) == (2, offset)


def test_a_deep_residual_net_is_walked_once():
    x = L.Convolution(DATA, kernel_size=3)
    for _ in range(2000):
        x = L.Eltwise(x, L.ReLU(x))
    assert coord_map_from_to(x, DATA) == (1, 1, 1)


REFUSED = {
    "scale": (L.Pooling(DATA, kernel_size=2, stride=2), AssertionError, "scale"),
    "negative": (L.Convolution(DATA, kernel_size=3), AssertionError, "negative"),
    "half a pixel": (L.Convolution(DATA, kernel_size=2, pad=1), AssertionError, "whole"),
    "not spatial": (L.InnerProduct(DATA), RuntimeError, "not connected"),
    "global pooling": (L.Pooling(DATA, global_pooling=True), RuntimeError, "not connected"),
    "axes": (L.Convolution(CENTRES["dilation"][0], kernel_size=1, axis=2), AxisMismatchException, "axis 2"),
}


@pytest.mark.parametrize("top, error, message", REFUSED.values(), ids=REFUSED)
def test_what_cannot_be_cropped_says_why(top, error, message):
    with pytest.raises(error, match=message):
        crop(top, DATA)
