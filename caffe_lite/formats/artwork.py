"""An image with what a copy of it must keep besides its pixels: its transparency and its colour profile."""

from io import BytesIO
from typing import NamedTuple

import numpy as np
from PIL import ExifTags, Image, ImageCms, ImageSequence

from caffe_lite.formats.images import ImageError, ImageSource, decoded_image, name_of, opened_image, pixels_of_image

_ANIMATIONS = "GIF", "PNG", "WEBP", "AVIF"  # other formats' further frames are previews or layers of the first
_REDUCED_COPY = 1  # a bit of a TIFF page's NewSubfileType
_SPACES = {b"GRAY": ("L", "LA"), b"RGB ": ("RGB", "RGBA"), b"CMYK": ("CMYK",)}  # with the modes that each fits


class Artwork(NamedTuple):
    pixels: np.ndarray  # uint8 and upright, in one channel or three
    alpha: np.ndarray | None  # None if it is opaque throughout
    profile: bytes | None  # ICC


def read_artwork(source: ImageSource) -> Artwork:
    """A file of several pages or frames is refused, since only one would be kept."""
    name = name_of(source)
    with opened_image(source) as opened:
        if (pages := _count_pages(opened)) > 1:
            raise ImageError(f"{name}: it has {pages} pages or frames, and all but one would be lost: split it first")
        profile = opened.info.get("icc_profile") or None
        image = decoded_image(opened, name)
        if image.mode == "CMYK" and profile and fits(profile, image):  # it cannot describe a picture in RGB
            image, profile = in_srgb(image, profile), None
        return Artwork(pixels_of_image(image, name), _alpha_of(image), profile)


def _count_pages(image: Image.Image) -> int:
    if image.format != "TIFF":
        return getattr(image, "n_frames", 1) if image.format in _ANIMATIONS else 1
    kinds = [page.getexif().get(ExifTags.Base.NewSubfileType, 0) for page in ImageSequence.Iterator(image)]
    image.seek(0)
    return sum(not kind & _REDUCED_COPY for kind in kinds)


def _alpha_of(image: Image.Image) -> np.ndarray | None:
    if not image.has_transparency_data:
        return None
    alpha = np.asarray(image.convert("RGBA").getchannel("A"))
    return alpha if alpha.min() < 255 else None


def fits(profile: bytes, image: Image.Image) -> bool:
    """Whether the profile is for the image's kind of colours, which its header names."""
    return image.mode in _SPACES.get(profile[16:20], ())


def in_srgb(image: Image.Image, profile: bytes) -> Image.Image:
    """The same colours, in the space that a file without a profile is taken to have. May raise ValueError."""
    try:
        converted = ImageCms.profileToProfile(image, BytesIO(profile), ImageCms.createProfile("sRGB"), outputMode="RGB")
    except ImageCms.PyCMSError as error:
        raise ValueError(f"its colour profile is damaged: {error}") from None
    assert converted is not None
    return converted
