"""Colours, lettering and files for the pictures that commands make."""

import colorsys
import functools
import os
from collections.abc import Sequence
from typing import Any

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from caffe_lite.errors import CaffeError
from caffe_lite.formats import artwork
from caffe_lite.support.files import PathLike, writing

Colour = tuple[int, ...]
Font = ImageFont.FreeTypeFont | ImageFont.ImageFont

_GOLDEN_TURN = 0.618  # hues this far apart stay distinct for any number of classes
_LONGEST_CAPTION = 60  # characters
# Pillow's own font has only Latin letters. These come with Linux, Windows and macOS.
_SYSTEM_FONTS = (
    "DejaVuSans.ttf", "NotoSansCJK-Regular.ttc", "wqy-microhei.ttc", "DroidSansFallbackFull.ttf",
    "arial.ttf", "msyh.ttc", "msgothic.ttc", "malgun.ttf", "Arial Unicode.ttf",
)  # fmt: skip
_WITH_ALPHA = "PNG", "WEBP", "TIFF", "AVIF"
_WITH_PROFILE = *_WITH_ALPHA, "JPEG"
_NO_CHARACTER = "\uffff"


@functools.cache
def colour_of(number: int) -> Colour:
    return tuple(round(255 * part) for part in colorsys.hsv_to_rgb((number - 0.5) * _GOLDEN_TURN % 1, 0.75, 1))


def unit_of(picture: Image.Image) -> int:
    """The width of a line, in pixels. Lettering is some units high."""
    return max(2, round(min(picture.size) / 250))


def draw_dots(picture: Image.Image, places: Sequence[Sequence[float]], colour: Colour) -> None:
    """At pairs of x and y. The closer they lie, the smaller they are."""
    seen = np.reshape([(x, y) for x, y in places if 0 <= x <= picture.width and 0 <= y <= picture.height], (-1, 2))
    if not len(seen):
        return
    room = np.ptp(seen, axis=0).max() / len(seen) ** 0.5
    pen, radius = ImageDraw.Draw(picture), np.clip(room / 6, 1, 1.5 * unit_of(picture))
    for x, y in seen:
        pen.ellipse((x - radius, y - radius, x + radius, y + radius), colour)


def caption(text: str) -> str:
    """A user's text as one short line."""
    printable = "".join(character if character.isprintable() else " " for character in text)
    return " ".join(printable.split())[:_LONGEST_CAPTION]


@functools.lru_cache(maxsize=1024)
def font_for(text: str, size: int) -> Font:
    """The first of those that lack the fewest of the text's letters."""
    if text.isascii():
        return ImageFont.load_default(size)
    fonts = [ImageFont.load_default(size), *filter(None, (_system_font(name, size) for name in _SYSTEM_FONTS))]
    return min(fonts, key=lambda font: _missing_letters(font, text))


@functools.lru_cache(maxsize=1024)
def class_caption(number: int, label: str | None, size: int) -> tuple[str, Font]:
    """Its name, with its number too if no font can spell the name."""
    text = caption(label or f"class {number}")
    font = font_for(text, size)
    return f"{text} (class {number})" if _missing_letters(font, text) else text, font


@functools.cache
def _system_font(name: str, size: int) -> Font | None:
    try:
        return ImageFont.truetype(name, size)
    except OSError:  # it is not installed
        return None


def _missing_letters(font: Font, text: str) -> int:
    blank = bytes(font.getmask(_NO_CHARACTER))
    return sum(not letter.isascii() and bytes(font.getmask(letter)) == blank for letter in text)


def picture_format(path: PathLike) -> str:
    """Pillow's name for the format that a file's name asks for."""
    kind = Image.registered_extensions().get(os.path.splitext(path)[1].lower())
    if kind is None or kind not in Image.SAVE:
        raise CaffeError(f"{path}: expected the name of a picture, such as out.png or out.jpg")
    return kind


def holds_transparency(path: PathLike) -> bool:
    return picture_format(path) in _WITH_ALPHA


def save_picture(pixels: np.ndarray, path: PathLike, profile: bytes | None = None) -> None:
    """uint8 pixels, grey or RGB and perhaps with alpha, in the format that the name gives. `profile` is ICC."""
    kind = picture_format(path)
    picture = Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)
    try:
        if profile is None or not artwork.fits(profile, picture):
            write_picture(picture, path, kind)
        elif kind in _WITH_PROFILE:
            write_picture(picture, path, kind, icc_profile=profile)
        else:
            write_picture(artwork.in_srgb(picture, profile), path, kind)
    except ValueError as error:  # such as a size that the format cannot hold
        raise CaffeError(f"{path}: cannot write the picture: {error}") from error


def write_picture(picture: Image.Image, path: PathLike, kind: str, **settings: Any) -> None:
    with writing(path) as stream:
        picture.save(stream, kind, quality=92, **settings)
