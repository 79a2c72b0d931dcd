"""A Caffe model as OpenCV sees it: numbered layers, each with outputs of its own."""

import copy
import warnings
from collections import Counter, defaultdict, deque
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import cycle, islice

import numpy as np

from caffe_lite import formats
from caffe_lite.errors import CaffeWarning
from caffe_lite.formats.definition import read_tolerantly
from caffe_lite.formats.unknown_fields import UnknownField
from caffe_lite.proto.caffe_pb2 import TEST, BlobShape, LayerParameter, NetParameter

INPUT_LAYER = "_input"


@dataclass(eq=False)
class Entry:
    """One layer. Blobs are renamed so that none is overwritten, and `forward` can return any layer's own result."""

    param: LayerParameter
    outputs: list[str]
    weights: list[np.ndarray] = field(default_factory=list)  # until a net has been built, which then holds them
    unknown_fields: list[UnknownField] = field(default_factory=list)
    is_read: bool = False
    other_names: dict[str, int] = field(default_factory=dict)  # in the file, each with the output that it stands for


def read_entries(definition: formats.Source, weights: formats.Source | None) -> list[Entry]:
    """The layers by OpenCV's ids. The first stands for all the inputs."""
    stored = None if weights is None else formats.read_weights(weights)  # first, since it can tell swapped files
    written, unknown = read_tolerantly(definition)
    selected = formats.select_layers(written, TEST)
    formats.insert_splits(selected)  # reports unknown bottoms under their own names
    formats.settle_readings(selected)
    inputs = [top for param in selected.layer if param.type == "Input" for top in param.top]
    entries = [Entry(LayerParameter(name=INPUT_LAYER, type="Input", top=inputs), inputs)]
    entries[0].param.input_param.shape.extend(_declared_shapes(selected))
    entries += [Entry(param, []) for param in selected.layer if param.type != "Input"]
    for entry in entries[1:]:
        entry.unknown_fields = [extra for extra in unknown if extra.layer == entry.param.name]
    if stored is not None:
        _hand_out(stored, entries)
    for entry in entries:
        _complete(entry)
    entries = [part for entry in entries for part in _by_top(entry)]
    _rename(entries)
    return entries


def _declared_shapes(definition: NetParameter) -> Iterator[BlobShape]:
    for param in definition.layer:
        if param.type == "Input":
            yield from islice(cycle(param.input_param.shape or [BlobShape()]), len(param.top))


def _complete(entry: Entry) -> None:
    param = entry.param
    entry.weights = entry.weights or [formats.blob_from_proto(blob).values for blob in param.blobs]
    param.ClearField("blobs")
    entry.other_names = {param.name: 0} | {top: index for index, top in enumerate(param.top)}
    if not param.top and param.type not in ("Input", "Silence", "FLOWriter", "HDF5Output"):
        param.top.append(param.name)
    if param.type == "Proposal" and len(param.top) == 1:
        param.top.append(f"{param.top[0]}/scores")


def _hand_out(stored: list[formats.StoredLayer], entries: list[Entry]) -> None:
    """Layers that share a name take the stored layers of that name in turn."""
    waiting: defaultdict[str, deque[formats.StoredLayer]] = defaultdict(deque)
    for layer in stored:
        if layer.blobs:
            waiting[layer.name].append(layer)
    offered = list(waiting)
    for entry in entries:
        if waiting[entry.param.name]:
            entry.weights = [blob.values for blob in waiting[entry.param.name].popleft().blobs]
    if offered and not any(entry.weights for entry in entries):
        message = f'the weights match no layer of the definition: they are for "{offered[0]}" and others'
        warnings.warn(message, CaffeWarning, stacklevel=4)


def _by_top(entry: Entry) -> list[Entry]:
    """OpenCV makes a Convolution into one layer for each top, and names it after the top."""
    if entry.param.type != "Convolution" or not 0 < len(entry.param.top) == len(entry.param.bottom):
        return [entry]
    parts: list[Entry] = []
    for bottom, top in zip(entry.param.bottom, entry.param.top):
        param = copy.copy(entry.param)
        param.name, param.bottom[:], param.top[:] = top, [bottom], [top]
        parts.append(replace(entry, param=param, other_names={top: 0} if parts else {entry.param.name: 0, top: 0}))
    return parts


def _rename(entries: list[Entry]) -> None:
    layer_names: Counter[str] = Counter()
    blob_names: Counter[str] = Counter()
    latest: dict[str, tuple[str, Entry]] = {}  # by a blob's name in the file: its new name, and its maker
    for entry in entries:
        param = entry.param
        param.name = _unique(param.name, layer_names)
        for index, name in enumerate(param.bottom):
            param.bottom[index], maker = latest[name]
            maker.is_read = True
        for index, name in enumerate(param.top):
            param.top[index] = _unique(name, blob_names)
            latest[name] = param.top[index], entry
        # Silence passes its bottoms on. The colorization model ends in one.
        entry.outputs = list(param.bottom if param.type == "Silence" else param.top)


def _unique(name: str, uses: Counter[str]) -> str:
    """OpenCV calls the repeats of a name name_1, name_2 and so on."""
    unique = name
    while uses[unique]:
        unique = f"{name}_{uses[name]}"
        uses[name] += 1
    uses[unique] += 1
    return unique
