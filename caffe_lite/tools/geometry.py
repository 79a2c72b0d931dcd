"""How a map that a net makes lies on its input, found from shapes and from the graph's windows."""

import math
from collections.abc import Iterator, Sequence
from fractions import Fraction
from typing import NamedTuple

from caffe_lite.errors import CaffeError
from caffe_lite.net import Net
from caffe_lite.ops import Window, nodes
from caffe_lite.ops.value import Node
from caffe_lite.plan.by_hand import nodes_of
from caffe_lite.support.shapes import Shape, with_size
from caffe_lite.tools.running import input_name

_GROWTH = 768  # pixels that the input grows by, to see how each blob follows: every usual stride divides it
_AXES = 2, 3
_RESAMPLING_REACH = 2  # pixels to each side that a layer without a window, such as a bicubic one, may read


class Axis(NamedTuple):
    """The height or the width, in pixels of the input."""

    size: int  # at which it was measured
    is_free: bool  # whether the net takes other sizes
    scale: Fraction  # pixels of the map for each of the input
    lost: Fraction  # what the map lacks of the input, at both ends together; below 0 if it overhangs
    period: int  # a shift of the input by a multiple of this shifts every blob by whole pixels
    reach: int  # how far to either side a pixel of the map can see, global pooling aside

    @property
    def border(self) -> int:
        """Whole pixels that are lost at each end."""
        return max(math.floor(self.lost / 2), 0)


def shapes_for(net: Net, shape: Shape) -> list[Shape] | None:
    """Reshape the net. Return the shapes of its blobs, or None if it cannot take that input."""
    try:
        net.blobs[input_name(net)].reshape(*shape)
        net.reshape()
    except CaffeError:
        return None
    return [blob.shape for blob in net.internals.wiring.blobs]


def measure_geometry(net: Net, blob: str, shape: Shape) -> list[Axis]:
    """Leaves the net reshaped for an input of `shape`."""
    grown = [shapes_for(net, with_size(shape, axis, shape[axis] + _GROWTH)) for axis in _AXES]
    net.blobs[input_name(net)].reshape(*shape)
    net.reshape()
    found = net.blobs[blob].shape
    if len(found) != 4 or found[0] != 1 or max(found[2:]) < 2:
        advice = "use classify" if math.prod(found[2:]) == 1 else "forward gives it as it is"
        raise CaffeError(f'expected a map of 1 x channels x height x width in "{blob}", found {found}: {advice}')
    return [_measure_axis(net, blob, axis, shapes) for axis, shapes in zip(_AXES, grown)]


def _measure_axis(net: Net, blob: str, axis: int, grown: Sequence[Shape] | None) -> Axis:
    wiring = net.internals.wiring
    size, number = net.blobs[input_name(net)].shape[axis], wiring.numbers[blob]
    maps = {n: blob.shape[axis] for n, blob in enumerate(wiring.blobs) if blob.num_axes == 4}
    # For each blob that follows the input: pixels of the input for each of its own.
    steps = {n: Fraction(_GROWTH, grown[n][axis] - own) for n, own in maps.items() if grown and grown[n][axis] > own}
    if number not in steps:
        return Axis(size, False, Fraction(maps[number], size), Fraction(0), 1, size)
    period = math.lcm(*(step.numerator for step in steps.values()))
    reach = math.ceil(_reaches(net, axis, steps)[number])
    return Axis(size, True, 1 / steps[number], size - maps[number] * steps[number], period, reach)


def _reaches(net: Net, axis: int, steps: dict[int, Fraction]) -> dict[int, Fraction]:
    """For each blob, the sum over the farthest-seeing path to it. It may be more than the truth, but not less."""
    wiring = net.internals.wiring
    reaches = dict.fromkeys(steps, Fraction(0))
    for layer, bottoms, tops in wiring.links:
        sources, results = [n for n in bottoms if n in steps], [n for n in tops if n in steps]
        if not sources or not results:
            continue
        recorded = nodes_of(layer, [wiring.blobs[n] for n in bottoms], [wiring.blobs[n] for n in tops])
        own = Fraction(sum(_window_reaches(recorded, axis - _AXES[0])))
        if not own and steps[results[0]] != steps[sources[0]]:
            own = _RESAMPLING_REACH * max(steps[results[0]] / steps[sources[0]], Fraction(1))
        reach = max(reaches[n] + own * steps[n] for n in sources)
        reaches.update(dict.fromkeys(results, reach))
    return reaches


def _window_reaches(recorded: Sequence[Node], side: int) -> Iterator[int]:
    """In pixels of each node's own input."""
    for work in (node.work for node in recorded):
        settings = work.settings if isinstance(work, nodes.NamedKernel) else [getattr(work, "window", None)]
        for window in (setting for setting in settings if isinstance(setting, Window)):
            extent, pad = window.extent[side], window.pad[side]
            if isinstance(work, nodes.Deconvolve):
                yield math.ceil(extent / window.stride[side])
            else:
                yield max(pad, extent - 1 - pad)
