"""Which layer reads what which other wrote. A name cannot tell, since layers that work in place reuse it."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from caffe_lite.proto.caffe_pb2 import LayerParameter


class Top(NamedTuple):
    """A blob as one layer left it."""

    position: int  # of that layer; -1 if no layer makes it
    name: str


class Flow:
    """Layers are known by their positions."""

    def __init__(self, layers: Sequence[LayerParameter]) -> None:
        self.layers = layers
        self.bottoms: list[list[Top]] = []
        self.tops: list[list[Top]] = []
        self.readers: dict[Top, list[int]] = defaultdict(list)
        latest: dict[str, Top] = {}
        for position, layer in enumerate(layers):
            self.bottoms.append([latest.get(name, Top(-1, name)) for name in layer.bottom])
            self.tops.append([Top(position, name) for name in layer.top])
            for top in self.bottoms[-1]:
                self.readers[top].append(position)
            latest.update((top.name, top) for top in self.tops[-1])

    def tops_of(self, positions: Iterable[int]) -> list[Top]:
        return [top for position in positions for top in self.tops[position]]

    def bottoms_of(self, positions: Iterable[int]) -> list[Top]:
        return [top for position in positions for top in self.bottoms[position]]

    def needed_for(self, tops: Iterable[Top]) -> set[Top]:
        """These, and all that they are made from."""
        needed = set(tops)
        for position in reversed(range(len(self.layers))):
            if needed.intersection(self.tops[position]):
                needed.update(self.bottoms[position])
        return needed

    def made_from(self, tops: Iterable[Top]) -> set[Top]:
        """These, and all that is made from any of them."""
        made = set(tops)
        for bottoms, own in zip(self.bottoms, self.tops):
            if made.intersection(bottoms):
                made.update(own)
        return made
