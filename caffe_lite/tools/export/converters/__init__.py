"""A layer's nodes as ONNX's, by a converter for each kind."""

from collections.abc import Sequence

from caffe_lite.ops import Value, nodes
from caffe_lite.plan.sketch import Sketch
from caffe_lite.tools.export.converters import formulas, moves, pooling, sampling, windows  # noqa: F401  (converters)
from caffe_lite.tools.export.converters.base import Site, convert
from caffe_lite.tools.export.graph import NeedsFixedSizes, OnnxGraph, Wire
from caffe_lite.tools.export.sizes import Sizes


def by_nodes(sketches: Sequence[Sketch], bottom: Sequence[Wire], graph: OnnxGraph) -> list[Wire]:
    """The tops of a layer that was recorded at one shape or at several."""
    outlines = [[(type(node.work), len(node.inputs), len(node.out.shape)) for node in each.nodes] for each in sketches]
    if any(outline != outlines[0] for outline in outlines):
        raise NeedsFixedSizes
    sizes = Sizes(graph)
    wires = {
        values[0]: sizes.noted(wire, [value.shape for value in values])
        for wire, values in zip(bottom, zip(*(each.bottoms for each in sketches)))
    }

    def wire_of(values: Sequence[Value]) -> Wire:
        if values[0].constant is None:
            return wires[values[0]]
        return sizes.constant([value.array for value in values])

    for recorded in zip(*(each.nodes for each in sketches)):
        node = recorded[0]
        if not isinstance(node.work, nodes.Check):  # ONNX has no way to refuse a value
            inputs = list(map(wire_of, zip(*(each.inputs for each in recorded))))
            at = Site(recorded, inputs, sizes)
            wires[node.out] = sizes.noted(convert(node.work, at) if node.out.count else at.filled(0), at.shapes)
    return list(map(wire_of, zip(*(each.tops for each in sketches))))
