"""What a data layer says of the pictures that it fed, as keys of a card. Its database or list is never opened."""

import os
from collections.abc import Sequence
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

import numpy as np

from caffe_lite.errors import CaffeError
from caffe_lite.formats.training_inputs import has_mean_or_scale
from caffe_lite.proto.caffe_pb2 import LayerParameter
from caffe_lite.support.files import PathLike, native_path
from caffe_lite.support.shapes import Shape
from caffe_lite.tools.cards.keys import Parts
from caffe_lite.tools.preprocessing import read_mean

Size = tuple[int, int]  # height and width
READING_IMAGE_FILES = "ImageData", "DenseImageData"


class MeanImage(NamedTuple):
    path: Path
    planes: np.ndarray  # channels x height x width


def crop_of(layer: LayerParameter) -> Size | None:
    transform, dense = layer.transform_param, layer.dense_image_data_param
    return _first_given(
        (transform.crop_size, transform.crop_size),
        (transform.crop_h, transform.crop_w),
        (transform.crop_height, transform.crop_width),
        (dense.crop_height, dense.crop_width),
    )


def stretch_of(layer: LayerParameter) -> Size | None:
    """The size that it brings each picture to, before any crop."""
    listed = layer.image_data_param, layer.dense_image_data_param
    warps = [param for param in layer.transform_param.resize_param if param.resize_mode == param.WARP]
    return _first_given(*((p.new_height, p.new_width) for p in listed), *((p.height, p.width) for p in warps))


def _first_given(*sizes: Size) -> Size | None:
    return next(filter(all, sizes), None)


def channels_of(layer: LayerParameter) -> int | None:
    transform = layer.transform_param
    if transform.force_gray or transform.force_color:
        return 1 if transform.force_gray else 3
    if layer.type in READING_IMAGE_FILES:
        return 3 if layer.image_data_param.is_color and layer.dense_image_data_param.is_color else 1
    return len(transform.mean_value) if len(transform.mean_value) > 1 else None


def find_mean(name: str, model_files: Sequence[PathLike], channels: Sequence[int] = (1, 3)) -> MeanImage | None:
    """A mean file: where training had it, from the working folder or the model's, or else beside the model."""
    if not name or "\0" in name:
        return None
    written = native_path(name)
    folders = [Path(file).parent for file in model_files]
    places = [folder / written for folder in (Path(), *folders)]
    places += [folder / PureWindowsPath(written).name for folder in folders]  # which knows both kinds of slash
    return next(filter(None, (read_mean_image(path, channels) for path in places)), None)


def read_mean_image(path: Path, channels: Sequence[int]) -> MeanImage | None:
    """None unless it has one of these numbers of channels. A stranger's model may name any file, so none is quoted."""
    if not os.path.isfile(path):
        return None
    try:
        values = read_mean(path)
    except CaffeError:
        return None
    is_image = values.size and values.ndim > 2 and values.shape[:-3] in ((), (1,)) and values.shape[-3] in channels
    return MeanImage(path, values.reshape(values.shape[-3:])) if is_image else None


def values_told(layer: LayerParameter, mean: MeanImage | None) -> Parts:
    transform, told = layer.transform_param, Parts()
    if has_mean_or_scale(transform):  # then it took raw pixels, and did not do what it leaves out
        told["scale"] = _as_typed(transform.scale)
        if mean:
            told["mean"] = os.path.abspath(mean.path)
        elif not transform.mean_file:
            values = tuple(map(_as_typed, transform.mean_value or [0]))
            told["mean"] = values[0] if len(values) == 1 else values
    if transform.bgr2rgb or transform.cvt_bgr2rgb:
        told["channels"] = "rgb"
    elif layer.type in READING_IMAGE_FILES:  # a database may have been filled in either order
        told["channels"] = "bgr" if channels_of(layer) == 3 else "gray"
    return told


def _as_typed(value: float) -> float:
    """The shortest decimal for a float32."""
    return float(str(np.float32(value)))


def geometry_told(layer: LayerParameter, mean: MeanImage | None, shape: Shape) -> Parts:
    """Nothing if the input now has another size. A mean image has that of the pictures before their crop."""
    crop, whole = crop_of(layer), stretch_of(layer) or (mean and mean.planes.shape[1:])
    if (crop or whole) != shape[2:]:
        return {}
    is_cropped = crop and whole and crop != whole and min(whole) >= max(crop)
    return {"size": shape[2:]} | ({"resize": min(whole)} if whole and is_cropped else {})
