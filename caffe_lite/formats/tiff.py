"""The kinds of TIFF whose samples Pillow gives wrongly, or leaves unscaled."""

import warnings
from typing import IO, Any

import numpy as np
from PIL import ExifTags, Image
from PIL.TiffImagePlugin import BITSPERSAMPLE, PHOTOMETRIC_INTERPRETATION, PLANAR_CONFIGURATION, SAMPLEFORMAT

from caffe_lite.errors import CaffeWarning

_WHITE_IS_ZERO, _RGB = 0, 2
_SEPARATE_PLANES = 2
_SIGNED = 2


def corrected(tiff: Any, name: str) -> Image.Image:
    """An open TIFF, as an image in which black is 0 and whole numbers fill their range. May raise ValueError."""
    bits = tiff.tag_v2.get(BITSPERSAMPLE, (1,))[0]
    if bits <= 8:
        if tiff.tag_v2.get(SAMPLEFORMAT, ())[:1] == (_SIGNED,) and np.asarray(tiff).max() > 127:
            raise ValueError("expected samples of at least 0, found negative ones")
        return tiff
    is_misread = _pillow_misreads(tiff)
    if len(tiff.getbands()) > 1 and not is_misread:
        return tiff
    samples = _read_by_tifffile(tiff.fp) if is_misread else np.asarray(tiff)
    samples = _in_full_range(samples, bits, name)
    if tiff.tag_v2.get(PHOTOMETRIC_INTERPRETATION) == _WHITE_IS_ZERO:
        if samples.dtype.kind != "u":
            raise ValueError("white is 0, but these samples have no value for black")
        samples = ~samples
    image = Image.fromarray(samples)
    image.getexif()[ExifTags.Base.Orientation] = tiff.getexif().get(ExifTags.Base.Orientation, 1)
    return image


def _pillow_misreads(tiff: Any) -> bool:
    """It takes uncompressed planes to be of 8 bits, and swaps the bytes of some compressed samples twice."""
    if tiff.info["compression"] == "raw":
        return tiff.tag_v2.get(PLANAR_CONFIGURATION) == _SEPARATE_PLANES and len(tiff.getbands()) > 1
    return tiff.tag_v2.prefix == b"MM" and tiff.mode in ("I", "F")


def _read_by_tifffile(file: IO[bytes]) -> np.ndarray:
    import tifffile

    with tifffile.TiffFile(file, offset=0) as tiff:
        page = tiff.pages.first
        samples = page.asarray()
    if samples.ndim == 2:
        return samples
    if page.photometric != _RGB:
        raise ValueError("its 16-bit planes are not red, green and blue; save it as RGB")
    return (samples[:3] >> 8).astype(np.uint8).transpose(1, 2, 0)


def _in_full_range(samples: np.ndarray, bits: int, name: str) -> np.ndarray:
    if samples.dtype == np.uint8 or samples.dtype.kind == "f":
        return samples
    least, most = samples.min(), samples.max()
    if least < 0 or most > 65535:
        raise ValueError(f"expected samples from 0 to 65535, found {least} to {most}")
    if bits == 32 and most <= 255:
        warnings.warn(f"{name}: its 32-bit samples are taken to go from 0 to 255", CaffeWarning, stacklevel=2)
        return samples.astype(np.uint8)
    return samples.astype(np.uint16) << max(16 - bits, 0)
