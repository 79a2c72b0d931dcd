"""What a model's files say of the pictures that fed it. A data layer's database or list is never opened."""

import os
from contextlib import suppress
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

import numpy as np

from caffe_lite import formats
from caffe_lite.errors import CaffeError
from caffe_lite.proto.caffe_pb2 import LayerParameter
from caffe_lite.support.files import native_path
from caffe_lite.tools.cards import Card
from caffe_lite.tools.deployment.source import SourceModel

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


def size_on(card: Card) -> Size | None:
    """As the input has it."""
    if card.size is None:
        return None
    height, width = (card.size, card.size) if isinstance(card.size, int) else card.size
    return (width, height) if card.transpose else (height, width)


def _first_given(*sizes: Size) -> Size | None:
    return next(filter(all, sizes), None)


def channels_of(layer: LayerParameter) -> int | None:
    transform = layer.transform_param
    if transform.force_gray or transform.force_color:
        return 1 if transform.force_gray else 3
    if layer.type in READING_IMAGE_FILES:
        return 3 if layer.image_data_param.is_color and layer.dense_image_data_param.is_color else 1
    return len(transform.mean_value) if len(transform.mean_value) > 1 else None


def find_mean(name: str, source: SourceModel) -> MeanImage | None:
    """A mean file: where training had it, from the working folder or the model's, or else beside the model."""
    if not name or "\0" in name:
        return None
    written = native_path(name)
    folders = [Path(file).parent for file in (source.prototxt, source.weights) if file]
    places = [folder / written for folder in (Path(), *folders)]
    places += [folder / PureWindowsPath(written).name for folder in folders]  # which knows both kinds of slash
    for path in filter(os.path.isfile, places):
        with suppress(CaffeError):  # a stranger's model may name any file, so nothing of it is repeated
            values = formats.read_binaryproto(path)
            if values.size and values.ndim in (3, 4) and values.shape[:-3] in ((), (1,)):
                return MeanImage(path, values.reshape(values.shape[-3:]))
    return None
