"""Images as OpenCV decoded them for Caffe's data layers. A model was trained on these values, right or wrong."""

import re
from typing import TYPE_CHECKING, Any

import numpy as np

from caffe_lite.formats import images

if TYPE_CHECKING:
    from PIL.Image import Image

_OPENCV_WEIGHTS = np.array([4899, 9617, 1868])  # of red, green and blue in grey, out of 2 ** 14
_LIBPNG_WEIGHTS = np.array([9797, 19234, 3737])  # out of 2 ** 15
_SRGB_GAMMA = 0.45455
_NEGLIGIBLE_GAMMA = 0.05  # libpng takes a gamma so near to 1 for 1


def read_planes(source: images.ImageSource, color: bool | None) -> np.ndarray:
    """uint8 planes of blue, green and red; or without `color`, one of grey.

    None gives what the file has, with a fourth plane for alpha, and does not apply the EXIF orientation.
    """
    with images.opened_image(source) as opened:
        pixels = _netpbm_samples(opened) if _is_stretched(opened) else _decoded(opened, images.name_of(source), color)
    if pixels.shape[2] == 1:
        planes = [0, 0, 0] if color else [0]
    elif color is None:
        planes = [2, 1, 0, 3][: pixels.shape[2]]
    elif color:
        planes = [2, 1, 0]
    else:
        return ((pixels[..., :3] @ _OPENCV_WEIGHTS + (1 << 13)) >> 14).astype(np.uint8)[None]
    return pixels.transpose(2, 0, 1)[planes]


def _decoded(opened: "Image", name: str, color: bool | None) -> np.ndarray:
    """Grey, RGB or RGBA."""
    kind, wants_grey = opened.format, color is not None and not color
    if kind in ("JPEG", "MPO") and wants_grey:
        opened.draft("L", None)  # its own luminance, not that of its colours
    image = images.decoded_image(opened, name, upright=kind == "TIFF")  # a TIFF is turned in any case
    if color is not None:
        images.turn_upright(image, obeys_xmp=False)
    pixels = images.pixels_of_image(image, name)
    if kind == "PNG" and wants_grey and pixels.shape[2] == 3:
        return _libpng_grey(pixels, _SRGB_GAMMA if "srgb" in image.info else image.info.get("gamma", 1))
    if kind == "BMP" and _has_grey_palette(image):
        return pixels[..., :1]
    if not _has_alpha(image, kind):
        return pixels
    with_alpha = image.convert("RGBA")
    is_premultiplied = kind == "TIFF" and image is opened  # by the libtiff call that reads samples of a byte
    return np.array(with_alpha.convert("RGBa") if is_premultiplied else with_alpha)


def _has_grey_palette(image: "Image") -> bool:
    palette = image.getpalette()
    return palette is not None and palette[::3] == palette[1::3] == palette[2::3]


def _has_alpha(image: "Image", kind: str | None) -> bool:
    if kind == "TIFF":
        return image.mode in ("RGBA", "CMYK")
    return image.has_transparency_data and image.mode in ("LA", "P", "RGB", "RGBA")


def _libpng_grey(pixels: np.ndarray, gamma: float) -> np.ndarray:
    """A file that gives its gamma is mixed in linear light, through tables of bytes."""
    if gamma <= 0 or abs(gamma - 1) <= _NEGLIGIBLE_GAMMA:
        return (pixels @ _LIBPNG_WEIGHTS >> 15).astype(np.uint8)[..., None]
    levels = np.arange(256) / 255
    to_linear = np.rint(255 * levels ** (1 / gamma)).astype(np.uint8)
    from_linear = np.rint(255 * levels**gamma).astype(np.uint8)
    mixed = from_linear[(to_linear[pixels] @ _LIBPNG_WEIGHTS + (1 << 14)) >> 15]
    is_grey = np.ptp(pixels, axis=2) == 0
    return np.where(is_grey, pixels[..., 0], mixed)[..., None]


def _is_stretched(opened: Any) -> bool:
    """Whether Pillow would scale a PGM's or a PPM's samples by the greatest value that its header gives."""
    return opened.format == "PPM" and opened.mode != "1" and opened.tile[0][0] != "raw"


def _netpbm_samples(opened: Any) -> np.ndarray:
    """OpenCV scales only samples of a byte that are written out in digits."""
    decoder, _, start, (_, greatest) = opened.tile[0]
    shape = opened.height, opened.width, len(opened.getbands())
    count, is_deep = int(np.prod(shape)), greatest > 255
    opened.fp.seek(start)
    if decoder == "ppm_plain":
        numbers = re.sub(rb"#.*", b"", opened.fp.read()).split()[:count]
        samples = np.array(numbers).astype(int).clip(0, greatest)
        samples = samples if is_deep else samples * 255 // greatest
    else:
        samples = np.frombuffer(opened.fp.read(), ">u2" if is_deep else "u1", count)
    return (samples >> 8 if is_deep else samples).astype(np.uint8).reshape(shape)
