"""Image files as arrays of height x width x channels, and resizing as OpenCV does it.

Colour is in RGB order. Alpha is dropped, palettes and CMYK become RGB, and an animation gives its first frame.
"""

import os
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from io import BytesIO
from typing import IO, TYPE_CHECKING

import numpy as np

from caffe_lite.errors import CaffeError, CaffeWarning

if TYPE_CHECKING:
    from PIL.Image import Image

ImageSource = str | os.PathLike[str] | bytes | bytearray | memoryview | IO[bytes] | np.ndarray

IMAGE_SUFFIXES = (
    ".avif", ".bmp", ".gif", ".jfif", ".jp2", ".jpe", ".jpeg", ".jpg",
    ".pbm", ".pgm", ".png", ".pnm", ".ppm", ".tga", ".tif", ".tiff", ".webp",
)  # fmt: skip
_OVERSHOOT = 0.5  # of white: how far a filter's ringing may take a float sample out of range
_WEIGHT_ONE = 2048  # OpenCV resizes 8-bit images with 11-bit weights


class ImageError(CaffeError, OSError):
    """An image that cannot be read. Also an OSError, which is what scripts catch around reading one."""


class ImageNotFoundError(ImageError, FileNotFoundError):
    """An image file that does not exist."""


def is_named_as_image(path: str | os.PathLike[str]) -> bool:
    return os.fspath(path).lower().endswith(IMAGE_SUFFIXES)


def read_image(source: ImageSource, color: bool | None = True, *, upright: bool = True) -> np.ndarray:
    """The uint8 pixels of a path, an open file, a file's bytes, or a uint8 array: grey, RGB or RGBA, channels last.

    `color` True gives three channels, False one (OpenCV's luminance), and None one or three as the file has them.
    `upright` applies the EXIF orientation. Deeper samples keep their top eight bits.
    """
    with opened_image(source) as image:
        pixels = pixels_of_image(decoded_image(image, name_of(source), upright), name_of(source))
    return pixels if color is None else with_colour(pixels, color)


def pixels_of_image(image: "Image", name: str) -> np.ndarray:
    """uint8, in one channel or three."""
    samples = _grey_or_rgb(image)
    if samples.dtype == np.uint16:
        return (samples >> 8).astype(np.uint8)
    return _floats_as_bytes(samples, name) if samples.dtype == np.float32 else samples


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
        warnings.warn(f"{name}: its 32-bit samples are taken to go from 0 to 255", CaffeWarning, stacklevel=4)
    return np.rint(np.nan_to_num(samples).clip(0, white) * (255 / white)).astype(np.uint8)


def read_float_image(source: ImageSource) -> np.ndarray:
    """Float32 pixels from 0 to 1 at the file's full depth, in one channel or three. Stored floats are not scaled."""
    with opened_image(source) as image:
        pixels = _grey_or_rgb(decoded_image(image, name_of(source)))
    if pixels.dtype == np.float32:
        return pixels
    return pixels / np.float32(np.iinfo(pixels.dtype).max)


def name_of(source: ImageSource) -> str:
    """For messages."""
    return os.fspath(source) if isinstance(source, str | os.PathLike) else str(getattr(source, "name", "image data"))


@contextmanager
def opened_image(source: ImageSource) -> Iterator["Image"]:
    """Not yet decoded. Whatever goes wrong in the block becomes an ImageError that names the source."""
    from PIL import Image, UnidentifiedImageError

    if isinstance(source, bytes | bytearray | memoryview):
        source = BytesIO(source)
    name = name_of(source)
    try:
        with ExitStack() as stack:
            if isinstance(source, str | os.PathLike):  # given a path, Pillow maps a turned TIFF with the wrong strides
                source = stack.enter_context(open(source, "rb"))
            opened = _image_of_array(source) if isinstance(source, np.ndarray) else Image.open(source)
            if opened.format == "EPS":  # Pillow would hand it to Ghostscript to execute
                raise ValueError("PostScript is a program, and is not run")
            yield opened
    except (ImageError, CaffeWarning):
        raise
    except FileNotFoundError as error:
        raise ImageNotFoundError(f"{name}: no such image file") from error
    except UnidentifiedImageError as error:
        is_tiff = name.lower().endswith((".tif", ".tiff"))
        rarity = ", or a kind of TIFF that is not supported: save it as 8-bit or 16-bit RGB or grey" if is_tiff else ""
        raise ImageError(f"{name}: not an image, or its header is damaged{rarity}") from error
    except Exception as error:  # Pillow's decoders raise many types on a damaged file
        raise ImageError(f"{name}: cannot read the image: {error}") from error


def _image_of_array(pixels: np.ndarray) -> "Image":
    from PIL import Image

    if pixels.dtype != np.uint8 or pixels.ndim < 2 or pixels.shape[2:] not in ((), (1,), (3,), (4,)) or not pixels.size:
        raise ValueError(f"expected uint8 pixels of height x width x 1, 3 or 4, found {pixels.dtype} {pixels.shape}")
    return Image.fromarray(pixels[..., 0] if pixels.shape[2:] == (1,) else pixels)


def decoded_image(opened: "Image", name: str, upright: bool = True) -> "Image":
    from caffe_lite.formats import jpeg, tiff

    image = opened
    if opened.format == "JPEG":
        image = jpeg.ended(opened)
    elif opened.format == "TIFF" and tiff.is_deep(opened):
        image = tiff.read_deep(opened, name)
    image.load()
    if upright:
        turn_upright(image)
    return image


def turn_upright(image: "Image", obeys_xmp: bool = True) -> None:
    """By its EXIF orientation, or else by that of its XMP."""
    from PIL import ExifTags, Image, ImageOps

    with suppress(Exception):  # damaged metadata does not spoil good pixels
        if not obeys_xmp:
            exif = Image.Exif()
            exif.load(image.info.get("exif", b""))
            image.getexif()[ExifTags.Base.Orientation] = exif.get(ExifTags.Base.Orientation, 1)
        ImageOps.exif_transpose(image, in_place=True)


def _grey_or_rgb(image: "Image") -> np.ndarray:
    """A writable array of uint8, uint16 or float32, with an axis for the channels."""
    if image.mode == "F":
        return np.array(image, dtype=np.float32)[..., None]
    if image.mode.startswith("I"):
        samples = np.asarray(image)
        if samples.min() < 0 or samples.max() > 65535:
            raise ValueError(f"expected samples from 0 to 65535, found {samples.min()} to {samples.max()}")
        return samples.astype(np.uint16)[..., None]
    if image.mode in ("1", "L", "LA"):
        return np.array(image.convert("L"))[..., None]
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
