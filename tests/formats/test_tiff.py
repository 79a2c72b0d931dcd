import numpy as np
import pytest
import tifffile

from caffe_lite import CaffeWarning
from caffe_lite.formats.images import ImageError, read_float_image, read_image

RGB = np.random.default_rng(0).integers(256, size=(16, 20, 3))
GREY = RGB[..., :1]
any_storage = pytest.mark.parametrize(
    "storage",
    [{"byteorder": order, "compression": way} for order in "<>" for way in (None, "zlib", "lzw", "packbits")],
    ids=lambda storage: f"{storage['byteorder']}{storage['compression']}",
)
KINDS = {
    "8 bits": (np.uint8(GREY[..., 0]), {}, GREY),
    "16 bits": (np.uint16(GREY[..., 0] * 257), {}, GREY),
    "16 bits in 32": (np.int32(GREY[..., 0] * 257), {}, GREY),
    "floats": (np.float32(GREY[..., 0] / 255), {}, GREY),
    "white is zero": (np.uint8(255 - GREY[..., 0]), {"photometric": "miniswhite"}, GREY),
    "white is zero, 16 bits": (np.uint16((255 - GREY[..., 0]) * 257), {"photometric": "miniswhite"}, GREY),
    "colour, 16 bits": (np.uint16(RGB * 257), {"photometric": "rgb"}, RGB),
    "alpha, 16 bits": (np.uint16(np.dstack([RGB, GREY]) * 257), {"photometric": "rgb", "extrasamples": [2]}, RGB),
    "planes": (np.uint8(RGB).transpose(2, 0, 1), {"photometric": "rgb", "planarconfig": "separate"}, RGB),
    "planes, 16 bits": (np.uint16(RGB * 257).transpose(2, 0, 1), {"photometric": "rgb", "planarconfig": 2}, RGB),
}


@pytest.mark.filterwarnings("error")
@any_storage
@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_gives_the_same_pixels(tmp_path, kind, storage):
    samples, tags, expected = KINDS[kind]
    tifffile.imwrite(tmp_path / "a.tif", samples, **tags, **storage)
    if kind == "white is zero, 16 bits" and storage["byteorder"] == ">":  # Pillow cannot open it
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


@pytest.mark.parametrize("compression", [None, "lzw"])
@pytest.mark.parametrize("orientation, turns", [(3, 2), (6, -1), (8, 1)])
@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_is_turned_upright(tmp_path, kind, orientation, turns, compression):
    samples, tags, expected = KINDS[kind]
    tifffile.imwrite(
        tmp_path / "a.tif", samples, **tags, compression=compression, extratags=[(274, "H", 1, orientation)]
    )
    np.testing.assert_array_equal(read_image(tmp_path / "a.tif", color=None), np.rot90(expected, turns))


@any_storage
def test_a_cut_file_is_refused(tmp_path, storage):
    tifffile.imwrite(tmp_path / "a.tif", KINDS["16 bits"][0], **storage)
    (tmp_path / "a.tif").write_bytes((tmp_path / "a.tif").read_bytes()[:-100])
    with pytest.raises(ImageError, match="a.tif"):
        read_image(tmp_path / "a.tif")


def test_deep_cmyk_becomes_rgb(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", np.uint16(np.dstack([255 - RGB, 0 * GREY]) * 257), photometric="separated")
    np.testing.assert_array_equal(read_image(tmp_path / "a.tif"), RGB)
