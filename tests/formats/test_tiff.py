import numpy as np
import pytest
import tifffile

from caffe_lite import CaffeWarning
from caffe_lite.formats.images import ImageError, read_float_image, read_image

RGB = np.random.default_rng(0).integers(256, size=(16, 20, 3))
GREY = RGB[..., :1]
any_storage = pytest.mark.parametrize(
    "storage", [{}, {"byteorder": ">"}, {"compression": "zlib"}, {"byteorder": ">", "compression": "zlib"}], ids=str
)
KINDS = {
    "16 bits": (np.uint16(GREY[..., 0] * 257), {}, GREY),
    "16 bits in 32": (np.int32(GREY[..., 0] * 257), {}, GREY),
    "floats": (np.float32(GREY[..., 0] / 255), {}, GREY),
    "white is zero": (np.uint8(255 - GREY[..., 0]), {"photometric": "miniswhite"}, GREY),
    "white is zero, 16 bits": (np.uint16((255 - GREY[..., 0]) * 257), {"photometric": "miniswhite"}, GREY),
    "colour, 16 bits": (np.uint16(RGB * 257), {"photometric": "rgb"}, RGB),
    "planes": (np.uint8(RGB).transpose(2, 0, 1), {"photometric": "rgb", "planarconfig": "separate"}, RGB),
    "planes, 16 bits": (np.uint16(RGB * 257).transpose(2, 0, 1), {"photometric": "rgb", "planarconfig": 2}, RGB),
}


@pytest.mark.filterwarnings("error")
@any_storage
@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_gives_the_same_pixels(tmp_path, kind, storage):
    samples, tags, expected = KINDS[kind]
    tifffile.imwrite(tmp_path / "a.tif", samples, **tags, **storage)
    if kind == "white is zero, 16 bits" and "byteorder" in storage:  # Pillow cannot open it
        with pytest.raises(ImageError, match="kind of TIFF that is not supported"):
            read_image(tmp_path / "a.tif")
        return
    np.testing.assert_array_equal(read_image(tmp_path / "a.tif", color=None), expected)
    np.testing.assert_allclose(read_float_image(tmp_path / "a.tif"), expected / 255, atol=1e-6)


@any_storage
@pytest.mark.parametrize("kind", [np.int32, np.float32])
def test_32_bits_of_0_to_255_are_read_with_a_warning(tmp_path, kind, storage):
    tifffile.imwrite(tmp_path / "a.tif", kind(GREY[..., 0]), **storage)
    with pytest.warns(CaffeWarning, match="taken to go from 0 to 255"):
        np.testing.assert_array_equal(read_image(tmp_path / "a.tif", color=None), GREY)


@pytest.mark.parametrize("samples", [np.int32(GREY << 16), np.int16(-GREY), np.int8(-GREY), np.float32(GREY * 100)])
def test_samples_with_no_known_white_are_refused(tmp_path, samples):
    tifffile.imwrite(tmp_path / "a.tif", samples[..., 0])
    with pytest.raises(ImageError, match="a.tif.*expected samples"):
        read_image(tmp_path / "a.tif")


def test_a_corrected_image_is_still_turned_upright(tmp_path):
    samples, tags, expected = KINDS["planes, 16 bits"]
    tifffile.imwrite(tmp_path / "a.tif", samples, **tags, extratags=[(274, "H", 1, 6)])
    np.testing.assert_array_equal(read_image(tmp_path / "a.tif"), np.rot90(expected, -1))
