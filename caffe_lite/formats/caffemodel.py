"""Weights in a caffemodel. Only names, blobs and transforms are read: other fields' numbers differ between forks."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from caffe_lite.errors import CaffeError
from caffe_lite.formats import blobs as blob_fields
from caffe_lite.formats.blobs import StoredBlob, StoredLayer, read_blob
from caffe_lite.formats.dialects import ambiguous_fields
from caffe_lite.formats.graph import without_layers
from caffe_lite.formats.hdf5 import is_hdf5, read_hdf5_weights
from caffe_lite.formats.impostors import refuse_impostor
from caffe_lite.formats.names import decode_name
from caffe_lite.formats.streams import MAX_MESSAGE_BYTES, Source, Stream, head_of, reading
from caffe_lite.formats.text import is_prototxt
from caffe_lite.formats.training_inputs import CURRENT_DATA_FIELDS, V1_DATA_FIELDS, read_data_layer
from caffe_lite.formats.wire import FIXED_SIZES, SIZED, VARINT, WireReader, sized_header
from caffe_lite.proto import caffe_pb2
from caffe_lite.support.files import PathLike, writing
from caffe_lite.support.limits import MAX_LAYERS


class _Layout(NamedTuple):
    """The field numbers in one generation's layer message."""

    name: int
    blobs: int
    bottom: int | None = None


_CURRENT = _Layout(name=1, blobs=7, bottom=3)
_V1 = _Layout(name=4, blobs=6, bottom=2)
_V0 = _Layout(name=1, blobs=50)
NET_NAME, NET_LAYERS, NET_LAYER, V0_IN_V1 = 1, 2, 100, 1
_LAYOUTS = {NET_LAYER: _CURRENT, NET_LAYERS: _V1}
_MAX_LEADING_FIELDS = 10_000  # only the name, the inputs and a few settings come before the layers


def read_weights(source: Source) -> list[StoredLayer]:
    """Every layer of a caffemodel or an HDF5 file, with its blobs."""
    with reading(source, "weights") as stream:
        head = head_of(stream)
        if is_hdf5(stream):
            return read_hdf5_weights(stream)
        if not is_binary_net(stream):
            refuse_impostor(head, "a caffemodel")
            if is_prototxt(head):
                has_layers = b"layer" in head.replace(b"\0", b"")  # in characters of any width
                swapped = "; are the definition and the weights swapped?" if has_layers else ""
                raise CaffeError(f"expected a caffemodel, found text, such as a prototxt{swapped}")
            raise CaffeError("expected a caffemodel, found no layers: the file is truncated, or of another kind")
        reader = WireReader(stream)
        return [_read_layer(reader, end, layout) for layout, end in layer_spans(reader)]


def is_binary_net(stream: Stream) -> bool:
    """Whether well-formed fields lead up to a layer. Its tag holds a control character, which text does not."""
    reader = WireReader(stream)
    try:
        for _ in range(_MAX_LEADING_FIELDS):
            number, kind = reader.tag()
            if number in _LAYOUTS:
                return kind == SIZED
            if (number, kind) == (NET_NAME, VARINT):
                return False
            value = FIXED_SIZES.get(kind) or reader.varint()
            if kind != VARINT:
                reader.seek(min(reader.position + value, reader.size))
    except CaffeError:
        pass
    return False


def layer_spans(reader: WireReader) -> Iterator[tuple[_Layout, int]]:
    """Stop at the start of each layer of a binary net, and yield its layout and end."""
    count = 0
    for number, kind, end in reader.fields(reader.size):
        if kind == SIZED and number in _LAYOUTS:
            count += 1
            if count > MAX_LAYERS:
                raise CaffeError(f"there are more layers than the limit of {MAX_LAYERS:,}")
            yield _LAYOUTS[number], end


def _read_layer(reader: WireReader, end: int, layout: _Layout) -> StoredLayer:
    start, name, has_bottom = reader.position, "", False
    blobs: list[StoredBlob] = []
    for number, kind, field_end in reader.fields(end):
        if kind != SIZED:
            continue
        if number == layout.name:
            name = decode_name(reader.read(field_end - reader.position))
        elif number == layout.bottom:
            has_bottom = True
        elif number == layout.blobs:
            try:
                blobs.append(read_blob(reader, field_end))
            except CaffeError as error:
                raise CaffeError(f'layer "{name}", blob {len(blobs)}: {error}') from None
        elif layout is _V1 and number == V0_IN_V1:
            name, blobs, *_ = _read_layer(reader, field_end, _V0)
    if blobs or has_bottom or layout is _V0:
        return StoredLayer(name, blobs)
    reader.seek(start)
    numbers = V1_DATA_FIELDS if layout is _V1 else CURRENT_DATA_FIELDS
    return StoredLayer(name, blobs, as_data_layer=read_data_layer(reader, end, name, numbers))


def write_weights(
    path: PathLike, definition: caffe_pb2.NetParameter, blobs: Sequence[Sequence[np.ndarray | StoredBlob]]
) -> None:
    """Write a caffemodel: the definition, with one list of arrays for each of its layers.

    Arrays of float16 are stored as such, in NVCaffe's way, and all others as float32.
    """
    with writing(path) as stream:
        size = stream.write(without_layers(definition).SerializeToString())
        for layer, arrays in zip(definition.layer, blobs, strict=True):
            pieces = [_settings(layer), *(piece for array in arrays for piece in _blob_pieces(array))]
            for piece in _as_field(NET_LAYER, pieces):
                size += piece.nbytes
                if size > MAX_MESSAGE_BYTES:
                    raise CaffeError(f"{path}: a caffemodel cannot be larger than 2 GiB; save the weights as HDF5")
                stream.write(piece)


def _settings(layer: caffe_pb2.LayerParameter) -> memoryview:
    settings = caffe_pb2.LayerParameter()
    settings.CopyFrom(layer)
    settings.ClearField("blobs")
    for message, name in list(ambiguous_fields(settings)):
        message.ClearField(name)
    return memoryview(settings.SerializeToString())


def _blob_pieces(blob: np.ndarray | StoredBlob) -> list[memoryview]:
    array, is_legacy = blob if isinstance(blob, StoredBlob) else (blob, False)
    is_half = array.dtype == np.float16
    values = np.ascontiguousarray(array, "<f2" if is_half else "<f4").reshape(-1).view(np.uint8).data
    layout = caffe_pb2.BlobProto(raw_data_type=caffe_pb2.FLOAT16 if is_half else None)
    if is_legacy and array.ndim == 4:  # only then does it also fit a layer's blob of fewer axes
        layout.num, layout.channels, layout.height, layout.width = array.shape
    elif array.shape:  # a scalar has no shape at all: OpenCV cannot read an empty one
        layout.shape.dim.extend(array.shape)
    field = blob_fields.RAW_DATA if is_half else blob_fields.DATA
    return _as_field(_CURRENT.blobs, [*_as_field(field, [values]), memoryview(layout.SerializeToString())])


def _as_field(number: int, pieces: list[memoryview]) -> list[memoryview]:
    return [memoryview(sized_header(number, sum(piece.nbytes for piece in pieces))), *pieces]
