"""pycaffe's `io`: arrays to and from messages, images, and the Transformer that prepares a net's input."""

from collections.abc import Iterable, Sequence
from math import prod
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from caffe_lite.errors import CaffeError
from caffe_lite.formats import images
from caffe_lite.formats.opencv_images import read_planes
from caffe_lite.proto import caffe_pb2
from caffe_lite.support.imports import import_extra

Dims = Sequence[int] | np.ndarray

_BT709_LUMINANCE = np.array([0.2125, 0.7154, 0.0721], dtype=np.float32)  # scikit-image's weights
_DOWNLOAD_TIMEOUT_SECONDS = 60


def blobproto_to_array(blob: caffe_pb2.BlobProto, return_diff: bool = False) -> np.ndarray:
    """A BlobProto's data, or its diff, as float64. One that has the legacy four sizes gives four axes."""
    values = (blob.diff or blob.double_diff) if return_diff else (blob.data or blob.double_data)
    legacy = any(blob.HasField(size) for size in ("num", "channels", "height", "width"))
    shape = (blob.num, blob.channels, blob.height, blob.width) if legacy else tuple(blob.shape.dim)
    return _shaped(np.array(values, dtype=np.float64), shape, "BlobProto")


def array_to_blobproto(arr: ArrayLike, diff: ArrayLike | None = None) -> caffe_pb2.BlobProto:
    """A BlobProto that holds an array of any number of axes, and optionally its diff."""
    blob = caffe_pb2.BlobProto()
    blob.shape.dim.extend(np.shape(arr))
    blob.data.extend(_floats(arr))
    if diff is not None:
        blob.diff.extend(_floats(diff))
    return blob


def arraylist_to_blobprotovector_str(arraylist: Iterable[ArrayLike]) -> bytes:
    """Arrays as a serialised BlobProtoVector."""
    return caffe_pb2.BlobProtoVector(blobs=[array_to_blobproto(arr) for arr in arraylist]).SerializeToString()


arraylist_to_blobprotovecor_str = arraylist_to_blobprotovector_str  # its spelling in older forks


def blobprotovector_str_to_arraylist(str: bytes) -> list[np.ndarray]:
    """The arrays of a serialised BlobProtoVector."""
    return [blobproto_to_array(blob) for blob in caffe_pb2.BlobProtoVector.FromString(str).blobs]


def array_to_datum(arr: ArrayLike, label: int | None = None) -> caffe_pb2.Datum:
    """A Datum from channels x height x width values: uint8 is stored as bytes, any other type as floats."""
    arr = np.asarray(arr)
    if arr.ndim != 3:
        raise ValueError(f"a Datum holds channels x height x width, found shape {arr.shape}")
    datum = caffe_pb2.Datum(channels=arr.shape[0], height=arr.shape[1], width=arr.shape[2], label=label)
    if arr.dtype == np.uint8:
        datum.data = arr.tobytes()
    else:
        datum.float_data.extend(_floats(arr))
    return datum


def datum_to_array(datum: caffe_pb2.Datum) -> np.ndarray:
    """A Datum's channels x height x width values. An encoded image gives grey, BGR or BGRA, as in a Data layer."""
    if datum.encoded:
        return read_planes(datum.data, color=None)
    values = np.frombuffer(datum.data, np.uint8).copy() if datum.data else np.array(datum.float_data, np.float64)
    return _shaped(values, (datum.channels, datum.height, datum.width), "Datum")


def _floats(values: ArrayLike) -> list[float]:
    return np.asarray(values, dtype=np.float32).ravel().tolist()


def _shaped(values: np.ndarray, shape: tuple[int, ...], holder: str) -> np.ndarray:
    if values.size != prod(shape):
        raise ValueError(f"a {holder} of shape {shape} needs {prod(shape)} values, found {values.size}")
    return values.reshape(shape)


def load_image(filename: images.ImageSource, color: bool = True) -> np.ndarray:
    """A file or URL as float32 pixels from 0 to 1: height x width x 3 in RGB, or x 1 of luminance without `color`."""
    if isinstance(filename, str) and filename.startswith(("http://", "https://", "ftp://", "file://")):
        filename = _download(filename)
    pixels = images.read_float_image(filename)
    if pixels.shape[2] == 1:
        return pixels.repeat(3, axis=2) if color else pixels
    return pixels if color else (pixels @ _BT709_LUMINANCE)[..., None]


def _download(url: str) -> bytes:
    from http.client import HTTPException
    from urllib.request import urlopen

    try:
        with urlopen(url, timeout=_DOWNLOAD_TIMEOUT_SECONDS) as response:
            return response.read()
    except (OSError, ValueError, HTTPException) as error:
        raise images.ImageError(f"{url}: cannot fetch the image: {error}") from error


def resize_image(im: ArrayLike, new_dims: Dims, interp_order: int = 1) -> np.ndarray:
    """Resize height x width x channels to `new_dims` (height, width), giving float32.

    `interp_order` is 0 for nearest, 1 for bilinear, and 2 to 5 for splines, which need SciPy.
    As in pycaffe, one or three channels are sampled about pixel centres and stay within their range,
    while any other number keeps its corner pixels in place.
    """
    im = np.asarray(im)
    height, width = int(new_dims[0]), int(new_dims[1])
    if im.ndim not in (2, 3) or min(height, width, *im.shape) < 1:
        raise ValueError(f"cannot resize an image of shape {im.shape} to {height} x {width}")
    if interp_order not in range(6):
        raise ValueError(f"interp_order must be from 0 to 5, found {interp_order}")
    align_corners = im.ndim == 3 and im.shape[2] not in (1, 3)
    pixels = im.astype(np.float32, copy=False)
    if interp_order < 2:
        resize = images.resize_bilinear if interp_order else images.resize_nearest
        return resize(pixels, height, width, align_corners=align_corners)
    zoom = import_extra("scipy.ndimage", "scipy").zoom
    factors = (height / im.shape[0], width / im.shape[1], 1)[: im.ndim]
    if align_corners:
        return zoom(pixels, factors, order=interp_order, mode="mirror")
    return zoom(pixels, factors, order=interp_order, mode="nearest", grid_mode=True).clip(pixels.min(), pixels.max())


def oversample(images: Iterable[ArrayLike], crop_dims: Dims) -> np.ndarray:
    """Ten float32 crops of each height x width x channels image: four corners, the centre, then those mirrored."""
    height, width = int(crop_dims[0]), int(crop_dims[1])
    crops = []
    for image in map(np.asarray, images):
        if image.ndim != 3 or image.shape[0] < height or image.shape[1] < width:
            raise ValueError(f"cannot take {height} x {width} crops from an image of shape {image.shape}")
        bottom, right = image.shape[0] - height, image.shape[1] - width
        origins = [(0, 0), (0, right), (bottom, 0), (bottom, right), (bottom // 2, right // 2)]
        five = [image[y : y + height, x : x + width] for y, x in origins]
        crops += five + [crop[:, ::-1] for crop in five]
    return np.array(crops, dtype=np.float32)


class Transformer:
    """Turns images into a net's input and back. `inputs` maps each input's name to its blob's shape.

    Whatever order they were set in, the steps are: resize, transpose, swap channels, multiply by the raw scale,
    subtract the mean, multiply by the input scale. Each setting is a public dict, keyed by input.
    """

    def __init__(self, inputs: dict[str, Any]) -> None:
        self.inputs = inputs
        self.transpose: dict[str, Dims] = {}
        self.channel_swap: dict[str, Dims] = {}
        self.raw_scale: dict[str, Any] = {}
        self.mean: dict[str, np.ndarray] = {}
        self.input_scale: dict[str, Any] = {}

    def preprocess(self, in_: str, data: ArrayLike) -> np.ndarray:
        """A height x width x channels image as a new float32 array, ready for one row of the input blob."""
        size = self._shape(in_)[2:]
        values = np.asarray(data)
        if len(size) == 2 and values.shape[:2] != size:
            values = resize_image(values, size)
        if (order := self.transpose.get(in_)) is not None:
            values = (np.atleast_3d(values) if len(order) == 3 else values).transpose(tuple(order))
        if (order := self.channel_swap.get(in_)) is not None:
            if len(values) <= max(order):
                raise ValueError(f'input "{in_}" swaps channels as {tuple(order)}, but the image has {len(values)}')
            values = values[list(order)]
        values = np.array(values, dtype=np.float32, order="C")
        if (scale := self.raw_scale.get(in_)) is not None:
            values *= scale
        if (mean := self.mean.get(in_)) is not None:
            values -= mean
        if (scale := self.input_scale.get(in_)) is not None:
            values *= scale
        return values

    def deprocess(self, in_: str, data: ArrayLike) -> np.ndarray:
        """Undo `preprocess`, but for its resizing. `data` may have a batch axis of one."""
        axes = len(self._shape(in_)) - 1
        values = np.asarray(data)
        values = values.astype(np.result_type(values.dtype, np.float32))
        while values.ndim > axes and len(values) == 1:
            values = values[0]
        if (scale := self.input_scale.get(in_)) is not None:
            values /= scale
        if (mean := self.mean.get(in_)) is not None:
            values += mean
        if (scale := self.raw_scale.get(in_)) is not None:
            values /= scale
        if (order := self.channel_swap.get(in_)) is not None:
            values = values[np.argsort(order)]
        if (order := self.transpose.get(in_)) is not None:
            return values.transpose(np.argsort(order))
        return values.squeeze()

    def set_transpose(self, in_: str, order: Dims) -> None:
        """Reorder the image's axes: (2, 0, 1) puts channels first."""
        axes = len(self._shape(in_)) - 1
        if len(order) != axes:
            raise CaffeError(f'the transpose order for "{in_}" needs {axes} dimensions, found {len(order)}')
        self.transpose[in_] = order

    def set_channel_swap(self, in_: str, order: Dims) -> None:
        """Reorder the channels, which must come first once transposed: (2, 1, 0) turns RGB into BGR."""
        channels = self._shape(in_)[1]
        if len(order) != channels:
            raise CaffeError(f'the channel swap for "{in_}" needs {channels} channels, found {len(order)}')
        self.channel_swap[in_] = order

    def set_raw_scale(self, in_: str, scale: ArrayLike) -> None:
        """Multiply before subtracting the mean: 255 suits a model trained on bytes and images from `load_image`."""
        self._shape(in_)
        self.raw_scale[in_] = scale

    def set_mean(self, in_: str, mean: ArrayLike) -> None:
        """Subtract one value a channel, or a channels x height x width image, resized to the input if need be."""
        shape = self._shape(in_)[1:]
        fitted = mean = np.asarray(mean)
        if mean.ndim == 1:
            fitted = mean.reshape(-1, 1, 1)
        elif mean.ndim == 4 and len(mean) == 1:  # as a .binaryproto reads
            fitted = mean[0]
        if fitted.ndim not in (2, 3) or (len(fitted) if fitted.ndim == 3 else 1) != shape[0]:
            raise ValueError(f'a mean of shape {mean.shape} does not fit the channels of "{in_}", which is {shape}')
        if len(shape) == 3 and fitted.shape[-2:] not in (shape[1:], (1, 1)):
            planes = fitted.reshape(shape[0], *fitted.shape[-2:])
            fitted = resize_image(planes.transpose(1, 2, 0), shape[1:]).transpose(2, 0, 1)
        self.mean[in_] = fitted

    def set_input_scale(self, in_: str, scale: ArrayLike) -> None:
        """Multiply after subtracting the mean."""
        self._shape(in_)
        self.input_scale[in_] = scale

    def _shape(self, in_: str) -> tuple[int, ...]:
        if in_ not in self.inputs:
            raise CaffeError(f'"{in_}" is not one of the net inputs: {", ".join(self.inputs)}')
        return tuple(self.inputs[in_])
