"""From a picture to the values that a net takes."""

import copy
import hashlib
import os
from collections.abc import Sequence
from typing import Any, TypeGuard, TypeVar, get_args

import numpy as np
from numpy.typing import ArrayLike

from caffe_lite.errors import CaffeError
from caffe_lite.formats import images
from caffe_lite.formats.planes import Interpolation, planes_of
from caffe_lite.support.files import PathLike

Side = TypeVar("Side")

CHANNEL_COUNTS = {"bgr": 3, "rgb": 3, "gray": 1}
OWN = "picture"  # a mean or a scale that each picture's own statistics give
PARTS = "size", "crop", "resize", "interpolation", "transpose", "channels", "mean", "scale"
_LEAST_DEVIATION = 1e-6  # so that a blank picture is not divided by zero


class Preprocessing:
    """Turns an image into `(pixels - mean) * scale`, as channels x height x width, from pixels of 0 to 255.

    `mean` is one value, one a channel, or a mean image, as an array or the path of a .npy or .binaryproto file.
    `scale` is one value or one a channel. Both follow the order of `channels`: "bgr", "rgb" or "gray".
    Either may be "picture", for each image's own mean, or 1 over its standard deviation.
    The image, or its part `crop` (left, top, right, bottom), is stretched to `size` (height, width); with `resize`, its
    short side is brought to that length and its centre is cropped to `size`. `interpolation` is "bilinear", "area",
    "bicubic" or "nearest". `transpose` then swaps its height and width.
    Where a part is None, a tool takes the card's, or the one that the model stores.
    `for_input` takes `size` and `channels` from a net where they are None. Call it with an image to get the input.
    """

    def __init__(
        self,
        mean: ArrayLike | PathLike | None = None,
        scale: ArrayLike | None = None,
        size: tuple[int, int] | None = None,
        channels: str | None = None,
        resize: int | None = None,
        *,
        crop: tuple[int, int, int, int] | None = None,
        interpolation: str | None = None,
        transpose: bool | None = None,
    ) -> None:
        _check_choice("channels", channels, list(CHANNEL_COUNTS))
        _check_choice("interpolation", interpolation, get_args(Interpolation))
        if crop is not None and not (len(crop) == 4 and 0 <= crop[0] < crop[2] and 0 <= crop[1] < crop[3]):
            raise CaffeError(f"the crop must be a left, a top, a right and a bottom, in that order; found {crop}")
        parts = dict(zip(PARTS, (size, crop, resize, interpolation, transpose, channels, mean, scale)))
        self.given: dict[str, Any] = {part: value for part, value in parts.items() if value is not None}
        self.size, self.crop, self.resize = size, crop, resize
        self.interpolation, self.transpose, self.channels = interpolation or "bilinear", bool(transpose), channels
        self.has_own_mean, self.has_own_scale = _is_own(mean), _is_own(scale)
        self.mean_file = mean if isinstance(mean, str | os.PathLike) and not self.has_own_mean else None
        values: Any = mean if self.mean_file is None else read_mean(self.mean_file)
        self.mean = _as_planes("mean", 0 if mean is None or self.has_own_mean else values)
        self.scale = _as_planes("scale", 1 if scale is None or self.has_own_scale else scale)

    def with_parts(self, **parts: Any) -> "Preprocessing":
        """A copy, of the same subclass, that has these arguments in the place of its own."""
        changed = copy.copy(self)
        Preprocessing.__init__(changed, **self.given | parts)
        return changed

    @property
    def keeps_raw_pixels(self) -> bool:
        """Whether neither a mean nor a scale was given."""
        return "mean" not in self.given and "scale" not in self.given

    def for_input(self, shape: Sequence[int]) -> "Preprocessing":
        """A copy that is complete for an input blob of this shape, and checked against it."""
        if len(shape) != 4 or shape[1] not in (1, 3):
            raise CaffeError(f"images need an input of N x 1 x H x W or N x 3 x H x W, found the shape {tuple(shape)}")
        fitted = copy.copy(self)
        fitted.size = self.size or self.turned(shape[2], shape[3])
        fitted.channels = self.channels or ("gray" if shape[1] == 1 else "bgr")
        if CHANNEL_COUNTS[fitted.channels] != shape[1]:
            raise CaffeError(f"the net takes {shape[1]} channel(s), so they cannot be {fitted.channels}")
        if self.resize is not None and self.resize < max(fitted.size):
            raise CaffeError(f"cannot crop {fitted.size[0]} x {fitted.size[1]} from a short side of {self.resize}")
        fitted.mean = _fitted("mean", self.mean, fitted.shape)
        fitted.scale = _fitted("scale", self.scale, fitted.shape)
        return fitted

    @property
    def shape(self) -> tuple[int, int, int]:
        """Channels, height and width of one result."""
        if self.size is None:
            raise CaffeError("the size is that of each image until one is given, or for_input is called")
        return CHANNEL_COUNTS[self.channels or "bgr"], *self.turned(*self.size)

    def turned(self, first: Side, second: Side) -> tuple[Side, Side]:
        """What belongs to the image's two axes, in the order of the net's; or the other way round."""
        return (second, first) if self.transpose else (first, second)

    def __call__(self, source: images.ImageSource) -> np.ndarray:
        """The float32 input for an image, as `read_image` takes it. Raises ImageError if it cannot be read."""
        pixels = images.read_image(source, color=None)
        self.check_crop(pixels, images.name_of(source))
        return self.of_pixels(pixels)

    def check_crop(self, pixels: np.ndarray, name: str) -> None:
        height, width = pixels.shape[:2]
        if self.crop and (self.crop[0] >= width or self.crop[1] >= height):
            raise images.ImageError(f"{name}: the crop {list(self.crop)} lies outside its {height} x {width} pixels")

    def of_pixels(self, pixels: np.ndarray) -> np.ndarray:
        """The float32 input for uint8 pixels, which are height x width x one channel or RGB."""
        if pixels.dtype != np.uint8 or pixels.shape[2:] not in ((1,), (3,)) or not pixels.size:
            raise CaffeError(f"expected uint8 pixels of height x width x 1 or 3, found {pixels.dtype} {pixels.shape}")
        self.check_crop(pixels, "image data")
        top, left, rows, columns = self.window(*pixels.shape[:2])
        pixels = pixels[top : top + rows, left : left + columns]  # first, so that a long image is never enlarged whole
        planes = planes_of(pixels, self.channels or "bgr", self.size or (rows, columns), self.interpolation)
        if self.transpose:
            planes = np.ascontiguousarray(planes.swapaxes(1, 2))
        mean, scale = self.values_for(planes)
        planes -= mean
        planes *= scale
        return planes

    def values_for(self, planes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The mean and the scale for these planes."""
        mean, scale = _fitted("mean", self.mean, planes.shape), _fitted("scale", self.scale, planes.shape)
        if self.has_own_mean:
            mean = _as_planes("mean", planes.mean(dtype=float))
        if self.has_own_scale:
            scale = _as_planes("scale", 1 / max(planes.std(dtype=float), _LEAST_DEVIATION))
        return mean, scale

    def window(self, height: int, width: int) -> tuple[int, int, int, int]:
        """The part of an image of this size that the net sees: top, left, height and width."""
        left, top, right, bottom = self.crop or (0, 0, width, height)
        height, width = min(bottom, height) - top, min(right, width) - left
        if self.resize is None:
            return top, left, height, width
        zoom = min(height, width) / self.resize
        kept = self.size or (self.resize, self.resize)
        rows, columns = (min(max(round(part * zoom), 1), whole) for part, whole in zip(kept, (height, width)))
        return top + (height - rows) // 2, left + (width - columns) // 2, rows, columns

    def to_dict(self) -> dict[str, Any]:
        """Plain values that are equal if the results are. A mean image is given by its digest."""
        is_image = self.mean.shape[1:] != (1, 1)
        mean = hashlib.sha256(self.mean.tobytes()).hexdigest() if is_image else self.mean.ravel().tolist()
        unusual = {  # listed only where they have an effect: an `extract` folder that lacks them resumes
            "crop": self.crop and list(self.crop),
            "interpolation": self.interpolation != "bilinear" and self.interpolation,
            "transpose": self.transpose,
        }
        return {
            "mean": OWN if self.has_own_mean else mean,
            "scale": OWN if self.has_own_scale else self.scale.ravel().tolist(),
            "size": self.size and list(self.size),
            "channels": self.channels,
            "resize": self.resize,
            **{part: value for part, value in unusual.items() if value},
        }


def _check_choice(what: str, value: str | None, choices: Sequence[str]) -> None:
    if value is not None and value not in choices:
        raise CaffeError(f"{what} must be one of {', '.join(choices)}; found {value!r}")


def _is_own(value: object) -> bool:
    return isinstance(value, str) and value == OWN


def is_npy(source: images.ImageSource) -> TypeGuard[PathLike]:
    return isinstance(source, str | os.PathLike) and os.fspath(source).lower().endswith(".npy")


def read_npy(path: PathLike) -> np.ndarray:
    """An array of real numbers as float32. Pickled objects are refused, since reading them runs code."""
    try:
        stored = np.lib.format.open_memmap(path, mode="r")  # mapped, so that a header cannot claim more than is there
    except OSError as error:
        raise CaffeError(f"{os.fspath(path)}: {error.strerror or error}") from None
    except Exception as error:  # a damaged header raises many types
        raise CaffeError(f"{os.fspath(path)}: not a .npy file of numbers: {error}") from None
    if stored.dtype.kind not in "biuf":
        raise CaffeError(f"{os.fspath(path)}: expected real numbers, found {stored.dtype}")
    return np.array(stored, np.float32, order="C")


def read_mean(path: PathLike) -> np.ndarray:
    from caffe_lite.formats import read_binaryproto

    return read_npy(path) if is_npy(path) else read_binaryproto(path)


def _as_planes(what: str, values: ArrayLike) -> np.ndarray:
    """Channels x height x width, where any of them may be 1."""
    array = np.array(values, np.float32)
    if not array.size or not np.isfinite(array).all():
        raise CaffeError(f"the {what} must be finite numbers")
    if array.size <= 3:
        return array.reshape(-1, 1, 1)
    planes = array[0] if array.ndim == 4 and len(array) == 1 else array[None] if array.ndim == 2 else array
    if planes.ndim == 3 and len(planes) not in (1, 3):
        planes = planes.transpose(2, 0, 1)
    if planes.ndim != 3 or len(planes) not in (1, 3):
        raise CaffeError(f"the {what} must be one value, one a channel, or an image; found the shape {array.shape}")
    return planes


def _fitted(what: str, planes: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """A larger mean image gives its centre, as in Caffe's data layers. A smaller one is stretched."""
    channels, height, width = shape
    if len(planes) not in (1, channels):
        raise CaffeError(f"the {what} has {len(planes)} channels, but the input has {channels}")
    if planes.shape[1:] == (1, 1):
        return planes
    top, left = (planes.shape[1] - height) // 2, (planes.shape[2] - width) // 2
    if min(top, left) >= 0:
        return planes[:, top : top + height, left : left + width]
    return images.resize_bilinear(planes.transpose(1, 2, 0), height, width).transpose(2, 0, 1)
