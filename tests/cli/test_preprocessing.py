import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from caffe_lite import CaffeError, io
from caffe_lite.formats.images import resize_bilinear, with_colour
from caffe_lite.tools.preprocessing import Preprocessing, read_npy


@pytest.fixture
def picture(tmp_path, rng):
    pixels = rng.integers(0, 256, (4, 8, 3), dtype=np.uint8)
    Image.fromarray(pixels).save(tmp_path / "a.png")
    return tmp_path / "a.png", pixels.transpose(2, 0, 1).astype(float)


@pytest.mark.parametrize("channels, order", [(None, [2, 1, 0]), ("rgb", [0, 1, 2])])
def test_mean_and_scale_follow_the_channel_order(picture, channels, order):
    path, rgb = picture
    mean, scale = np.array([10, 20, 30]), np.array([1, 0.5, 2])
    preprocessing = pickle.loads(pickle.dumps(Preprocessing(mean, scale, channels=channels).for_input((1, 3, 4, 8))))
    np.testing.assert_array_equal(preprocessing(path), (rgb[order] - mean[:, None, None]) * scale[:, None, None])


@pytest.mark.parametrize("name", ["mean.npy", "mean.binaryproto", "channels last.npy"])
def test_a_larger_mean_image_gives_its_centre(picture, tmp_path, rng, name):
    (path, rgb), mean = picture, rng.random((3, 6, 12), np.float32)
    np.save(tmp_path / "mean.npy", mean)
    np.save(tmp_path / "channels last.npy", mean.transpose(1, 2, 0))
    (tmp_path / "mean.binaryproto").write_bytes(io.array_to_blobproto(mean[None]).SerializeToString())
    np.testing.assert_allclose(Preprocessing(tmp_path / name)(path), rgb[::-1] - mean[:, 1:5, 2:10], atol=1e-4)


def test_resize_crops_the_centre(picture):
    path, rgb = picture
    np.testing.assert_array_equal(
        Preprocessing(resize=4, channels="rgb").for_input((1, 3, 2, 2))(path), rgb[:, 1:3, 3:5]
    )


@pytest.mark.parametrize("mode", ["L", "P", "RGBA", "CMYK", "I;16"])
@pytest.mark.parametrize("channels", [1, 3])
def test_every_kind_of_image_fits_every_input(tmp_path, mode, channels):
    deep = Image.fromarray(np.full((5, 7), 102 * 257, np.uint16))
    (deep if mode == "I;16" else Image.new("RGB", (7, 5), (102,) * 3).convert(mode)).save(tmp_path / "a.tiff")
    values = Preprocessing().for_input((1, channels, 3, 4))(tmp_path / "a.tiff")
    assert values.dtype == np.float32
    np.testing.assert_array_equal(values, np.full((channels, 3, 4), 102))


@pytest.mark.parametrize(
    "settings, shape, words",
    [
        ({}, (1, 10), "images need"),
        ({"channels": "gray"}, (1, 3, 4, 4), "cannot be gray"),
        ({"mean": [1, 2]}, (1, 3, 4, 4), "2 channels"),
        ({"mean": float("nan")}, (1, 3, 4, 4), "finite"),
        ({"resize": 3}, (1, 3, 4, 4), "cannot crop"),
    ],
)
def test_settings_that_do_not_fit(settings, shape, words):
    with pytest.raises(CaffeError, match=words):
        Preprocessing(**settings).for_input(shape)


@pytest.mark.parametrize("array, kept", [([{}], None), (["a"], None), ([1.0] * 9, -1), ([1.0], 20), ([1.0], 0)])
def test_bad_npy_files(tmp_path, array, kept):
    path = tmp_path / "a.npy"
    np.save(path, np.array(array))
    path.write_bytes(path.read_bytes()[:kept])
    with pytest.raises(CaffeError, match="a.npy"):
        read_npy(path)


@settings(derandomize=True, deadline=None)
@given(st.tuples(*[st.integers(1, 70)] * 4), st.sampled_from([1, 3]), st.sampled_from(["bgr", "rgb", "gray"]))
def test_the_kernel_gives_the_values_of_converting_and_then_resizing(sizes, stored, channels):
    pixels = np.random.default_rng(0).integers(256, size=(*sizes[:2], stored), dtype=np.uint8)[:, ::-1]
    expected = resize_bilinear(with_colour(pixels, channels != "gray"), *sizes[2:]).transpose(2, 0, 1)
    found = Preprocessing(size=sizes[2:], channels=channels).of_pixels(pixels)
    np.testing.assert_array_equal(found, expected[::-1] if channels == "bgr" else expected)


@settings(derandomize=True, deadline=None)
@given(st.tuples(*[st.integers(1, 12)] * 4))
def test_area_gives_the_mean_of_what_each_pixel_covers(sizes):
    height, width, rows, columns = sizes
    pixels = np.random.default_rng(0).integers(256, size=(height, width, 3), dtype=np.uint8)
    fine = pixels.repeat(rows, axis=0).repeat(columns, axis=1)
    expected = fine.reshape(rows, height, columns, width, 3).mean(axis=(1, 3)).transpose(2, 0, 1)
    found = Preprocessing(size=(rows, columns), channels="rgb", interpolation="area").of_pixels(pixels)
    np.testing.assert_allclose(found, expected, atol=0.501)


@pytest.mark.parametrize("interpolation", ["nearest", "bicubic"])
def test_the_other_interpolations_are_pillows(picture, interpolation):
    expected = Image.open(picture[0]).resize((24, 16), Image.Resampling[interpolation.upper()])
    found = Preprocessing(size=(16, 24), channels="rgb", interpolation=interpolation)(picture[0])
    np.testing.assert_array_equal(found.transpose(1, 2, 0), expected)
