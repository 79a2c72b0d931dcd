"""Image files as arrays of height x width x channels, and resizing as OpenCV does it.

Colour is in RGB order. Alpha is dropped, palettes and CMYK become RGB, and an animation gives its first frame.
"""

import os
import warnings
from contextlib import suppress
from io import BytesIO
from typing import IO, TYPE_CHECKING

import numpy as np

from caffe_lite.errors import CaffeError, CaffeWarning

if TYPE_CHECKING:
    from PIL.Image import Image

ImageSource = str | os.PathLike[str] | bytes | bytearray | memoryview | IO[bytes]

_OVERSHOOT = 0.5  # of white: how far a filter's ringing may take a float sample out of range
_WEIGHT_ONE = 2048  # OpenCV resizes 8-bit images with 11-bit weights


class ImageError(CaffeError, OSError):
    """An image that cannot be read. Also an OSError, which is what scripts catch around reading one."""


class ImageNotFoundError(ImageError, FileNotFoundError):
    """An image file that does not exist."""


def read_image(source: ImageSource, color: bool | None = True, *, upright: bool = True) -> np.ndarray:
    """The uint8 pixels of a path, an open file or a file's bytes.

    `color` True gives three channels, False one (OpenCV's luminance), and None one or three as the file has them.
    `upright` applies the EXIF orientation. Deeper samples keep their top eight bits.
    """
    pixels = _read_samples(source, upright)
    if pixels.dtype == np.uint16:
        pixels = (pixels >> 8).astype(np.uint8)
    elif pixels.dtype == np.float32:
        pixels = _floats_as_bytes(pixels, _name_of(source))
    return pixels if color is None else with_colour(pixels, color)


def with_colour(pixels: np.ndarray, color: bool) -> np.ndarray:
    """uint8 pixels in three channels, or else in one, which is OpenCV's luminance."""
    if bool(color) == (pixels.shape[2] == 3):
        return pixels
    if color:
        return pixels.repeat(3, axis=2)
    from PIL import Image

    return np.array(Image.fromarray(pixels).convert("L"))[..., None]


def _floats_as_bytes(samples: np.ndarray, name: str) -> np.ndarray:
    """Files do not say what white is. It is 1 by convention, but often 255."""
    finite = samples[np.isfinite(samples)]
    least, most = finite.min(initial=0), finite.max(initial=0)
    white = 1 if most <= 1 + _OVERSHOOT else 255
    if least < -_OVERSHOOT * white or most > (1 + _OVERSHOOT) * white:
        raise ImageError(f"{name}: expected samples from 0 to 1, or from 0 to 255; found {least:g} to {most:g}")
    if white != 1:
        warnings.warn(f"{name}: its 32-bit samples are taken to go from 0 to 255", CaffeWarning, stacklevel=3)
    return np.rint(np.nan_to_num(samples).clip(0, white) * (255 / white)).astype(np.uint8)


def read_float_image(source: ImageSource, *, upright: bool = True) -> np.ndarray:
    """Float32 pixels from 0 to 1 at the file's full depth, in one channel or three. Stored floats are not scaled."""
    pixels = _read_samples(source, upright)
    if pixels.dtype == np.float32:
        return pixels
    return pixels / np.float32(np.iinfo(pixels.dtype).max)


def _name_of(source: ImageSource) -> str:
    return os.fspath(source) if isinstance(source, str | os.PathLike) else getattr(source, "name", "image data")


def _read_samples(source: ImageSource, upright: bool) -> np.ndarray:
    from PIL import Image, ImageOps, UnidentifiedImageError

    from caffe_lite.formats import tiff

    if isinstance(source, bytes | bytearray | memoryview):
        source = BytesIO(source)
    name = _name_of(source)
    try:
        with Image.open(source) as opened:
            if opened.format == "EPS":  # Pillow would hand it to Ghostscript to execute
                raise ValueError("PostScript is a program, and is not run")
            image = tiff.corrected(opened, name) if opened.format == "TIFF" else opened
            image.load()
            if upright:
                with suppress(Exception):  # damaged metadata does not spoil good pixels
                    ImageOps.exif_transpose(image, in_place=True)
            return np.atleast_3d(_grey_or_rgb(image))
    except FileNotFoundError as error:
        raise ImageNotFoundError(f"{name}: no such image file") from error
    except UnidentifiedImageError as error:
        is_tiff = name.lower().endswith((".tif", ".tiff"))
        rarity = ", or a kind of TIFF that is not supported: save it as 8-bit or 16-bit RGB or grey" if is_tiff else ""
        raise ImageError(f"{name}: not an image, or its header is damaged{rarity}") from error
    except Exception as error:  # Pillow's decoders raise many types on a damaged file
        raise ImageError(f"{name}: cannot read the image: {error}") from error


def _grey_or_rgb(image: "Image") -> np.ndarray:
    """A writable array of uint8, uint16 or float32."""
    if image.mode == "F":
        return np.array(image, dtype=np.float32)
    if image.mode.startswith("I"):
        samples = np.asarray(image)
        if samples.min() < 0 or samples.max() > 65535:
            raise ValueError(f"expected samples from 0 to 65535, found {samples.min()} to {samples.max()}")
        return samples.astype(np.uint16)
    if image.mode in ("1", "L", "LA"):
        return np.array(image.convert("L"))
    if image.mode == "P":
        image = image.convert("RGBA")  # Pillow warns if a palette with transparency goes straight to RGB
    return np.array(image if image.mode == "RGB" else image.convert("RGB"))


def resize_bilinear(image: np.ndarray, height: int, width: int, *, align_corners: bool = False) -> np.ndarray:
    """Resize the first two axes like `cv2.resize`: about pixel centres, repeating the border, without smoothing.

    uint8 gives uint8, rounded as OpenCV rounds; any other type gives float32.
    `align_corners` maps the corner pixels onto each other instead.
    """
    if image.ndim < 2 or min(height, width, *image.shape[:2]) < 1:
        raise CaffeError(f"cannot resize an image of shape {image.shape} to {height} x {width}")
    above, below, down = neighbours(image.shape[0], height, align_corners)
    left, right, across = neighbours(image.shape[1], width, align_corners)
    down = down.reshape(-1, *[1] * (image.ndim - 1))
    across = across.reshape(-1, *[1] * (image.ndim - 2))

    if image.dtype != np.uint8:
        rows = _blend(image[above], image[below], down)
        return _blend(rows.take(left, axis=1), rows.take(right, axis=1), across)

    def weighted(rows: np.ndarray, weight: np.ndarray) -> np.ndarray:
        row = rows.take(left, axis=1) * fixed_point(1 - across) + rows.take(right, axis=1) * fixed_point(across)
        return ((row >> 4) * fixed_point(weight)) >> 16

    return ((weighted(image[above], 1 - down) + weighted(image[below], down) + 2) >> 2).astype(np.uint8)


def resize_nearest(image: np.ndarray, height: int, width: int, *, align_corners: bool = False) -> np.ndarray:
    """Resize the first two axes, taking the pixel nearest to each point that `resize_bilinear` samples."""
    for axis, size in enumerate((height, width)):
        nearest = np.floor(_sample_points(image.shape[axis], size, align_corners) + 0.5)
        image = image.take(nearest.astype(np.intp), axis=axis, mode="clip")
    return image


def _sample_points(old_size: int, new_size: int, align_corners: bool) -> np.ndarray:
    if align_corners:
        return np.linspace(0, old_size - 1, new_size)
    return (np.arange(new_size) + 0.5) * (old_size / new_size) - 0.5


def neighbours(old_size: int, new_size: int, align_corners: bool = False) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each new pixel along an axis: the old pixel before it, the one after, and the weight of the latter."""
    points = _sample_points(old_size, new_size, align_corners).astype(np.float32)
    floor = np.floor(points)
    before = floor.astype(np.intp)
    return before.clip(0, old_size - 1), (before + 1).clip(0, old_size - 1), points - floor


def _blend(first: np.ndarray, second: np.ndarray, weight: np.ndarray) -> np.ndarray:
    first, second = first.astype(np.float32, copy=False), second.astype(np.float32, copy=False)
    return first + (second - first) * weight


def fixed_point(weight: np.ndarray) -> np.ndarray:
    return np.rint(weight * _WEIGHT_ONE).astype(np.int32)
