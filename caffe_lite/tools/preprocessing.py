"""From a picture to the values that a net takes."""

import copy
import hashlib
import os
from collections.abc import Sequence
from typing import Any, TypeGuard

import numpy as np
from numpy.typing import ArrayLike

from caffe_lite.errors import CaffeError
from caffe_lite.formats import images
from caffe_lite.formats.planes import planes_of
from caffe_lite.support.files import PathLike

CHANNEL_COUNTS = {"bgr": 3, "rgb": 3, "gray": 1}


class Preprocessing:
    """Turns an image into `(pixels - mean) * scale`, as channels x height x width, from pixels of 0 to 255.

    `mean` is one value, one a channel, or a mean image, as an array or the path of a .npy or .binaryproto file.
    `scale` is one value or one a channel. Both follow the order of `channels`: "bgr", "rgb" or "gray".
    Where either is None, a tool takes the one that the model stores; failing that, they are 0 and 1.
    The image is stretched to `size` (height, width); with `resize`, its short side is brought to that length and its
    centre is cropped to `size`. `for_input` takes `size` and `channels` from a net where they are None.
    Call it with an image to get the input.
    """

    def __init__(
        self,
        mean: ArrayLike | PathLike | None = None,
        scale: ArrayLike | None = None,
        size: tuple[int, int] | None = None,
        channels: str | None = None,
        resize: int | None = None,
    ) -> None:
        if channels is not None and channels not in CHANNEL_COUNTS:
            raise CaffeError(f"channels must be one of {', '.join(CHANNEL_COUNTS)}; found {channels!r}")
        self.has_mean, self.has_scale = mean is not None, scale is not None
        self.mean_file = mean if isinstance(mean, str | os.PathLike) else None
        if isinstance(mean, str | os.PathLike):
            mean = _read_mean(mean)
        self.mean = _as_planes("mean", 0 if mean is None else mean)
        self.scale = _as_planes("scale", 1 if scale is None else scale)
        self.size, self.channels, self.resize = size, channels, resize

    def with_values(self, mean: ArrayLike | None, scale: ArrayLike | None) -> "Preprocessing":
        changed = copy.copy(self)
        if mean is not None:
            changed.mean, changed.has_mean = _as_planes("mean", mean), True
        if scale is not None:
            changed.scale, changed.has_scale = _as_planes("scale", scale), True
        return changed

    def for_input(self, shape: Sequence[int]) -> "Preprocessing":
        """A copy that is complete for an input blob of this shape, and checked against it."""
        if len(shape) != 4 or shape[1] not in (1, 3):
            raise CaffeError(f"images need an input of N x 1 x H x W or N x 3 x H x W, found the shape {tuple(shape)}")
        fitted = copy.copy(self)
        fitted.size = self.size or (shape[2], shape[3])
        fitted.channels = self.channels or ("gray" if shape[1] == 1 else "bgr")
        if CHANNEL_COUNTS[fitted.channels] != shape[1]:
            raise CaffeError(f"the net takes {shape[1]} channel(s), so they cannot be {fitted.channels}")
        if self.resize is not None and self.resize < max(fitted.size):
            raise CaffeError(f"cannot crop {fitted.size[0]} x {fitted.size[1]} from a short side of {self.resize}")
        fitted.mean = _fitted("mean", self.mean, (shape[1], *fitted.size))
        fitted.scale = _fitted("scale", self.scale, (shape[1], *fitted.size))
        return fitted

    @property
    def shape(self) -> tuple[int, int, int]:
        """Channels, height and width of one result."""
        if self.size is None:
            raise CaffeError("the size is that of each image until one is given, or for_input is called")
        return CHANNEL_COUNTS[self.channels or "bgr"], *self.size

    def __call__(self, source: images.ImageSource) -> np.ndarray:
        """The float32 input for an image, as `read_image` takes it. Raises ImageError if it cannot be read."""
        return self.of_pixels(images.read_image(source, color=None))

    def of_pixels(self, pixels: np.ndarray) -> np.ndarray:
        """The float32 input for uint8 pixels, which are height x width x one channel or RGB."""
        if pixels.dtype != np.uint8 or pixels.shape[2:] not in ((1,), (3,)) or not pixels.size:
            raise CaffeError(f"expected uint8 pixels of height x width x 1 or 3, found {pixels.dtype} {pixels.shape}")
        if self.resize is not None:
            pixels = self._central_part(pixels)
        planes = planes_of(pixels, self.channels or "bgr", self.size or pixels.shape[:2])
        planes -= _fitted("mean", self.mean, planes.shape)
        planes *= _fitted("scale", self.scale, planes.shape)
        return planes

    def window(self, height: int, width: int) -> tuple[int, int, int, int]:
        """The part of an image of this size that the net sees: top, left, height and width."""
        if self.resize is None:
            return 0, 0, height, width
        zoom = min(height, width) / self.resize
        kept = self.size or (self.resize, self.resize)
        rows, columns = (min(max(round(part * zoom), 1), whole) for part, whole in zip(kept, (height, width)))
        return (height - rows) // 2, (width - columns) // 2, rows, columns

    def _central_part(self, pixels: np.ndarray) -> np.ndarray:
        """Cropping comes first, so that a long thin image is never enlarged whole."""
        top, left, rows, columns = self.window(*pixels.shape[:2])
        return pixels[top : top + rows, left : left + columns]

    def to_dict(self) -> dict[str, Any]:
        """Plain values that are equal if the results are. A mean image is given by its digest."""
        is_image = self.mean.shape[1:] != (1, 1)
        return {
            "mean": hashlib.sha256(self.mean.tobytes()).hexdigest() if is_image else self.mean.ravel().tolist(),
            "scale": self.scale.ravel().tolist(),
            "size": self.size and list(self.size),
            "channels": self.channels,
            "resize": self.resize,
        }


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


def _read_mean(path: PathLike) -> np.ndarray:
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
