"""A stretch of recordable layers, as values that are each written once."""

from collections.abc import Sequence
from typing import NamedTuple

from caffe_lite.blob import Blob, Shape
from caffe_lite.core.recordable import RecordableLayer
from caffe_lite.errors import CaffeError
from caffe_lite.layer import Layer


class Node(NamedTuple):
    """A layer of the net, with its blobs by number."""

    layer: Layer
    bottoms: tuple[int, ...]
    tops: tuple[int, ...]


class Operation(NamedTuple):
    position: int  # in the net
    layer: RecordableLayer
    bottoms: tuple[int, ...]  # blobs
    tops: tuple[int, ...]
    reads: tuple[int, ...]  # values
    writes: tuple[int, ...]


class Sizing(NamedTuple):
    """The shapes that follow from those of a segment's inputs, on stand-ins for the net's blobs."""

    bottoms: list[list[Blob]]  # by operation
    tops: list[list[Blob]]
    results: list[tuple[int, Shape, int]]  # each blob that is written, its shape and its count
    input_counts: list[int]


class Segment:
    """An in-place layer makes a new value in the same storage; an alias makes a new blob for the same value."""

    def __init__(self, nodes: Sequence[tuple[int, Node]], storage_of: Sequence[int]) -> None:
        self.operations: list[Operation] = []
        self.inputs: dict[int, int] = {}  # storage -> the value that it holds beforehand
        self.outputs: dict[int, int] = {}  # storage -> the value that it is left with
        self.input_blobs: list[int] = []  # whose shapes decide all others
        self.readers: list[list[int]] = []  # by value: operations, once for each time that they read it
        self._storage_of = storage_of
        known: set[int] = set()
        for position, (layer, bottoms, tops) in nodes:
            assert isinstance(layer, RecordableLayer)
            self.input_blobs += [blob for blob in dict.fromkeys(bottoms) if blob not in known]
            known.update(bottoms, tops)
            reads, writes = tuple(self._read(storage_of[blob]) for blob in bottoms), []
            if not layer.aliases_bottom:
                for value in reads:
                    self.readers[value].append(len(self.operations))
                for blob in tops:
                    writes.append(self._new_value())
                    self.outputs[storage_of[blob]] = writes[-1]
            self.operations.append(Operation(position, layer, bottoms, tops, reads, tuple(writes)))

    def _new_value(self) -> int:
        self.readers.append([])
        return len(self.readers) - 1

    def _read(self, storage: int) -> int:
        if storage in self.outputs:
            return self.outputs[storage]
        if storage not in self.inputs:
            self.inputs[storage] = self._new_value()
        return self.inputs[storage]

    def size(self, input_shapes: Sequence[Shape]) -> Sizing:
        latest = {number: Blob(shape) for number, shape in zip(self.input_blobs, input_shapes)}
        counts = dict.fromkeys(self.inputs, 0)
        for number, blob in latest.items():
            if self._storage_of[number] in counts:
                counts[self._storage_of[number]] = max(counts[self._storage_of[number]], blob.count)
        bottoms, tops, written = [], [], {}
        for operation in self.operations:
            bottoms.append([latest[number] for number in operation.bottoms])
            tops.append([Blob() for _ in operation.tops])
            try:
                operation.layer.Reshape(bottoms[-1], tops[-1])
            except CaffeError as error:
                raise operation.layer.named(error) from None
            for number, blob in zip(operation.tops, tops[-1]):
                latest[number] = written[number] = blob
        return Sizing(
            bottoms, tops, [(n, blob.shape, blob.count) for n, blob in written.items()], list(counts.values())
        )
