"""Finds the sizes that follow the batch, by building the net for two batch sizes and comparing its blobs."""

from collections.abc import Iterator
from typing import NamedTuple

from caffe_lite.layers.reshape import ReshapeLayer
from caffe_lite.net import Net
from caffe_lite.proto.caffe_pb2 import NetParameter
from caffe_lite.support.shapes import Shape
from caffe_lite.tools.export.graph import Dims
from caffe_lite.tools.nets.blueprint import Blueprint

BATCH = "batch"  # the name of the free size

Shapes = dict[str, Shape]  # by input


class Probes(NamedTuple):
    """The same net for two batch sizes, or for its own alone if the batch is fixed."""

    nets: list[Net]
    batches: list[int]

    def dims(self, number: int) -> Dims:
        sizes = zip(*(net.internals.wiring.blobs[number].shape for net in self.nets))
        return tuple(size[0] if len(set(size)) == 1 else None for size in sizes)

    def labelled(self, blob: str) -> list[int | str | None]:
        """For ONNX: a size, BATCH, or None for one that changes in some other way."""
        sizes = zip(*(net.blobs[blob].shape for net in self.nets))
        return [size[0] if len(set(size)) == 1 else BATCH if list(size) == self.batches else None for size in sizes]

    def merging_layers(self) -> list[str]:
        """Reshapes whose first size is a literal batch, and which take a larger batch all the same."""
        return [
            layer.name
            for layer, bottoms, tops in self.nets[0].internals.wiring.links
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


def candidates(inputs: Shapes, sequences: bool) -> Iterator[tuple[list[int], list[Shapes]]]:
    """Pairs of batch sizes, each with the inputs' shapes for them: the freest first.

    The batch is axis 0 of the first input, or axis 1 in a net for `sequences`. Other inputs may have it too, or have a
    number of rows of their own, as regions do, or stay as they are.
    """
    seen, (first, shape) = [], next(iter(inputs.items()), ("", ()))
    for order in [(1, 0), (0, 1)] if sequences else [(0,)]:
        if len(shape) <= order[0]:
            continue
        declared = shape[order[0]]
        axes = {name: next((a for a in order if s[a : a + 1] == (declared,)), None) for name, s in inputs.items()}
        sharing = {name: axis for name, axis in axes.items() if axis is not None}
        others = [name for name, sizes in inputs.items() if sizes and name not in sharing]
        for batches in [1, 2], [declared, 2 * declared]:
            for batched, growing in (sharing, others), (sharing, []), ({first: order[0]}, []):
                pair = [dict(inputs), dict(inputs)]
                for shapes, batch in zip(pair, batches):
                    shapes.update((name, _with(inputs[name], axis, batch)) for name, axis in batched.items())
                pair[1].update((name, _with(inputs[name], 0, inputs[name][0] + 2)) for name in growing)
                if pair not in seen and pair[0] != pair[1]:
                    seen.append(pair)
                    yield batches, pair


def _with(shape: Shape, axis: int, size: int) -> Shape:
    return *shape[:axis], size, *shape[axis + 1 :]
