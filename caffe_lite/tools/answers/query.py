"""How a tool asks a net for blobs: from any thread, leaving the net as it is, and never from nothing."""

from collections.abc import Collection, Iterable, Mapping, Sequence

import numpy as np

from caffe_lite.assembly.checkpoint import require_weights
from caffe_lite.errors import CaffeError
from caffe_lite.net import Arrays, Net
from caffe_lite.plan.rehearsal import Rehearsal
from caffe_lite.support.looking import only_looking
from caffe_lite.support.shapes import Shape


class Query:
    """Some blobs of a net, as a function of the inputs in `fed`. The layers after those blobs do not run."""

    def __init__(self, net: Net, blobs: Sequence[str], fed: Collection[str]) -> None:
        self.net = net
        self.wiring = wiring = net.internals.wiring
        self.numbers = {name: wiring.numbers[name] for name in blobs}
        self.positions = wiring.upstream(self.numbers.values())  # of the layers that the blobs depend on
        self._last = max(self.positions, default=-1)
        self._unfed = [wiring.numbers[name] for name in net.inputs if name not in fed]
        require_grounds(net, self.positions, fed)

    @only_looking()
    def __call__(self, inputs: Mapping[str, np.ndarray]) -> Arrays:
        """New arrays. An input that is not fed has the values that it holds in the net."""
        wiring = self.wiring
        arrays = {number: wiring.blobs[number].read() for number in self._unfed if wiring.blobs[number].count}
        arrays |= {wiring.numbers[name]: values for name, values in inputs.items()}
        results = self.net.internals.infer(arrays, self.numbers.values(), self._last)
        return {name: results[number] for name, number in self.numbers.items()}

    def rehearse(self, shapes: Mapping[str, Shape]) -> Rehearsal:
        by_number = {self.wiring.numbers[name]: shape for name, shape in shapes.items()}
        return Rehearsal(self.net.internals.executor, by_number, self._last)

    def has_host_layer_after_inputs(self) -> bool:
        """Such a layer has no nodes, and may do anything with what it reads."""
        links = (self.wiring.links[position] for position in self.positions)
        return any(link.layer.is_host and link.bottoms for link in links)


def require_grounds(net: Net, positions: Iterable[int], fed: Collection[str] = ()) -> None:
    """Raise if the layers at these positions lack their weights, or read an input that nobody has filled."""
    wiring = net.internals.wiring
    links = [wiring.links[position] for position in positions]
    require_weights(link.layer for link in links)
    read = {wiring.blobs[number].storage for link in links if link.tops for number in link.bottoms}
    inputs = {name: net.blobs[name].storage for name in net.inputs if name not in fed}
    if empty := [name for name, storage in inputs.items() if storage in read and not storage.was_lent]:
        raise CaffeError(
            f"nothing was given for the input(s) {', '.join(empty)}, so the results would mean nothing: "
            "the command forward takes --input NAME=FILE, and a script can fill net.blobs"
        )
