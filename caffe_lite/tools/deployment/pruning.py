"""Which blobs are the deployed net's outputs, and which layers those need."""

from collections.abc import Sequence

from caffe_lite.errors import CaffeError, did_you_mean
from caffe_lite.proto.caffe_pb2 import LayerParameter
from caffe_lite.tools.deployment import roles
from caffe_lite.tools.deployment.flow import Flow, Top
from caffe_lite.tools.deployment.source import SourceModel


class Pruner:
    """Tells inference from training. Whatever scores the net, or is made from labels, is training's."""

    def __init__(self, layers: Sequence[LayerParameter], source: SourceModel) -> None:
        self.layers, self.flow = layers, Flow(layers)
        self.scoring = [position for position in range(len(layers)) if self._scores(position)]
        learning = [p for p, layer in enumerate(layers) if source.has_weights_for(layer) and p not in self.scoring]
        self.learnt = self.flow.made_from(self.flow.tops_of(learning))
        self.for_training = self.flow.made_from([*self._labels(learning), *self.flow.tops_of(self.scoring)])

    def _scores(self, position: int) -> bool:
        """Any layer can be given a loss weight. If another reads its result, the net needs it all the same."""
        layer = self.layers[position]
        is_read = any(self.flow.readers[top] for top in self.flow.tops[position])
        return roles.only_scores(layer) or (roles.is_loss(layer) and not is_read)

    def _labels(self, learning: Sequence[int]) -> list[Top]:
        """What is fed to the net and meets no weights. An Input's top must also be scored against, unlike `im_info`."""
        meets_weights = self.flow.needed_for(self.flow.bottoms_of(learning))
        is_scored = self.flow.needed_for(self.flow.bottoms_of(self.scoring))
        return [
            top
            for top in self.flow.tops_of(roles.feeding_positions(self.layers))
            if top not in meets_weights and (top in is_scored or self.layers[top.position].type != "Input")
        ]

    def results(self) -> list[Top]:
        """What nothing reads, and predictions that only training does. Silenced ones count if there is no other."""
        computing = (position for position, layer in enumerate(self.layers) if layer.bottom)
        results = [top for top in self.flow.tops_of(computing) if top not in self.for_training and self._is_result(top)]
        if not results:
            raise CaffeError("the net computes nothing without its labels")
        silenced = self.flow.bottoms_of(p for p, layer in enumerate(self.layers) if layer.type == "Silence")
        return [top for top in results if top not in silenced] or results

    def _is_result(self, top: Top) -> bool:
        readers = self.flow.readers[top]
        is_read_on = not self.for_training.issuperset(self.flow.tops_of(readers))
        return not readers or (top in self.learnt and not is_read_on)

    def tops_of_layer(self, name: str) -> list[Top]:
        names = [layer.name for layer in self.layers]
        if name not in names:
            raise CaffeError(f'there is no layer "{name}" to end at{did_you_mean(name, names)}')
        position = names.index(name)
        tops = self.flow.tops[position]
        if not self.layers[position].bottom:
            raise CaffeError(f'the net cannot end at layer "{name}", which only feeds it')
        if not tops or self.for_training.intersection(tops):
            raise CaffeError(f'the net cannot end at layer "{name}", which serves training: name one before it')
        return tops

    def layers_for(self, outputs: Sequence[Top]) -> list[LayerParameter]:
        """A Silence takes what else they make, so that the net has no other outputs."""
        needed, feeding = self.flow.needed_for(outputs), roles.feeding_positions(self.layers)
        kept = [position for position, tops in enumerate(self.flow.tops) if needed.intersection(tops)]
        spare = [top.name for top in self.flow.tops_of(p for p in kept if p not in feeding) if top not in needed]
        silences = [LayerParameter(name=f"{name}_silence", type="Silence", bottom=[name]) for name in spare]
        return [*(self.layers[position] for position in kept), *silences]
