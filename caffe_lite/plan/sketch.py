"""One layer's nodes, for those who ask what it does: its gradient, its ONNX form, its geometry and its cost."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from caffe_lite.blob import Blob, StandIn
from caffe_lite.core.options import Options
from caffe_lite.core.weights import Weights
from caffe_lite.cpu.backend import CpuBackend
from caffe_lite.errors import CaffeError
from caffe_lite.layer import Blobs, Layer
from caffe_lite.ops import Value
from caffe_lite.ops.value import Node, Recorder
from caffe_lite.plan.recording import record_tops
from caffe_lite.support.shapes import Shape


class Sketch(NamedTuple):
    """No pass has rewritten the nodes, and each Map has one operation. Carried blobs follow the bottoms and tops."""

    nodes: Sequence[Node]
    bottoms: Sequence[Value]
    tops: Sequence[Value]


def sketch(
    layer: Layer,
    shapes: Sequence[Shape],
    tops: int,
    weights: Mapping[Blob, Weights] | None = None,
    forward: Callable[[Blobs, Blobs], None] | None = None,
) -> Sketch:
    """For bottoms of these shapes. Without `weights` they are zeros, and no filler is drawn."""
    if weights is None:
        declared = zip(layer.blobs, layer.parameter_shapes())
        weights = {blob: Weights(np.zeros(shape, np.float32)) for blob, shape in declared}
    bottom = [StandIn(shape) for shape in shapes]
    top = [StandIn() for _ in range(tops)]
    for blob in bottom:
        blob.value = Value(blob.shape)
    recorder = Recorder(Options(threads=1), CpuBackend, weights)
    recorder.spells_out = True
    try:
        recorder.run(layer.Reshape, bottom, top)
        recorder.run(record_tops, forward or layer.Forward_cpu, bottom, top)
    except CaffeError as error:
        raise layer.named(error) from None
    return Sketch(recorder.nodes, [blob.value for blob in bottom], [blob.value for blob in top])


def sketch_on(layer: Layer, bottom: Blobs, top: Blobs) -> Sketch:
    """At the shapes that its blobs have now. It must not be a host layer."""
    carried = layer.carried_state()
    return sketch(layer, [blob.shape for blob in (*bottom, *carried)], len(top) + len(carried))
