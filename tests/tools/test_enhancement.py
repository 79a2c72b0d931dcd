"""enhance, and its tiles."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from support import convolution, layer, make_net, source, trained

import caffe_lite as caffe
from caffe_lite.tools.enhancement import TILE, Enhancing, enhance
from caffe_lite.tools.preprocessing import Preprocessing

CENTRED = Preprocessing(mean=128, scale=1 / 64)


def unpadded(bottom, top, outputs, kernel, **more):
    return convolution(bottom, top, outputs, kernel, pad=[0], **more)


def enlarging(bottom, top, outputs, kernel=4, pad=1):
    return convolution(bottom, top, outputs, kernel, stride=2, kind="Deconvolution", pad=[pad])


def pooling(bottom, top):
    return layer("Pooling", bottom, top, pooling_param={"kernel_size": 2, "stride": 2})


# Each goes from "x" to "y", and has the factor by which it enlarges.
NETS = {
    "padded": (1, [convolution("x", "a", 4, 5), layer("ReLU", "a", "a", "relu"), convolution("a", "y", 3, 3)]),
    "unpadded": (1, [unpadded("x", "a", 4, 9), unpadded("a", "y", 1, 5)]),
    "dilated": (1, [convolution("x", "a", 4, 3, dilation=[6], pad=[6]), convolution("a", "y", 3, 3)]),
    "enlarging": (2, [convolution("x", "a", 4, 3), enlarging("a", "y", 3)]),
    "unpadded and enlarging": (2, [unpadded("x", "a", 4, 5), enlarging("a", "y", 3, pad=3)]),
    "overhanging": (2, [enlarging("x", "y", 3, kernel=3, pad=0)]),
    "shrinking": (0.5, [convolution("x", "y", 3, 3, stride=2)]),
    "interpolating": (2, [convolution("x", "a", 3, 3), layer("Upsample", "a", "y", upsample_param={"scale": 2})]),
    "U-Net": (
        1,
        [
            convolution("x", "a", 4, 3),
            pooling("a", "b"),
            pooling("b", "c"),
            convolution("c", "d", 4, 3),
            enlarging("d", "e", 4),
            enlarging("e", "f", 4),
            layer("Concat", "a f", "g"),
            convolution("g", "y", 3, 3),
        ],
    ),
}


def net_of(name):
    caffe.set_random_seed(0)
    return trained(make_net(source("x", (1, 3, 32, 32)), *NETS[name][1]))


@pytest.fixture(scope="module")
def image_of(tmp_path_factory):
    def save(height, width):
        path = tmp_path_factory.mktemp("image") / "a.png"
        pixels = np.random.default_rng(0).integers(256, size=(height, width, 3), dtype=np.uint8)
        Image.fromarray(pixels).save(path, compress_level=0)
        return path, pixels

    return save


@pytest.mark.parametrize("name", NETS)
@settings(derandomize=True, deadline=None, max_examples=6)
@given(height=st.integers(1, 300), width=st.integers(200, 330), tile=st.integers(1, 200))
def test_tiles_give_what_the_whole_image_does(image_of, name, height, width, tile):
    net, (path, _) = net_of(name), image_of(height, width)
    whole, tiled = (enhance(net, path, CENTRED, tile=size).astype(int) for size in (None, tile))
    assert whole.shape[:2] == tiled.shape[:2] == tuple(max(int(NETS[name][0] * side), 1) for side in (height, width))
    assert np.abs(whole - tiled).max() <= 1 and np.mean(whole != tiled) < 0.01 and whole.std() > 5


@pytest.mark.parametrize("name, border", [("padded", 0), ("enlarging", 0), ("U-Net", 0), ("unpadded", 6)])
def test_the_picture_is_the_nets_result_in_the_images_place(image_of, name, border):
    net, (path, pixels) = net_of(name), image_of(200, 240)
    picture = enhance(net, path, CENTRED, tile=64)
    result = net.infer(x=CENTRED.of_pixels(pixels)[None])["y"][0]
    expected = (result * 64 + 128).clip(0, 255)[::-1].transpose(1, 2, 0)
    np.testing.assert_allclose(picture[border : -border or None, border : -border or None], expected, atol=0.51)


@pytest.mark.parametrize("size", [(5, 7), (24, 24), (25, 100)])
def test_a_net_of_one_size_gets_tiles_of_that_size_if_asked(image_of, size):
    fixed = layer("Reshape", "x", "y", reshape_param={"shape": {"dim": [1, 3, 24, 24]}})
    path, pixels = image_of(*size)
    net = make_net(source("x", (1, 3, 24, 24)), fixed)
    np.testing.assert_array_equal(enhance(net, path, tile=24), pixels)
    if max(size) > 24:
        with pytest.raises(caffe.CaffeError, match="takes only 24 x 24 pixels.*--tile 24"):
            enhance(net, path)
    else:
        np.testing.assert_array_equal(enhance(net, path), pixels)


def averaging(bottom, top):
    return layer("Pooling", bottom, top, pooling_param={"pool": "AVE", "global_pooling": True})


# Each goes from "a" to "b".
SEEING_IT_ALL = {
    "a gate": [
        averaging("a", "mean"),
        layer("Flatten", "mean", "gate"),
        layer("Scale", "a gate", "b", scale_param={"axis": 0}),
    ],
    "MVN": [layer("MVN", "a", "b")],
    "the batch's statistics": [layer("BatchNorm", "a", "b", batch_norm_param={"use_global_stats": False})],
    "the mean of a row": [
        layer("Reduction", "a", "mean", reduction_param={"operation": "MEAN", "axis": 3}),
        layer("Bias", "a mean", "b", bias_param={"axis": 0}),
    ],
    "a softmax along a row": [
        layer("Softmax", "a", "p", softmax_param={"axis": 3}),
        layer("Power", "p", "b", power_param={"scale": 900}),
    ],
    "a norm of all pixels": [layer("Normalize", "a", "b", norm_param={"scale_filler": {"value": 200}})],
    "a pyramid": [
        layer("Interp", "a", "small", interp_param={"height": 3, "width": 3}),
        layer("Interp", "small a", "b"),
    ],
    "aligned corners": [pooling("a", "small"), layer("Interp", "small a", "b")],
}


@pytest.mark.parametrize("name", SEEING_IT_ALL)
def test_a_net_that_sees_the_whole_image_is_tiled_only_if_asked(name, rng):
    caffe.set_random_seed(0)
    layers = convolution("x", "a", 4, 3), *SEEING_IT_ALL[name], convolution("b", "y", 3)
    net = trained(make_net(source("x", (1, 3, 16, 16)), *layers))
    pixels = (np.linspace(0, 200, 1200)[:, None] + rng.integers(56, size=(16, 1200, 3))).astype(np.uint8)
    whole = (net.infer(x=CENTRED(pixels)[None])["y"][0] * 64 + 128).clip(0, 255)[::-1].transpose(1, 2, 0)
    np.testing.assert_allclose(enhance(net, pixels, CENTRED), whole, atol=0.51)
    assert np.abs(enhance(net, pixels, CENTRED, tile=512) - whole).max() > 1


@pytest.mark.parametrize("name", NETS)
def test_a_net_of_local_layers_is_tiled_unasked(name):
    assert Enhancing(net_of(name), CENTRED).tile == TILE


@pytest.mark.parametrize(
    "last, value_range, expected",
    [("Sigmoid", None, 186), ("TanH", None, 225), ("ReLU", None, 192), ("ReLU", (0, 4), 64), ("ReLU", (4, 0), 191)],
)
def test_black_and_white(tmp_path, last, value_range, expected):
    Image.new("L", (3, 2), 192).save(tmp_path / "a.png")  # the net is given 1
    net = make_net(source("x", (1, 1, 8, 8)), layer(last, "x", "y"))
    assert enhance(net, tmp_path / "a.png", CENTRED, value_range=value_range).tolist() == [[[expected]] * 3] * 2


def test_memory_goes_with_the_tile_and_not_with_the_image(image_of):
    net, (path, pixels) = net_of("padded"), image_of(1000, 1000)
    enhance(net, path, tile=128)
    tracemalloc.start()
    try:
        enhance(net, path, tile=128)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 4 * pixels.nbytes  # which the input alone would take in float32


@pytest.mark.parametrize(
    "last, words",
    [
        (convolution("x", "y", 5), "1 or 3 channels.*use segment"),
        (layer("InnerProduct", "x", "y", inner_product_param={"num_output": 3}), "use classify"),
    ],
)
def test_another_kind_of_net_is_sent_to_its_command(image_of, last, words):
    with pytest.raises(caffe.CaffeError, match=words):
        enhance(trained(make_net(source("x", (1, 3, 8, 8)), last)), image_of(8, 8)[0])


@pytest.mark.parametrize("name, channels, most", [("wechat_qr_sr", "gray", 1), ("waifu2x_upresnet10", "rgb", 12)])
def test_real_nets_enlarge_a_photograph_without_seams(shared, name, channels, most):
    """waifu2x pools over all that it sees, so its tiles differ a little from the whole, and must be asked for."""
    folder, photo = shared / "models" / name, shared / "models/images/chelsea.jpg"
    net = caffe.Net(folder / "deploy.prototxt", folder / "weights.caffemodel", caffe.TEST)
    whole, tiled = (enhance(net, photo, Preprocessing(scale=1 / 255, channels=channels), tile=t) for t in (None, 160))
    assert np.abs(whole.astype(int) - tiled).max() <= most
    assert Enhancing(net, None).tile == (TILE if most == 1 else None)
    smooth = Image.open(photo).convert("L" if channels == "gray" else "RGB").resize(whole.shape[1::-1])
    assert np.corrcoef(np.ravel(smooth), whole.ravel())[0, 1] > 0.9
