"""Where the pixels of a layer's first bottom lie in its tops, found from its nodes. Pixels are the last two axes."""

from fractions import Fraction
from typing import NamedTuple

from caffe_lite.layer import Blobs, Layer
from caffe_lite.ops import Value, Window, nodes
from caffe_lite.ops.value import Map, Node, View
from caffe_lite.plan.sketch import sketch_on


class Placing(NamedTuple):
    """Along one axis, position p of an earlier blob lies at scale * p + shift in a later one."""

    scale: Fraction = Fraction(1)
    shift: Fraction = Fraction(0)
    is_overpadded: bool = False  # whether a layer between them pads so much that some outputs see nothing else

    def after(self, earlier: "Placing") -> "Placing":
        shift = self.scale * earlier.shift + self.shift
        return Placing(self.scale * earlier.scale, shift, self.is_overpadded or earlier.is_overpadded)

    def undone(self) -> "Placing":
        return Placing(1 / self.scale, -self.shift / self.scale, self.is_overpadded)


Placings = tuple[Placing, ...]  # of the rows and of the columns
UNMOVED: Placings = Placing(), Placing()


def placings_of(layer: Layer, bottom: Blobs, top: Blobs) -> list[Placings | None]:
    """For each top, at the present shapes. None if its pixels have no such place."""
    if layer.is_host or not bottom or bottom[0].num_axes < 2:
        return [UNMOVED if layer.keeps_places else None] * len(top)
    recorded = sketch_on(layer, bottom, top)
    placed: dict[Value, Placings] = {recorded.bottoms[0]: UNMOVED}
    for node in recorded.nodes:
        for value in filter(placed.__contains__, node.inputs if isinstance(node.work, Map) else node.inputs[:1]):
            if step := _step(node, value):
                placed.setdefault(node.out, tuple(map(Placing.after, step, placed[value])))
    return [placed.get(value) for value in recorded.tops[: len(top)]]


def _step(node: Node, x: Value) -> Placings | None:
    work, rank = node.work, len(x.shape)
    if isinstance(work, nodes.Deconvolve):
        return _centres(work.window)
    if hasattr(work, "window"):
        overpadded = [pad >= extent for pad, extent in zip(work.window.pad, work.window.extent)]
        return tuple(
            each.undone()._replace(is_overpadded=flag) for each, flag in zip(_centres(work.window), overpadded)
        )
    if isinstance(work, nodes.Pad):
        return tuple(Placing(shift=Fraction(before)) for before in work.before[-2:])
    if isinstance(work, View) and work.kind == "narrow":
        axis, start, _, step = work.arguments
        moved = Placing(Fraction(step), Fraction(start)).undone()
        return tuple(moved if axis == side else Placing() for side in (rank - 2, rank - 1))
    return UNMOVED if node.out.shape[-2:] == x.shape[-2:] and _keeps_pixels(work, rank) else None


def _centres(window: Window) -> Placings:
    """Where each window's centre lies in the map that it slides over."""
    sides = zip(window.stride, window.extent, window.pad)
    return tuple(Placing(Fraction(stride), Fraction(extent - 1, 2) - pad) for stride, extent, pad in sides)


def _keeps_pixels(work: object, rank: int) -> bool:
    """For a node whose result has as many rows and columns as its input."""
    if isinstance(work, View):
        return work.arguments[-2:] == (rank - 2, rank - 1) if work.kind == "permute" else work.kind != "windows"
    if isinstance(work, nodes.Gather | nodes.TopK):
        return work.axis < rank - 2
    return isinstance(
        work, Map | nodes.Copy | nodes.Join | nodes.Reduce | nodes.Softmax | nodes.NormaliseAcrossChannels
    )
