"""Records a layer at enough shapes to tell how its numbers follow its bottoms' sizes."""

import contextlib
from collections.abc import Sequence

from caffe_lite.errors import CaffeError
from caffe_lite.plan.revision import Revision
from caffe_lite.plan.sketch import Sketch, sketch
from caffe_lite.support.shapes import Shape
from caffe_lite.tools.export.graph import Dims
from caffe_lite.tools.export.probes import Probes

_FEWEST_NEIGHBOURS = 4


def sketches_of(probes: Probes, position: int) -> list[Sketch]:
    """One for each probe.

    With free images there are more, at sizes one apart, up to the layer's stride: only those show how it rounds.
    """
    internals = probes.net.internals
    layer, bottoms, tops = internals.wiring.links[position]
    weights = Revision([layer], (), internals.executor.edits).weights
    probed: Sequence[Sequence[Shape]] = list(zip(*map(probes.shapes, bottoms))) or [()]
    sketches = [sketch(layer, shapes, len(tops), weights) for shapes in probed]
    if probes.images and bottoms:
        strides = [max(node.work.window.stride) for node in sketches[0].nodes if hasattr(node.work, "window")]
        for more in range(1, max([_FEWEST_NEIGHBOURS, *strides])):
            shapes = [_grown(shape, probes.dims(number), more) for shape, number in zip(probed[0], bottoms)]
            with contextlib.suppress(CaffeError):  # the file need not take what the layer refuses
                sketches.append(sketch(layer, shapes, len(tops), weights))
    return sketches


def _grown(shape: Shape, dims: Dims, more: int) -> Shape:
    return tuple(size + more if axis and dims[axis] is None else size for axis, size in enumerate(shape))
