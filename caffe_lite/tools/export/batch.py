"""Finds the sizes that follow the batch, by rehearsing the net at several batch sizes and comparing its blobs."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from caffe_lite.layers.reshape import ReshapeLayer
from caffe_lite.net import Net
from caffe_lite.plan.rehearsal import Rehearsal
from caffe_lite.proto.caffe_pb2 import NetParameter
from caffe_lite.support.shapes import Shape, with_size
from caffe_lite.tools.export.graph import Dims
from caffe_lite.tools.export.sizes import dims_of
from caffe_lite.tools.nets.blueprint import Blueprint

BATCH = "batch"  # the name of the free size

Shapes = dict[str, Shape]  # by input

# Multiples of a unit for the batch, each with the rows to add to inputs that have a number of their own. The two grow
# unlike each other, so that a size shows which it follows. Operations take shortcuts at 1, so that is only checked.
_RECORDED = (2, 1), (3, 4), (5, 5)
_CHECKED = (1, 0), (2, 2)


class Growth(NamedTuple):
    """One way for the inputs to change."""

    unit: int  # the batch is a multiple of it
    batched: Mapping[str, int]  # the inputs that have the batch, each with its axis
    growing: Sequence[str]  # those with rows of their own, as regions have

    def applied(self, inputs: Shapes, multiple: int, rows: int) -> Shapes:
        batched = {name: with_size(inputs[name], axis, multiple * self.unit) for name, axis in self.batched.items()}
        return inputs | batched | {name: with_size(inputs[name], 0, inputs[name][0] + rows) for name in self.growing}


class Probes:
    """A net's shapes as its inputs grow, or as they are. It raises CaffeError if the net cannot take them."""

    def __init__(self, net: Net, growth: Growth | None) -> None:
        self.net = net
        self.is_free = growth is not None
        inputs = {name: net.blobs[name].shape for name in net.inputs}
        if growth is None:
            recorded = self.checked = [inputs]
            self._batches = self.checked_batches = [shape[0] for shape in inputs.values() if shape][:1]
        else:
            recorded = [growth.applied(inputs, *step) for step in _RECORDED]
            self.checked = [growth.applied(inputs, *step) for step in _CHECKED]
            self._batches = [multiple * growth.unit for multiple, _ in _RECORDED]
            self.checked_batches = [multiple * growth.unit for multiple, _ in _CHECKED]
        for shapes in self.checked:
            self._rehearse(shapes)
        self._rehearsals = list(map(self._rehearse, recorded))

    def _rehearse(self, shapes: Shapes) -> Rehearsal:
        wiring, executor = self.net.internals.wiring, self.net.internals.executor
        return Rehearsal(executor, {wiring.numbers[name]: shape for name, shape in shapes.items()}, executor.last)

    def shapes(self, number: int) -> list[Shape]:
        return [rehearsal.shape(number) for rehearsal in self._rehearsals]

    def dims(self, number: int) -> Dims:
        return dims_of(self.shapes(number))

    def labelled(self, blob: str) -> list[int | str | None]:
        """For ONNX: a size, BATCH, or None for one that changes in some other way."""
        sizes = zip(*self.shapes(self.net.internals.wiring.numbers[blob]))
        return [size[0] if len(set(size)) == 1 else BATCH if list(size) == self._batches else None for size in sizes]

    def merging_layers(self) -> list[str]:
        """Reshapes whose first size is a literal batch, and which take a larger batch all the same."""
        return [
            layer.name
            for layer, bottoms, tops in self.net.internals.wiring.links
            if isinstance(layer, ReshapeLayer)
            and self.dims(bottoms[0])[:1] == (None,)
            and self.dims(tops[0])[:1] not in ((None,), ())
        ]


def with_free_reshapes(blueprint: Blueprint) -> Blueprint:
    """Reshapes whose first size is their bottom's, spelled out, copy it instead. At this batch size nothing changes."""
    net, definition = blueprint.build(), NetParameter.FromString(blueprint.definition)
    for layer in definition.layer:
        sizes = layer.reshape_param.shape.dim
        if (
            layer.type == "Reshape"
            and layer.reshape_param.axis == 0
            and sizes
            and net.blobs[layer.bottom[0]].shape[:1] == (sizes[0],)
        ):
            sizes[0] = 0
    return blueprint._replace(definition=definition.SerializeToString())


def candidates(inputs: Shapes, sequences: bool) -> Iterator[Growth]:
    """The freest first.

    The batch is axis 0 of the first input, or axis 1 in a net for `sequences`. Other inputs may have it too, or have a
    number of rows of their own, or stay as they are.
    """
    seen: list[Growth] = []
    first, shape = next(iter(inputs.items()), ("", ()))
    for order in [(1, 0), (0, 1)] if sequences else [(0,)]:
        if len(shape) <= order[0]:
            continue
        declared = shape[order[0]]
        axes = {name: next((a for a in order if s[a : a + 1] == (declared,)), None) for name, s in inputs.items()}
        sharing = {name: axis for name, axis in axes.items() if axis is not None}
        others = [name for name, sizes in inputs.items() if sizes and name not in sharing]
        for unit in 1, declared or 1:
            for batched, growing in (sharing, others), (sharing, []), ({first: order[0]}, []):
                if (growth := Growth(unit, batched, growing)) not in seen:
                    seen.append(growth)
                    yield growth
