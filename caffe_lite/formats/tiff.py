"""A TIFF's samples. Those of a byte or less are Pillow's to decode, and deeper or signed ones are tifffile's."""

import warnings
from typing import Any

import numpy as np
from PIL import ExifTags, Image
from PIL.TiffImagePlugin import BITSPERSAMPLE, SAMPLEFORMAT

from caffe_lite.errors import CaffeWarning

_UNSIGNED = 1


def is_deep(opened: Any) -> bool:
    return opened.tag_v2.get(BITSPERSAMPLE, (1,))[0] > 8 or opened.tag_v2.get(SAMPLEFORMAT, (1,))[0] != _UNSIGNED


def read_deep(opened: Any, name: str) -> Image.Image:
    """An image in which black is 0 and whole numbers fill their range. May raise ValueError."""
    import tifffile

    with tifffile.TiffFile(opened.fp, offset=0) as file:
        page = file.pages.first
        if max(np.add(page.dataoffsets, page.databytecounts)) > file.filehandle.size:
            raise ValueError("the file is truncated")
        samples = _in_full_range(page.asarray(), page.bitspersample, name)
    if page.photometric == tifffile.PHOTOMETRIC.MINISWHITE:
        if samples.dtype.kind != "u":
            raise ValueError("white is 0, but these samples have no value for black")
        samples = ~samples
    if "S" in page.axes:
        is_premultiplied = page.extrasamples[:1] == (tifffile.EXTRASAMPLE.ASSOCALPHA,)
        image = _in_colour(np.moveaxis(samples, page.axes.index("S"), -1), opened.mode, is_premultiplied)
    else:
        image = Image.fromarray(samples)
    image.getexif()[ExifTags.Base.Orientation] = opened.getexif().get(ExifTags.Base.Orientation, 1)
    return image


def _in_full_range(samples: np.ndarray, bits: int, name: str) -> np.ndarray:
    if samples.dtype.kind == "f":
        return samples
    least, most = samples.min(), samples.max()
    if least < 0 or most > 65535:
        raise ValueError(f"expected samples from 0 to 65535, found {least} to {most}")
    if bits == 32 and most <= 255:
        warnings.warn(f"{name}: its 32-bit samples are taken to go from 0 to 255", CaffeWarning, stacklevel=2)
        return samples.astype(np.uint8)
    return samples.astype(np.uint8) if bits == 8 else samples.astype(np.uint16) << max(16 - bits, 0)


def _in_colour(samples: np.ndarray, mode: str, is_premultiplied: bool) -> Image.Image:
    """Pillow holds 8 bits of each colour."""
    tops = (samples[..., : Image.getmodebands(mode)] >> 8).astype(np.uint8)
    size = tops.shape[1], tops.shape[0]
    return Image.frombytes(mode, size, tops.tobytes(), "raw", "RGBa" if is_premultiplied else mode)
