import platform
from io import BytesIO

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

from caffe_lite.errors import CaffeError
from caffe_lite.formats.images import read_float_image, read_image, resize_bilinear

RGBA = np.random.default_rng(0).integers(0, 256, (5, 7, 4), dtype=np.uint8)
RGB, GREY = RGBA[..., :3], RGBA[..., :1]
DEEP = np.random.default_rng(1).integers(0, 65536, (5, 7), dtype=np.uint16)


def encoded(image, format="PNG", **options):
    buffer = BytesIO()
    (Image.fromarray(image) if isinstance(image, np.ndarray) else image).save(buffer, format, **options)
    return buffer.getvalue()


def with_palette():
    image = Image.frombytes("P", (7, 5), bytes(range(35)))
    image.putpalette(RGB.tobytes())
    return image


FILES = {
    "rgb": (encoded(RGB), RGB),
    "rgba": (encoded(RGBA), RGB),
    "grey": (encoded(GREY[..., 0]), GREY),
    "grey and alpha": (encoded(RGBA[..., :2]), GREY),
    "one bit": (encoded(GREY[..., 0] > 127), (GREY > 127) * 255),
    "palette": (encoded(with_palette(), "GIF"), RGB),
    "translucent palette": (encoded(with_palette(), transparency=bytes(range(35))), RGB),
    "cmyk": (encoded(Image.fromarray(RGB).convert("CMYK"), "TIFF"), RGB),
    "16-bit png": (encoded(DEEP), DEEP[..., None] >> 8),
    "16-bit big-endian tiff": (encoded(DEEP.astype(">u2"), "TIFF"), DEEP[..., None] >> 8),
    "16-bit pgm": (b"P5 7 5 65535\n" + DEEP.astype(">u2").tobytes(), DEEP[..., None] >> 8),
    "floats": (encoded(GREY[..., 0] / np.float32(255), "TIFF"), GREY),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("data, pixels", FILES.values(), ids=FILES)
def test_every_kind_of_pixel_reads(data, pixels):
    native = read_image(data, color=None)
    assert native.dtype == np.uint8 and native.flags.writeable
    assert_array_equal(native, pixels)
    assert_array_equal(read_image(data), np.broadcast_to(pixels, (5, 7, 3)))
    luminance = cv2.cvtColor(read_image(data), cv2.COLOR_RGB2GRAY)
    assert_allclose(read_image(data, color=False), luminance[..., None].astype(int), atol=1)
    assert_allclose(read_float_image(data), pixels / 255, atol=1 / 255)


def test_floats_keep_all_sixteen_bits():
    assert_allclose(read_float_image(encoded(DEEP))[..., 0], DEEP / 65535, atol=1e-7)


def test_paths_files_and_buffers_read_alike(tmp_path):
    path = tmp_path / "wrong extension.txt"
    path.write_bytes(data := encoded(RGB))
    for source in (path, str(path), BytesIO(data), bytearray(data), memoryview(data)):
        assert_array_equal(read_image(source), RGB)


@pytest.mark.parametrize("orientation, shown", [(1, RGB), (2, RGB[:, ::-1]), (6, np.rot90(RGB, -1)), (99, RGB)])
def test_exif_orientation(orientation, shown):
    exif = Image.Exif()
    exif[0x0112] = orientation
    data = encoded(RGB, exif=exif)
    assert_array_equal(read_image(data), shown)
    assert_array_equal(read_image(data, upright=False), RGB)


NOISE = np.random.default_rng(2).integers(0, 256, (64, 64, 3), dtype=np.uint8)
UNREADABLE = {
    "empty": b"",
    "text": b"not a picture",
    "truncated jpeg": encoded(NOISE, "JPEG")[:2000],
    "truncated png": encoded(NOISE)[:2000],
    "enormous": b"P5 900000 900000 255\n",
    "postscript": encoded(NOISE, "EPS"),
    "32-bit": encoded(np.full((2, 2), 1 << 20, np.int32), "TIFF"),
}


@pytest.mark.parametrize("data", UNREADABLE.values(), ids=UNREADABLE)
def test_an_unreadable_file_is_named(tmp_path, data):
    (tmp_path / "bad.img").write_bytes(data)
    with pytest.raises(CaffeError, match="bad.img") as caught:
        read_image(tmp_path / "bad.img")
    assert isinstance(caught.value, OSError)


def test_a_missing_file_is_both_kinds_of_error(tmp_path):
    with pytest.raises(FileNotFoundError, match="gone.png") as caught:
        read_image(tmp_path / "gone.png")
    assert isinstance(caught.value, CaffeError)


@settings(derandomize=True, deadline=None)
@given(st.tuples(*[st.integers(1, 60)] * 4), st.sampled_from([(), (3,), (4,)]))
def test_resize_matches_opencv(sizes, channels):
    rows, columns, height, width = sizes
    image = np.random.default_rng(sizes).integers(0, 256, (rows, columns, *channels), dtype=np.uint8)
    levels = 0 if platform.machine() == "x86_64" else 1  # OpenCV's own rounding differs between processors
    assert_allclose(resize_bilinear(image, height, width).astype(int), cv2.resize(image, (width, height)), atol=levels)
    floats = image / np.float32(255)
    assert_allclose(resize_bilinear(floats, height, width), cv2.resize(floats, (width, height)), atol=1e-5)


def test_resize_refuses_an_empty_size():
    with pytest.raises(CaffeError, match="0 x 3"):
        resize_bilinear(RGB, 0, 3)
