"""A net's definition, from text, a binary file or a message."""

from collections.abc import Callable
from typing import Any

from google.protobuf.message import DecodeError, Message
from google.protobuf.unknown_fields import UnknownFieldSet

from caffe_lite.errors import CaffeError
from caffe_lite.formats.caffemodel import is_binary_net, layer_spans
from caffe_lite.formats.dialects import ambiguous_fields
from caffe_lite.formats.impostors import refuse_impostor
from caffe_lite.formats.names import decode_name
from caffe_lite.formats.prototxt import parse_prototxt
from caffe_lite.formats.streams import MAX_MESSAGE_BYTES, Source, Stream, head_of, reading
from caffe_lite.formats.text import is_prototxt, read_prototxt
from caffe_lite.formats.unknown_fields import UnknownField, parse_tolerantly
from caffe_lite.formats.upgrade import upgrade
from caffe_lite.formats.wire import WireReader
from caffe_lite.proto import caffe_pb2
from caffe_lite.support.limits import MAX_LAYERS

_USE_THE_PROTOTXT = (
    "forks of Caffe number their fields differently, so a fork's binary file can only give weights. "
    "Use the prototxt as the definition; or are the definition and the weights swapped?"
)


def read_definition(source: Source | caffe_pb2.NetParameter, phase: int | None = None) -> caffe_pb2.NetParameter:
    """A new message in the current format, whatever the source's. `phase` is as for `parse_prototxt`."""
    if isinstance(source, Message):
        return _finish(_from_message(source))
    with reading(source, "definition") as stream:
        return _finish(_from_file(stream, lambda text: parse_prototxt(text, caffe_pb2.NetParameter(), phase=phase)))


def read_tolerantly(source: Source) -> tuple[caffe_pb2.NetParameter, list[UnknownField]]:
    """The same, with the fields that the schema lacks set aside."""
    unknown: list[UnknownField] = []
    with reading(source, "definition") as stream:
        return _finish(_from_file(stream, lambda text: parse_tolerantly(text, unknown))), unknown


def read_stored_definition(source: Source) -> tuple[caffe_pb2.NetParameter, set[str]]:
    """The net that a caffemodel of any fork holds, and the names of the layers whose settings cannot be trusted."""
    with reading(source, "weights") as stream:
        net, doubtful = _parse_binary(stream), set()
        for layer in (*net.layer, *net.layers):
            try:
                _vet_binary_fields(layer, "a layer")
                if isinstance(layer, caffe_pb2.LayerParameter):
                    _vet_contested_fields(layer, net)
            except CaffeError:
                is_v0 = isinstance(layer, caffe_pb2.V1LayerParameter) and layer.HasField("layer")
                doubtful.add(_as_text(layer.layer.name if is_v0 else layer.name))
                layer.DiscardUnknownFields()
        _vet_binary_fields(net, "the net")
        return _finish(net), doubtful


def read_as_written(source: Source, problems: list[str] | None = None) -> caffe_pb2.NetParameter:
    """The definition in its own format, not upgraded. `problems` is as for `parse_prototxt`."""
    with reading(source, "definition") as stream:
        head = head_of(stream)
        net = _from_file(stream, lambda text: parse_prototxt(text, caffe_pb2.NetParameter(), problems))
        if problems:
            refuse_impostor(head, "a net definition")
        return net


def _finish(net: caffe_pb2.NetParameter) -> caffe_pb2.NetParameter:
    if len(net.layer) + len(net.layers) > MAX_LAYERS:
        raise CaffeError(f"there are more layers than the limit of {MAX_LAYERS:,}")
    upgrade(net)
    if not net.layer:
        raise CaffeError("expected a net definition, found no layers and no inputs")
    return net


def _from_file(stream: Stream, parse: Callable[[str], caffe_pb2.NetParameter]) -> caffe_pb2.NetParameter:
    if is_binary_net(stream):
        return _from_binary(stream)
    head = head_of(stream)
    try:
        net = parse(read_prototxt(stream))
    except CaffeError:
        refuse_impostor(head, "a net definition")
        if not is_prototxt(head):
            raise CaffeError("expected a net definition, found binary data that is not a Caffe net") from None
        raise
    if not head:
        refuse_impostor(head, "a net definition")
    return net


def _from_binary(stream: Stream) -> caffe_pb2.NetParameter:
    net = _parse_binary(stream)
    _vet_binary_fields(net, "the net")
    for layer in net.layer:
        _vet_contested_fields(layer, net)
    return net


def _parse_binary(stream: Stream) -> caffe_pb2.NetParameter:
    reader = WireReader(stream)
    if reader.size > MAX_MESSAGE_BYTES:
        raise CaffeError(f"the file has {reader.size:,} bytes; the limit for a binary definition is 2 GiB")
    for _ in layer_spans(reader):  # finds a truncation or too many layers before anything is built
        pass
    stream.seek(0)
    try:
        return caffe_pb2.NetParameter.FromString(stream.read())
    except (DecodeError, UnicodeDecodeError):
        raise CaffeError(f"the file is damaged, or is a fork's: {_USE_THE_PROTOTXT}") from None


def _vet_contested_fields(layer: caffe_pb2.LayerParameter, net: caffe_pb2.NetParameter) -> None:
    doubtful = [name for _, name in ambiguous_fields(layer)]
    # FLOOR has the bytes of some forks' `ceil_mode: true`. Net.save stores the net's state, and no Caffe does.
    if layer.pooling_param.HasField("round_mode") and not net.HasField("state"):
        doubtful.append("round_mode")
    for name in doubtful:
        raise CaffeError(f'layer "{layer.name}" has a field that may or may not be {name}: {_USE_THE_PROTOTXT}')


def _from_message(message: Message) -> caffe_pb2.NetParameter:
    if message.DESCRIPTOR.name != "NetParameter":
        raise TypeError(f"expected a NetParameter, found a {message.DESCRIPTOR.name}")
    net = caffe_pb2.NetParameter()
    if isinstance(message, caffe_pb2.NetParameter):
        net.CopyFrom(message)
        _vet_binary_fields(net, "the net")
        return net
    # Another caffe_pb2's numbers may not be ours, but its names are.
    from google.protobuf import text_format

    return parse_prototxt(text_format.MessageToString(message, print_unknown_fields=True), net)


def _vet_binary_fields(message: Any, place: str) -> None:
    """Refuse the fields that protobuf set aside as unknown, and decode the strings that it left as bytes."""
    if message.DESCRIPTOR.name in ("LayerParameter", "V1LayerParameter"):
        place = f'layer "{_as_text(message.name)}"'
    if unknown := UnknownFieldSet(message):
        raise CaffeError(
            f"{place} has an unknown field or value, number {unknown[0].field_number} of {message.DESCRIPTOR.name}: "
            + _USE_THE_PROTOTXT
        )
    for field, value in message.ListFields():
        if field.type == field.TYPE_MESSAGE:
            for child in [value] if field.has_presence else value:
                _vet_binary_fields(child, place)
        elif field.type == field.TYPE_STRING and field.has_presence:
            setattr(message, field.name, _as_text(value))
        elif field.type == field.TYPE_STRING:
            value[:] = [_as_text(item) for item in value]


def _as_text(value: str | bytes) -> str:
    return decode_name(value) if isinstance(value, bytes) else value
