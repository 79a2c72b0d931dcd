from itertools import permutations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from scipy import ndimage

from caffe_lite import io
from caffe_lite.errors import CaffeError


def noise(*shape):
    return np.random.default_rng(shape).random(shape, dtype=np.float32)


@pytest.fixture
def picture(tmp_path):
    pixels = (noise(5, 6, 3) * 255).astype(np.uint8)
    Image.fromarray(pixels).save(tmp_path / "a.png")
    return tmp_path / "a.png", pixels


@pytest.mark.parametrize("shape", [(), (3,), (0, 2), (2, 3, 4), (1, 2, 3, 4, 5)])
def test_blob_protos_round_trip(shape):
    data = noise(*shape)
    blob = io.array_to_blobproto(data, -data)
    assert_array_equal(io.blobproto_to_array(blob), data.astype(np.float64), strict=True)
    assert_array_equal(io.blobproto_to_array(blob, return_diff=True), -data)
    (again,) = io.blobprotovector_str_to_arraylist(io.arraylist_to_blobprotovector_str([data]))
    assert_array_equal(again, data)


def test_legacy_sizes_doubles_and_a_wrong_count():
    blob = io.caffe_pb2.BlobProto(num=1, channels=2, height=1, width=1, double_data=[0.1, 0.2])
    assert io.blobproto_to_array(blob).tolist() == [[[[0.1]], [[0.2]]]]
    blob.width = 2
    with pytest.raises(ValueError, match="needs 4 values, found 2"):
        io.blobproto_to_array(blob)


@pytest.mark.parametrize("dtype", [np.uint8, np.int64, np.float32])
def test_datums_round_trip(dtype):
    values = np.arange(24, dtype=dtype).reshape(4, 3, 2).T
    datum = io.array_to_datum(values, np.int64(0))
    assert datum.HasField("label") and not io.array_to_datum(values).HasField("label")
    assert bool(datum.data) == (dtype == np.uint8)
    assert_array_equal(io.datum_to_array(datum), values)


def test_an_encoded_datum_is_decoded_to_bgr(picture):
    path, pixels = picture
    datum = io.caffe_pb2.Datum(data=path.read_bytes(), encoded=True)
    assert_array_equal(io.datum_to_array(datum), pixels[..., ::-1].transpose(2, 0, 1))


def test_load_image(picture):
    path, pixels = picture
    for source in (path, str(path), path.as_uri()):
        assert_array_equal(io.load_image(source), pixels / np.float32(255), strict=True)
    assert_allclose(io.load_image(path, color=False)[..., 0], pixels @ [0.2125, 0.7154, 0.0721] / 255, atol=1e-6)
    with pytest.raises(CaffeError, match="gone.png"):
        io.load_image(path.with_name("gone.png").as_uri())


@pytest.mark.parametrize("order", range(6))
@pytest.mark.parametrize("channels", [1, 2, 3, 4])
@pytest.mark.parametrize("size", [(4, 5), (16, 23), (1, 1)])
def test_resize_image_samples_centres_or_aligns_corners(order, channels, size):
    image = noise(7, 9, channels) * 50 - 20
    centres = channels in (1, 3)
    axes = [
        (np.arange(new) + 0.5) * old / new - 0.5 if centres else np.linspace(0, old - 1, new)
        for old, new in zip((7, 9), size)
    ]
    points, border = np.meshgrid(*axes, indexing="ij"), "nearest" if centres else "mirror"
    want = np.dstack(
        [ndimage.map_coordinates(image[..., c], points, order=order, mode=border) for c in range(channels)]
    )
    got = io.resize_image(image, size, order)
    assert got.dtype == np.float32
    assert_allclose(got, want.clip(image.min(), image.max()) if centres else want, atol=1e-3)


def test_oversample_order():
    crops = io.oversample(iter([np.arange(12).reshape(3, 4, 1)]), (1, 2))
    five = [[0, 1], [2, 3], [8, 9], [10, 11], [5, 6]]
    assert crops.dtype == np.float32
    assert crops.reshape(10, 2).tolist() == five + [pair[::-1] for pair in five]


@settings(derandomize=True, deadline=None)
@given(st.sampled_from([1, 3, 4]).flatmap(lambda n: st.permutations(range(n))), st.integers(1, 4), st.integers(1, 4))
def test_preprocess_follows_its_formula_and_deprocess_undoes_it(swap, height, width):
    image, mean = noise(height, width, len(swap)), noise(len(swap))
    t = io.Transformer({"x": [2, len(swap), height, width]})
    t.set_input_scale("x", 0.5)
    t.set_mean("x", mean.tolist())
    t.set_raw_scale("x", 255)
    t.set_channel_swap("x", swap)
    t.set_transpose("x", (2, 0, 1))
    ready = t.preprocess("x", image)
    assert_allclose(ready, ((image[..., swap] * 255 - mean) * 0.5).transpose(2, 0, 1), atol=1e-4)
    assert_allclose(t.deprocess("x", ready[None]), image, atol=1e-6)


@pytest.mark.parametrize("order", list(permutations(range(3))))
def test_neither_direction_changes_its_argument(order):
    t = io.Transformer({"x": (1, 3, 3, 3)})
    t.set_transpose("x", order)
    t.set_raw_scale("x", 2)
    image = noise(3, 3, 3)
    ready = t.preprocess("x", image)
    assert_array_equal(t.deprocess("x", ready), noise(3, 3, 3))
    assert_array_equal(image, noise(3, 3, 3))
    assert_array_equal(ready, 2 * image.transpose(order))


@pytest.mark.parametrize("shape", [(1,), (4, 5), (1, 4, 5), (1, 1, 4, 5), (1, 8, 8), (8, 8)])
def test_means_of_every_shape(shape):
    t = io.Transformer({"x": (1, 1, 4, 5)})
    t.set_transpose("x", (2, 0, 1))
    t.set_mean("x", np.full(shape, 3.0))
    assert_array_equal(t.preprocess("x", np.ones((9, 9))), np.full((1, 4, 5), -2, np.float32), strict=True)


REFUSED = {
    "unknown input": (lambda t: t.set_input_scale("y", 1), CaffeError, '"y"'),
    "transpose": (lambda t: t.set_transpose("x", (1, 0)), CaffeError, "needs 3 dimensions, found 2"),
    "swap": (lambda t: t.set_channel_swap("x", (1, 0)), CaffeError, "needs 3 channels, found 2"),
    "mean values": (lambda t: t.set_mean("x", np.zeros(4)), ValueError, "channels"),
    "mean with channels last": (lambda t: t.set_mean("x", np.zeros((4, 5, 3))), ValueError, "channels"),
    "order": (lambda t: io.resize_image(noise(2, 2, 3), (3, 3), 6), ValueError, "0 to 5"),
    "empty image": (lambda t: t.preprocess("x", noise(0, 2, 3)), ValueError, "cannot resize"),
    "large crop": (lambda t: io.oversample([noise(2, 2, 3)], (3, 1)), ValueError, "3 x 1"),
    "flat datum": (lambda t: io.array_to_datum(noise(2, 2)), ValueError, "found shape"),
}


@pytest.mark.parametrize("call, error, message", REFUSED.values(), ids=REFUSED)
def test_what_does_not_fit_is_refused(call, error, message):
    with pytest.raises(error, match=message):
        call(io.Transformer({"x": (1, 3, 4, 5)}))
