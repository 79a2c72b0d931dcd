"""The ways in which a net's inputs may grow with the batch."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from caffe_lite.proto.caffe_pb2 import NetParameter
from caffe_lite.support.shapes import with_size
from caffe_lite.tools.export.planes import Shapes
from caffe_lite.tools.nets.blueprint import Blueprint


class Growth(NamedTuple):
    """One way for the inputs to change."""

    unit: int  # the batch is a multiple of it
    batched: Mapping[str, int]  # the inputs that have the batch, each with its axis
    growing: Sequence[str]  # those with rows of their own, as regions have

    def applied(self, inputs: Shapes, multiple: int, rows: int) -> Shapes:
        batched = {name: with_size(inputs[name], axis, multiple * self.unit) for name, axis in self.batched.items()}
        return inputs | batched | {name: with_size(inputs[name], 0, inputs[name][0] + rows) for name in self.growing}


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
