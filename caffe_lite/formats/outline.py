"""What every fork's caffemodel says in the same way: each layer's name, type, bottoms and tops."""

from typing import NamedTuple

from caffe_lite.formats import caffemodel
from caffe_lite.formats.names import decode_name
from caffe_lite.formats.streams import Stream
from caffe_lite.formats.upgrade import current_type
from caffe_lite.formats.upgrade_v0 import V1_TYPE_OF
from caffe_lite.formats.wire import SIZED, VARINT, WireReader
from caffe_lite.proto.caffe_pb2 import LayerParameter, NetParameter, V1LayerParameter

_CURRENT_FIELDS = {1: "name", 2: "type", 3: "bottom", 4: "top"}
_V1_FIELDS = {4: "name", 2: "bottom", 3: "top"}
_V0_FIELDS = {1: "name", 2: "type"}
_V1_TYPE = 5
_LAST_BVLC_TYPE = V1LayerParameter.DECONVOLUTION  # forks gave the later numbers different meanings


class Outline(NamedTuple):
    format: str  # "V0", "V1" or "current"
    net: NetParameter  # with no settings and no weights


def read_outline(stream: Stream) -> Outline:
    reader, net, generation = WireReader(stream), NetParameter(), "current"
    for number, kind, end in reader.fields(reader.size):
        if (number, kind) == (caffemodel.NET_NAME, SIZED):
            net.name = _string(reader, end)
        elif (number, kind) == (caffemodel.NET_LAYER, SIZED):
            _read_strings(reader, end, _CURRENT_FIELDS, net.layer.add())
        elif (number, kind) == (caffemodel.NET_LAYERS, SIZED):
            generation = _read_old_layer(reader, end, net.layer.add())
    return Outline(generation, net)


def _read_old_layer(reader: WireReader, end: int, layer: LayerParameter) -> str:
    """Return its format."""
    generation = "V1"
    for number, kind, value in reader.fields(end):
        if (number, kind) == (_V1_TYPE, VARINT):
            is_known = value <= _LAST_BVLC_TYPE
            layer.type = current_type(V1LayerParameter.LayerType.Name(value)) if is_known else f"type {value}"
        elif (number, kind) == (caffemodel.V0_IN_V1, SIZED):
            _read_strings(reader, value, _V0_FIELDS, layer)
            layer.type = current_type(V1_TYPE_OF.get(layer.type, layer.type))
            generation = "V0"
        elif kind == SIZED and number in _V1_FIELDS:
            _put(layer, _V1_FIELDS[number], _string(reader, value))
    return generation


def _read_strings(reader: WireReader, end: int, fields: dict[int, str], layer: LayerParameter) -> None:
    for number, kind, field_end in reader.fields(end):
        if kind == SIZED and number in fields:
            _put(layer, fields[number], _string(reader, field_end))


def _string(reader: WireReader, end: int) -> str:
    return decode_name(reader.read(end - reader.position))


def _put(layer: LayerParameter, field: str, text: str) -> None:
    if field in ("bottom", "top"):
        getattr(layer, field).append(text)
    else:
        setattr(layer, field, text)
