"""What data layers decode, beside OpenCV."""

import io

import numpy as np
import pytest
from PIL import Image
from PIL.PngImagePlugin import PngInfo

from caffe_lite.formats.opencv_images import read_planes

cv2 = pytest.importorskip("cv2")

RANDOM = np.random.default_rng(0)
RGBA = Image.fromarray(RANDOM.integers(256, size=(16, 24, 4), dtype=np.uint8))
RGB = RGBA.convert("RGB")
XMP = b'<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:Description tiff:Orientation="6"/></x:xmpmeta>'


def encoded(image, kind, **options):
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def exif(tag, value):
    tags = Image.Exif()
    tags[tag] = value
    return tags


def png_with(chunk, content):
    chunks = PngInfo()
    chunks.add(chunk, content)
    return encoded(RGB, "PNG", pnginfo=chunks)


def jpeg_with_xmp(**options):
    content, segment = encoded(RGB, "JPEG", **options), b"http://ns.adobe.com/xap/1.0/\0" + XMP
    return content[:2] + b"\xff\xe1" + (len(segment) + 2).to_bytes(2, "big") + segment + content[2:]


def netpbm(number, greatest):
    samples = RANDOM.integers(greatest + 1, size=16 * 24 * (3 if number in (3, 6) else 1))
    as_digits = " ".join(map(str, samples)).encode() + b"\n"
    as_bytes = samples.astype("u1" if greatest < 256 else ">u2").tobytes()
    return b"P%d\n# a comment\n24 16 %d\n" % (number, greatest) + (as_digits if number < 4 else as_bytes)


FILES = {
    **{f"PNG {mode}": encoded(RGBA.convert(mode), "PNG") for mode in ("1", "L", "LA", "RGB", "RGBA")},
    **{f"TIFF {mode}": encoded(RGBA.convert(mode), "TIFF") for mode in ("L", "RGB", "RGBA")},
    **{f"JPEG {mode}": encoded(RGBA.convert(mode), "JPEG") for mode in ("L", "RGB")},
    **{f"P{number} to {most}": netpbm(number, most) for number in (2, 3, 5, 6) for most in (15, 100, 255, 4095)},
    "PNG with a palette": encoded(RGB.quantize(20), "PNG"),
    "PNG with a clear entry": encoded(RGB.quantize(20), "PNG", transparency=3),
    "PNG with a clear colour": encoded(RGB, "PNG", transparency=RGB.getpixel((0, 0))),
    "PNG with a clear grey": encoded(RGB.convert("L"), "PNG", transparency=3),
    "PNG with a gamma": png_with(b"gAMA", (45455).to_bytes(4, "big")),
    "PNG in sRGB": png_with(b"sRGB", b"\0"),
    "PNG with XMP": png_with(b"iTXt", b"XML:com.adobe.xmp\0\0\0\0\0" + XMP),
    "BMP with a grey palette": encoded(RGB.convert("L").quantize(9), "BMP"),
    "JPEG with EXIF": encoded(RGB, "JPEG", exif=exif(274, 6)),
    "JPEG with XMP": jpeg_with_xmp(),
    "JPEG with XMP and other EXIF": jpeg_with_xmp(exif=exif(271, "a maker")),
}
FLAGS = {True: cv2.IMREAD_COLOR, False: cv2.IMREAD_GRAYSCALE, None: cv2.IMREAD_UNCHANGED}


@pytest.mark.parametrize("color", FLAGS)
@pytest.mark.parametrize("name", FILES)
def test_the_planes_are_opencvs(name, color):
    expected = np.atleast_3d(cv2.imdecode(np.frombuffer(FILES[name], np.uint8), FLAGS[color]))
    if expected.dtype == np.uint16:  # on which Caffe aborted
        expected = expected >> 8
    np.testing.assert_array_equal(read_planes(FILES[name], color), expected.transpose(2, 0, 1))
