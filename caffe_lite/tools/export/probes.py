"""Finds the sizes that follow the inputs', by rehearsing the net at several shapes and comparing its blobs."""

import itertools
from collections.abc import Sequence

from caffe_lite.layers.reshape import ReshapeLayer
from caffe_lite.net import Net
from caffe_lite.ops.window import Pair
from caffe_lite.support.shapes import Shape
from caffe_lite.tools.export.batch import Growth
from caffe_lite.tools.export.graph import Dims
from caffe_lite.tools.export.planes import Planes, Shapes, input_shapes, rehearse, resized
from caffe_lite.tools.export.sizes import dims_of

Labels = list[int | str | None]  # of a blob's axes: a size, the name of a free one, or None for one that follows

# Multiples of a unit for the batch, each with the rows to add to inputs that have a number of their own. The two grow
# unlike each other, so that a size shows which it follows. Operations take shortcuts at 1, so that is only checked.
_RECORDED = (2, 1), (3, 4), (5, 5)
_CHECKED = (1, 0), (2, 2)


class Probes:
    """A net's shapes as its batch grows and its images change, or as they are.

    It raises CaffeError if the net cannot take them.
    """

    def __init__(self, net: Net, growth: Growth | None, planes: Planes | None) -> None:
        self.net, self.growth = net, growth
        self.images = planes.images if planes else []
        self.checked_planes = planes.checked if planes else []
        recorded = self._inputs(_RECORDED, planes.recorded if planes else [])
        self.checked = self._inputs(_CHECKED, self.checked_planes)
        self._batches = list(map(self._batch_of, recorded))
        self.checked_batches = sorted({self._batch_of(inputs) for inputs in self.checked} - {0})
        for inputs in self.checked:
            rehearse(net, inputs)
        self._rehearsals = [rehearse(net, inputs) for inputs in recorded]

    def _inputs(self, steps: Sequence[Pair], planes: Sequence[Pair]) -> list[Shapes]:
        declared = input_shapes(self.net)
        batches = [self.growth.applied(declared, *step) for step in steps] if self.growth else [declared]
        pairs = zip(itertools.cycle(batches), planes)
        return [resized(inputs, self.images, plane) for inputs, plane in pairs] if planes else batches

    def _batch_of(self, inputs: Shapes) -> int:
        """0 if there is no input with an axis."""
        axes = self.growth.batched if self.growth else {name: 0 for name, shape in inputs.items() if shape}
        return next((inputs[name][axis] for name, axis in axes.items()), 0)

    def shapes(self, number: int) -> list[Shape]:
        return [rehearsal.shape(number) for rehearsal in self._rehearsals]

    def dims(self, number: int) -> Dims:
        return dims_of(self.shapes(number))

    def labelled(self, blob: str) -> Labels:
        """For ONNX. Only an image's own sides have names, since a runtime may rely on equal names being equal sizes."""
        if any(layer.lists_detections and blob in layer.layer_param.top for layer in self.net.layers):
            return [1, 1, None, 7]
        labels: Labels = [
            size[0] if len(set(size)) == 1 else "batch" if list(size) == self._batches else None
            for size in zip(*self.shapes(self.net.internals.wiring.numbers[blob]))
        ]
        return [*labels[:2], "height", "width"] if blob in self.images else labels

    def merging_layers(self) -> list[str]:
        """Reshapes whose first size is a literal batch, and which take a larger batch all the same."""
        return [
            layer.name
            for layer, bottoms, tops in self.net.internals.wiring.links
            if isinstance(layer, ReshapeLayer)
            and self.dims(bottoms[0])[:1] == (None,)
            and self.dims(tops[0])[:1] not in ((None,), ())
        ]
