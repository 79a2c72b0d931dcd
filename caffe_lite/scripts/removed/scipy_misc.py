"""The image functions of `scipy.misc`, as SciPy 1.2 last had them.

They stretch any array that is not of bytes to the range 0 to 255, which models that were trained through them expect.
"""

import numbers
from typing import Any

import numpy as np
from PIL import Image
from scipy.special import comb, factorial, logsumexp

__all__ = [
    "bytescale", "comb", "factorial", "fromimage", "imread", "imresize", "imrotate", "imsave", "imshow", "logsumexp",
    "toimage",
]  # fmt: skip

_FILTERS = {
    "nearest": Image.Resampling.NEAREST,
    "lanczos": Image.Resampling.LANCZOS,
    "bilinear": Image.Resampling.BILINEAR,
    "bicubic": Image.Resampling.BICUBIC,
    "cubic": Image.Resampling.BICUBIC,
}


def bytescale(data: Any, cmin: Any = None, cmax: Any = None, high: int = 255, low: int = 0) -> Any:
    if data.dtype == np.uint8:
        return data
    least = data.min() if cmin is None else cmin
    most = data.max() if cmax is None else cmax
    if not 0 <= low <= high <= 255 or most < least:
        raise ValueError(f"cannot stretch the values {least} to {most} over the bytes {low} to {high}")
    stretched = (data - least) * (float(high - low) / float(most - least or 1)) + low
    return (stretched.clip(low, high) + 0.5).astype(np.uint8)


def fromimage(im: Image.Image, flatten: bool = False, mode: str | None = None) -> np.ndarray:
    if mode is None and im.mode == "P":
        mode = "RGBA" if "transparency" in im.info else "RGB"
    if mode is not None:
        im = im.convert(mode)
    if flatten or im.mode == "1":
        im = im.convert("F" if flatten else "L")
    return np.array(im)


def toimage(
    arr: Any, high: int = 255, low: int = 0, cmin: Any = None, cmax: Any = None, pal: Any = None,
    mode: str | None = None, channel_axis: int | None = None,
) -> Image.Image:  # fmt: skip
    values = np.asarray(arr)
    if values.dtype == bool:
        values = values.astype(int)
    if values.ndim == 2:
        return _single_band(values, high, low, cmin, cmax, pal, mode)
    if values.ndim != 3 or not {3, 4} & set(values.shape):
        raise ValueError(f"expected two axes, or three with 3 or 4 channels; found the shape {values.shape}")
    if channel_axis is None:
        channel_axis = values.shape.index(3 if 3 in values.shape else 4)
    pixels = np.moveaxis(bytescale(values, cmin, cmax, high, low), channel_axis, 2)
    mode = mode or {3: "RGB", 4: "RGBA"}[pixels.shape[2]]
    return Image.frombytes(mode, pixels.shape[1::-1], pixels.tobytes())


def _single_band(values: Any, high: int, low: int, cmin: Any, cmax: Any, palette: Any, mode: str | None) -> Image.Image:
    if mode == "F":
        return Image.fromarray(values.astype(np.float32))
    if mode == "1":
        return Image.fromarray(values > high)
    if mode == "I":
        least = values.min() if cmin is None else cmin
        most = values.max() if cmax is None else cmax
        return Image.fromarray(((values * 1.0 - least) * (high - low) / (most - least) + low).astype(np.int32))
    image = Image.fromarray(bytescale(values, cmin, cmax, high, low))
    if palette is not None or mode == "P":
        greys = np.arange(256).repeat(3)
        image.putpalette(np.asarray(greys if palette is None else palette, np.uint8).tobytes())
    return image


def imread(name: Any, flatten: bool = False, mode: str | None = None) -> np.ndarray:
    with Image.open(name) as image:
        return fromimage(image, flatten, mode)


def imsave(name: Any, arr: Any, format: str | None = None) -> None:
    toimage(arr, channel_axis=2).save(name, format)


def imshow(arr: Any) -> None:
    toimage(arr).show()


def imresize(arr: Any, size: Any, interp: str = "bilinear", mode: str | None = None) -> np.ndarray:
    """`size` is a percentage if it is an integer, a factor if it is a float, and else a height and a width."""
    image = toimage(arr, mode=mode)
    if isinstance(size, numbers.Real):
        factor = float(size) / 100 if isinstance(size, numbers.Integral) else float(size)
        size = image.height * factor, image.width * factor
    return fromimage(image.resize((int(size[1]), int(size[0])), _FILTERS[interp]))


def imrotate(arr: Any, angle: float, interp: str = "bilinear") -> np.ndarray:
    return fromimage(toimage(arr).rotate(angle, _FILTERS[interp]))
