"""BlobProto in each of its encodings, read into float32 arrays."""

import io
import math
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from caffe_lite.errors import CaffeError
from caffe_lite.formats.impostors import refuse_impostor
from caffe_lite.formats.streams import Source, head_of, reading
from caffe_lite.formats.wire import FIXED_SIZES, SIZED, VARINT, WireReader, signed
from caffe_lite.proto import caffe_pb2
from caffe_lite.support.limits import MAX_AXES, MAX_BLOB_COUNT
from caffe_lite.support.memory import aligned_empty

DATA, DIFF, SHAPE, DOUBLE_DATA, DOUBLE_DIFF, RAW_TYPE, RAW_DATA = 5, 6, 7, 8, 9, 10, 12
_LEGACY_AXES = (1, 2, 3, 4)
# C3D 1.0 has a fifth axis under the number of `data`, and its values under that of `diff`.
_C3D_AXES = (1, 2, 3, 4, 5)
_DTYPES = {DATA: "<f4", DIFF: "<f4", DOUBLE_DATA: "<f8", DOUBLE_DIFF: "<f8"}
_RAW_DTYPES = {caffe_pb2.DOUBLE: "<f8", caffe_pb2.FLOAT: "<f4", caffe_pb2.FLOAT16: "<f2"}
_CHUNK = 1 << 16  # values converted at a time


class StoredBlob(NamedTuple):
    values: np.ndarray
    legacy: bool = False
    """Whether the shape was stored as num, channels, height and width."""

    def fits(self, shape: Sequence[int]) -> bool:
        """Caffe's ShapeEquals: a legacy shape is compared after padding `shape` with ones on the left."""
        padding = (1,) * (self.values.ndim - len(shape)) if self.legacy else ()
        return self.values.shape == (*padding, *shape)


class StoredLayer(NamedTuple):
    name: str
    blobs: list[StoredBlob]
    indices: list[int] | None = None
    """From HDF5 only, which leaves out the parameters that a layer shares: the place of each blob in the layer."""
    as_data_layer: caffe_pb2.LayerParameter | None = None
    """For a layer with no bottoms and no weights: what `read_data_layer` gives."""


class _Run(NamedTuple):
    """Values that lie evenly spaced in the file: packed, or with a one-byte tag before each."""

    start: int
    length: int
    gap: int


def allocate(shape: Sequence[int]) -> np.ndarray:
    return aligned_empty(checked_count(shape)).reshape(shape)


def checked_count(shape: Sequence[int]) -> int:
    if len(shape) > MAX_AXES:
        raise CaffeError(f"a blob has more axes than the limit of {MAX_AXES}")
    if any(size < 0 for size in shape):
        raise CaffeError(f"a blob has the shape {tuple(shape)}, with a negative size")
    if math.prod(size for size in shape if size) > MAX_BLOB_COUNT:
        raise CaffeError(f"a blob of shape {tuple(shape)} is over the limit of {MAX_BLOB_COUNT:,} values")
    return math.prod(shape)


def read_blob(reader: WireReader, end: int) -> StoredBlob:
    """Read the BlobProto that ends at `end`. Its shape comes after its values, so those are found first, read last."""
    numbers: dict[int, int] = {}
    dims: list[int] = []
    runs: dict[int, list[_Run]] = defaultdict(list)
    for number, kind, value in reader.fields(end):
        if kind == VARINT:
            numbers[number] = signed(value)
        elif kind == SIZED and number == SHAPE:
            _read_dims(reader, value, dims)
        elif kind == SIZED:
            runs[number].append(_Run(reader.position, value - reader.position, gap=0))
        elif number in _DTYPES:
            if FIXED_SIZES[kind] != np.dtype(_DTYPES[number]).itemsize:
                raise reader.damaged()
            runs[number].append(_skip_unpacked(reader, end, number * 8 + kind, FIXED_SIZES[kind]))

    axes = _C3D_AXES if DATA in numbers else _LEGACY_AXES
    legacy = any(axis in numbers for axis in axes)
    shape = tuple(numbers.get(axis, 0) for axis in axes) if legacy else tuple(dims)
    count = checked_count(shape)
    stored, dtype = _choose_values(runs, numbers)
    stored_bytes = sum(run.length for run in stored)
    if stored_bytes != count * dtype.itemsize or any(run.length % dtype.itemsize for run in stored):
        raise CaffeError(f"a blob of shape {shape} needs {count:,} values, found {stored_bytes // dtype.itemsize:,}")

    values = allocate(shape)
    unfilled = values.reshape(-1)
    for run in stored:
        length = run.length // dtype.itemsize
        _read_run(reader, run, dtype, unfilled[:length])
        unfilled = unfilled[length:]
    reader.seek(end)
    return StoredBlob(values, legacy)


def _read_dims(reader: WireReader, end: int, dims: list[int]) -> None:
    for number, kind, value in reader.fields(end):
        if (number, kind) == (1, VARINT):
            dims.append(signed(value))
        elif (number, kind) == (1, SIZED):
            while reader.position < value and len(dims) <= MAX_AXES:
                dims.append(signed(reader.varint()))
            if reader.position > value:
                raise reader.damaged()
        if len(dims) > MAX_AXES:
            return


def _skip_unpacked(reader: WireReader, end: int, tag: int, size: int) -> _Run:
    """Pass the value that the reader stands at, and all that follow it under the same tag."""
    start, step = reader.position, size + 1
    count, lookahead = 1, 8
    reader.seek(start + size)
    while available := min(lookahead, (end - reader.position) // step):
        tags = reader.read(available * step)[::step]
        matching = available - len(tags.lstrip(bytes([tag])))
        count += matching
        if matching < available:
            break
        lookahead = min(2 * lookahead, _CHUNK)
    reader.seek(start + count * step - 1)
    return _Run(start, count * size, gap=1)


def _choose_values(runs: dict[int, list[_Run]], numbers: dict[int, int]) -> tuple[list[_Run], np.dtype]:
    for number in (DIFF,) if DATA in numbers else (DOUBLE_DATA, DATA):
        if any(run.length for run in runs[number]):
            return runs[number], np.dtype(_DTYPES[number])
    if not runs[RAW_DATA]:
        return [], np.dtype("<f4")
    if numbers.get(RAW_TYPE) not in _RAW_DTYPES:
        names = {number: name for name, number in caffe_pb2.Type.items()}
        found = names.get(numbers[RAW_TYPE], numbers[RAW_TYPE]) if RAW_TYPE in numbers else "none"
        raise CaffeError(f"expected a blob's raw_data_type to be FLOAT, FLOAT16 or DOUBLE, found {found}")
    return runs[RAW_DATA][-1:], np.dtype(_RAW_DTYPES[numbers[RAW_TYPE]])


def _read_run(reader: WireReader, run: _Run, dtype: np.dtype, target: np.ndarray) -> None:
    reader.seek(run.start - run.gap)
    if dtype == target.dtype and not run.gap:
        reader.read_into(target)
        return
    step = dtype.itemsize + run.gap
    with np.errstate(all="ignore"):  # a double beyond float32 becomes infinite, as in Caffe
        for first in range(0, target.size, _CHUNK):
            part = target[first : first + _CHUNK]
            part[:] = np.ndarray(part.shape, dtype, reader.read(part.size * step), offset=run.gap, strides=(step,))


def blob_from_proto(proto: caffe_pb2.BlobProto) -> StoredBlob:
    # Much faster than iterating over the message's values, and it leaves one reader to get right.
    reader = WireReader(io.BytesIO(proto.SerializeToString()))
    return read_blob(reader, reader.size)


def read_binaryproto(source: Source) -> np.ndarray:
    """The values of a file that holds one blob, such as a mean image, shaped as stored."""
    with reading(source, "binaryproto") as stream:
        reader = WireReader(stream)
        try:
            return read_blob(reader, reader.size).values
        except CaffeError as error:
            head = head_of(stream)
            if not head.startswith(b"\x08"):  # a legacy blob's first field, which some impostors share
                refuse_impostor(head, "a binaryproto")
            raise CaffeError(f"expected a binaryproto with one blob: {error}") from None
