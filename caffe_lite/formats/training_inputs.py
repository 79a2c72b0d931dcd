"""The data layers that a solver leaves in a caffemodel. They tell how the net's images were prepared in training."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any, NamedTuple

from google.protobuf.message import DecodeError

from caffe_lite.formats.names import decode_name
from caffe_lite.formats.wire import SIZED, WireReader
from caffe_lite.proto import caffe_pb2
from caffe_lite.proto.caffe_pb2 import LayerParameter, TransformationParameter


class DataFields(NamedTuple):
    """The field numbers in one generation's layer message. All forks share them."""

    top: int
    include: int
    transforms: dict[int, Any]  # with the type of each message that may hold a mean or a scale


CURRENT_DATA_FIELDS = DataFields(top=4, include=8, transforms={100: TransformationParameter})
V1_DATA_FIELDS = DataFields(
    top=3,
    include=32,
    transforms={
        1: caffe_pb2.V0LayerParameter,
        11: caffe_pb2.DataParameter,
        15: caffe_pb2.ImageDataParameter,
        20: caffe_pb2.WindowDataParameter,
        36: TransformationParameter,
    },
)
_KEPT_FIELDS = {
    **{name: name for name in ("scale", "mirror", "crop_size", "mean_file", "mean_value")},
    "cropsize": "crop_size",
    "meanfile": "mean_file",
}


class TrainingInputs(NamedTuple):
    origin: str = ""  # the file, for messages
    layers: tuple[LayerParameter, ...] = ()  # from `read_data_layer`

    @classmethod
    def among(cls, origin: str, layers: Iterable[LayerParameter | None]) -> "TrainingInputs":
        """From each stored layer's `as_data_layer`."""
        return cls(origin, tuple(layer for layer in layers if layer and layer.top))

    def transform_for(self, blob: str, is_first_input: bool) -> TransformationParameter | None:
        """That of a layer whose images have the blob's name, or else the first layer's name. TEST's comes first."""
        transforming = [layer for layer in self.layers if layer.top and has_mean_or_scale(layer.transform_param)]
        fitting = [layer for layer in transforming if layer.top[0] == blob]
        if not fitting and is_first_input:
            fitting = [layer for layer in transforming if layer.top[:1] == self.layers[0].top[:1]]
        fitting.sort(key=lambda layer: layer.phase != caffe_pb2.TEST)
        return fitting[0].transform_param if fitting else None


def has_mean_or_scale(transform: TransformationParameter) -> bool:
    return bool(transform.mean_value or transform.mean_file or transform.scale != 1)


def read_data_layer(reader: WireReader, end: int, name: str, numbers: DataFields) -> LayerParameter:
    """Its tops, its phase and BVLC's part of its transform_param. The reader stands at the layer's start."""
    layer = LayerParameter(name=name)
    for number, kind, field_end in reader.fields(end):
        if kind != SIZED:
            continue
        with suppress(DecodeError, UnicodeDecodeError):  # a fork's message is no reason to refuse its weights
            _take_field(layer, number, reader.read(field_end - reader.position), numbers)
    return layer


def _take_field(layer: LayerParameter, number: int, content: bytes, numbers: DataFields) -> None:
    if number == numbers.top:
        layer.top.append(decode_name(content))
    elif number == numbers.include:
        layer.phase = caffe_pb2.NetStateRule.FromString(content).phase
    elif number in numbers.transforms:
        fields = numbers.transforms[number].FromString(content).ListFields()
        kept = {_KEPT_FIELDS[field.name]: value for field, value in fields if field.name in _KEPT_FIELDS}
        if isinstance(kept.get("mean_file"), bytes):  # it is not UTF-8
            kept["mean_file"] = decode_name(kept["mean_file"])
        layer.transform_param.MergeFrom(TransformationParameter(**kept))
