"""How a map that a net makes lies on its input, found from shapes and from the graph's windows."""

import math
from collections.abc import Iterator, Sequence
from fractions import Fraction
from typing import NamedTuple

from caffe_lite.assembly.wiring import Link
from caffe_lite.errors import CaffeError
from caffe_lite.ops import nodes
from caffe_lite.ops.value import Node
from caffe_lite.plan.dependence import sees_whole_image
from caffe_lite.plan.rehearsal import Rehearsal
from caffe_lite.support.shapes import Shape, with_size
from caffe_lite.tools.answers.query import Query
from caffe_lite.tools.running import input_name

_GROWTH = 768  # pixels that the input grows by, to see how each blob follows: every usual stride divides it
_SIDES = 0, 1
_RESAMPLING_REACH = 2  # pixels to each side that a layer without a window, such as a bicubic one, may read


class Axis(NamedTuple):
    """The height or the width, in pixels of the input."""

    size: int  # at which it was measured
    is_free: bool  # whether the net takes other sizes
    scale: Fraction  # pixels of the map for each of the input
    lost: Fraction  # what the map lacks of the input, at both ends together; below 0 if it overhangs
    period: int  # a shift of the input by a multiple of this shifts every blob by whole pixels

    @property
    def border(self) -> int:
        """Whole pixels that are lost at each end."""
        return max(math.floor(self.lost / 2), 0)


class Geometry:
    """Of one blob of a query, whose first input has a shape such as `shape`. A side is 0 for the height, or 1."""

    def __init__(self, query: Query, blob: str, shape: Shape) -> None:
        self._query = query
        self._shape = shape
        self._input_name = input_name(query.net)
        self._number = query.numbers[blob]
        self._base = query.rehearse({self._input_name: shape})
        found = self.shape_of(blob)
        if len(found) != 4 or found[0] != 1 or max(found[2:]) < 2:
            advice = "use classify" if math.prod(found[2:]) == 1 else "forward gives it as it is"
            raise CaffeError(f'expected a map of 1 x channels x height x width in "{blob}", found {found}: {advice}')
        self._grown = [self._rehearse(side, shape[2 + side] + _GROWTH) for side in _SIDES]
        self._steps = [self._measure_steps(side) for side in _SIDES]
        self.axes = [self._measure_axis(side) for side in _SIDES]

    def shape_of(self, blob: str) -> Shape:
        return self._base.shape(self._query.wiring.numbers[blob])

    def length_for(self, side: int, length: int) -> int | None:
        """The map's along a side, for an input of this length. None if the net cannot take that."""
        rehearsal = self._rehearse(side, length)
        return None if rehearsal is None else rehearsal.shape(self._number)[2 + side]

    def _rehearse(self, side: int, length: int) -> Rehearsal | None:
        try:
            return self._query.rehearse({self._input_name: with_size(self._shape, 2 + side, length)})
        except CaffeError:
            return None

    def _links(self) -> Iterator[tuple[int, Link]]:
        return ((position, self._query.wiring.links[position]) for position in self._query.positions)

    def _measure_steps(self, side: int) -> dict[int, Fraction]:
        """For each map that follows the input, by its number: pixels of the input for each of its own."""
        grown = self._grown[side]
        if grown is None:
            return {}
        maps = [number for _, link in self._links() for number in link.tops if len(self._base.shape(number)) == 4]
        growths = {number: grown.shape(number)[2 + side] - self._base.shape(number)[2 + side] for number in maps}
        return {number: Fraction(_GROWTH, growth) for number, growth in growths.items() if growth > 0}

    def _measure_axis(self, side: int) -> Axis:
        steps, size, length = self._steps[side], self._shape[2 + side], self._base.shape(self._number)[2 + side]
        if self._number not in steps:
            return Axis(size, False, Fraction(length, size), Fraction(0), 1)
        period = math.lcm(*(step.numerator for step in steps.values()))
        return Axis(size, True, 1 / steps[self._number], size - length * steps[self._number], period)

    def reach(self, side: int) -> int:
        """How far to either side a pixel of the map can see through windows: perhaps too far, but never too near."""
        steps = self._steps[side]
        reaches = dict.fromkeys(steps, Fraction(0))
        for position, (_, bottoms, tops) in self._links():
            sources, results = [n for n in bottoms if n in steps], [n for n in tops if n in steps]
            if not sources or not results:
                continue
            own = Fraction(sum(_window_reaches(self._base.nodes[position], side)))
            if not own and steps[results[0]] != steps[sources[0]]:
                own = _RESAMPLING_REACH * max(steps[results[0]] / steps[sources[0]], Fraction(1))
            reaches.update(dict.fromkeys(results, max(reaches[n] + own * steps[n] for n in sources)))
        return math.ceil(reaches.get(self._number, self.axes[side].size))

    def sees_whole_image(self) -> bool:
        """Whether a tile may give other pixels than the whole image does, however far the tiles overlap."""
        if self._query.has_host_layer_after_inputs() or not all(axis.is_free for axis in self.axes):
            return True
        return any(self._differs_when_grown(grown) for grown in self._grown if grown)

    def _differs_when_grown(self, grown: Rehearsal) -> bool:
        def grows(number: int) -> bool:
            return grown.shape(number) != self._base.shape(number)

        for position, (_, bottoms, tops) in self._links():
            if any(map(grows, bottoms)) and not all(map(grows, tops)):  # it brings any image to one size
                return True
            if sees_whole_image(self._base.nodes[position], grown.nodes[position]):
                return True
        return False


def _window_reaches(recorded: Sequence[Node], side: int) -> Iterator[int]:
    """In pixels of each node's own input."""
    for work in (node.work for node in recorded if hasattr(node.work, "window")):
        extent, pad = work.window.extent[side], work.window.pad[side]
        if isinstance(work, nodes.Deconvolve):
            yield math.ceil(extent / work.window.stride[side])
        else:
            yield max(pad, extent - 1 - pad)
