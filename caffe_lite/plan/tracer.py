"""Records a segment for one set of shapes, sides and observed blobs. This is where layers are fused."""

import math
from collections.abc import Callable, Iterable
from typing import NamedTuple

from caffe_lite.blob import Shape
from caffe_lite.core.weights import Weights
from caffe_lite.errors import CaffeError, DeviceError
from caffe_lite.ops import Epilogue, Ops, Tensor, Top
from caffe_lite.ops.program import Program, Workspace
from caffe_lite.plan.graph import Segment, Sizing

Backends = Callable[[str], type[Ops]]  # by side

_DEEPEST_JOIN = 100  # Concats nested in Concats that are still written in place


class Conditions(NamedTuple):
    """All that a segment's results depend on, besides its inputs' values."""

    input_shapes: tuple[Shape, ...]
    sides: tuple[str, ...]  # by operation
    weights: tuple[tuple[Weights, ...], ...]
    precision: str
    threads: int


class Plan(NamedTuple):
    program: Program  # runs on the segment's inputs, then the exports
    exports: list[int]  # storages
    fused_into: dict[int, int]  # positions in the net


class Tracer:
    def __init__(
        self, segment: Segment, sizing: Sizing, conditions: Conditions, backends: Backends, workspace: Workspace
    ) -> None:
        self.segment, self.sizing, self.conditions = segment, sizing, conditions
        self.program = Program(workspace, conditions.precision, conditions.threads)
        self.ops = {side: backends(side)(self.program) for side in {"cpu", *conditions.sides}}
        self.tensors: dict[int, dict[str, Tensor]] = {}  # by value and side; the first is where it was made
        self.joined: dict[int, Tensor] = {}  # the values that Concats will make, once someone writes into them
        self.exported: dict[int, int] = {}  # value -> storage
        self.exports: list[int] = []
        self.fused: dict[int, int] = {}

    def trace(self, exports: Iterable[int], keep_steps: bool = False) -> Plan:
        """Record a pass that leaves these storages with their final values."""
        self.exported = {self.segment.outputs[storage]: storage for storage in exports}
        for value, count in zip(self.segment.inputs.values(), self.sizing.input_counts):
            self.tensors[value] = {"cpu": Tensor.over(self.program.bind(count), (count,))}
        for index, operation in enumerate(self.segment.operations):
            if operation.writes and index not in self.fused:
                self.program.layer = operation.position
                try:
                    self._record(index)
                except DeviceError as error:
                    error.layer = operation.position
                    raise
                except CaffeError as error:
                    raise operation.layer.named(error) from None
        self.program.link(keep_steps)
        position = [operation.position for operation in self.segment.operations]
        joined = self.program.joined
        fused_into = {position[a]: joined.get(position[b], position[b]) for a, b in self.fused.items()}
        return Plan(self.program, self.exports, fused_into | joined)

    def _record(self, index: int) -> None:
        operation, side = self.segment.operations[index], self.conditions.sides[index]
        ops, weights, values = self.ops[side], self.conditions.weights[index], operation.writes
        shapes = [blob.shape for blob in self.sizing.tops[index]]
        if not any(blob.count for blob in self.sizing.tops[index]):
            results = [ops.empty(shape) for shape in shapes]
        else:
            bottom = [self._fetch(v, side, blob.shape) for v, blob in zip(operation.reads, self.sizing.bottoms[index])]
            epilogue = operation.layer.open_epilogue(bottom, weights)
            if epilogue is not None:
                epilogue, last = self._fuse(index, epilogue)
                values = (last,)
            top = [Top(shape, epilogue, self._place(value, shape, side)) for value, shape in zip(values, shapes)]
            results = list(operation.layer.record(ops, bottom, top, weights))
        assert [result.shape for result in results] == shapes, operation.layer.name
        for value, result in zip(values, results):
            self.tensors[value] = {side: result}
            if value in self.exported:
                self.exports.append(self.exported[value])
                ops.send(result, Tensor.over(self.program.bind(result.count), result.shape))

    def _fetch(self, value: int, side: str, shape: Shape) -> Tensor:
        """A value on this side and in this shape. It crosses to a side at most once."""
        copies, count = self.tensors[value], math.prod(shape)
        home, original = next(iter(copies.items()))
        if side not in copies:
            constant = original.buffer.constant is not None
            copies[side] = (
                original
                if constant
                else self.ops[home].send(original)
                if side == "cpu"
                else self.ops[side].receive(original)
            )
        x = copies[side]
        if x.count != count:  # someone reshaped one of several blobs that share their memory
            if count > x.count:
                raise CaffeError(f"a bottom of shape {shape} shares its memory with a blob of shape {x.shape}")
            x = self.ops[side].reshape(x, (x.count,)).narrow(0, 0, count)
        return self.ops[side].reshape(x, shape)

    def _fuse(self, head: int, epilogue: Epilogue) -> tuple[Epilogue, int]:
        """Take on the layers that follow, while nobody else needs the values between. Return the last value."""
        side, shape = self.conditions.sides[head], self.sizing.tops[head][0].shape
        (value,) = self.segment.operations[head].writes
        while value not in self.exported and len(self.segment.readers[value]) == 1:
            (index,) = self.segment.readers[value]
            reader = self.segment.operations[index]
            others = [other for other in reader.reads if other != value]
            if (
                self.conditions.sides[index] != side
                or any(blob.shape != shape for blob in self.sizing.bottoms[index])
                or any(other not in self.tensors for other in others)
            ):
                break
            operands = [self._fetch(other, side, shape) for other in others]
            extended = reader.layer.extend_epilogue(epilogue, shape, operands, self.conditions.weights[index])
            if extended is None:
                break
            epilogue, (value,), self.fused[index] = extended, reader.writes, head
        return epilogue, value

    def _place(self, value: int, shape: Shape, side: str, depth: int = 0) -> Tensor | None:
        """A value's share of the Concat that reads it, so that the Concat has nothing to copy."""
        if value in self.joined or len(shape) != 4 or depth > _DEEPEST_JOIN:
            return self.joined.get(value)
        for index in self.segment.readers[value]:
            reader, bottoms = self.segment.operations[index], self.sizing.bottoms[index]
            slot = reader.reads.index(value)
            if (
                self.conditions.sides[index] == side
                and bottoms[slot].shape == shape
                and reader.layer.joins_channels(shape)
            ):
                (whole,), whole_shape = reader.writes, self.sizing.tops[index][0].shape
                self.joined[whole] = self._place(whole, whole_shape, side, depth + 1) or self.ops[side].feature_map(
                    whole_shape
                )
                return self.joined[whole].narrow(1, sum(blob.channels for blob in bottoms[:slot]), shape[1])
        return None
