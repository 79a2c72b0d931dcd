"""How shapes and values move through a stretch of layers."""

from collections.abc import Callable, Collection, Mapping
from typing import NamedTuple

from caffe_lite.assembly.wiring import Link
from caffe_lite.blob import StandIn
from caffe_lite.errors import CaffeError
from caffe_lite.layer import Blobs, Layer
from caffe_lite.support.shapes import Shape, Size

Shapes = tuple[Shape, ...]


class Sizing(NamedTuple):
    bottoms: dict[int, list[StandIn]]  # by position
    tops: dict[int, list[StandIn]]
    sizes: list[Size]  # of the flow's `top_blobs`


class Flow:
    """Blobs that share their memory share a slot, which has the number of one of them.

    An in-place layer puts a new value into a slot. An alias only gives the same value another name or shape.
    """

    def __init__(self, links: Mapping[int, Link], slot_of: Mapping[int, int], before_choices: Collection[int]) -> None:
        self.links = links  # by position in the net
        self.layers = {position: link.layer for position, link in links.items()}
        self.slot_of = slot_of  # by blob number
        self.before_choices = before_choices  # the positions of the layers that must keep ties
        self.titles = {position: link.layer.message_title() for position, link in links.items()}
        self.aliases: set[int] = set()
        self.input_blobs: list[int] = []  # whose shapes decide all others
        inputs: dict[int, None] = {}
        written: dict[int, None] = {}
        known: set[int] = set()
        for position, (layer, bottoms, tops) in links.items():
            self.input_blobs += [blob for blob in dict.fromkeys(bottoms) if blob not in known]
            known.update(bottoms, tops)
            inputs.update({slot_of[blob]: None for blob in bottoms if slot_of[blob] not in written})
            if layer.aliases_bottom and all(slot_of[blob] == slot_of[bottoms[0]] for blob in tops):
                self.aliases.add(position)
            else:
                written.update({slot_of[blob]: None for blob in tops})
        self.inputs = list(inputs)
        self.written = list(written)
        self.top_blobs = list({blob: None for link in links.values() for blob in link.tops})

    def sizing(self, shapes: Shapes, then: Callable[[int, Blobs, Blobs], None] | None = None) -> Sizing:
        """Carry the input blobs' shapes through the layers. `then(position, bottom, top)` follows each Reshape."""
        latest = dict(zip(self.input_blobs, map(StandIn, shapes)))
        sizing = Sizing({}, {}, [])
        for position, (layer, bottoms, tops) in self.links.items():
            bottom = sizing.bottoms[position] = [latest[blob] for blob in bottoms]
            top = sizing.tops[position] = [StandIn() for _ in tops]
            try:
                self.reshape(layer, bottom, top, shapes)
                if then:
                    then(position, bottom, top)
            except CaffeError as error:
                raise layer.named(error) from None
            latest.update(zip(tops, top))
        sizing.sizes.extend([(latest[blob].shape, latest[blob].count) for blob in self.top_blobs])
        return sizing

    def reshape(self, layer: Layer, bottom: Blobs, top: Blobs, shapes: Shapes) -> None:
        layer.Reshape(bottom, top)

    def forward(self, layer: Layer, bottom: Blobs, top: Blobs) -> None:
        layer.Forward_cpu(bottom, top)
