"""From the definition that was given to one that takes inputs and gives results."""

from collections.abc import Sequence
from typing import NamedTuple

from caffe_lite.formats.graph import without_layers
from caffe_lite.proto.caffe_pb2 import TRAIN, LayerParameter, NetParameter
from caffe_lite.tools.cards import Card
from caffe_lite.tools.deployment import roles
from caffe_lite.tools.deployment.carding import carry_preprocessing, for_given_shape
from caffe_lite.tools.deployment.heads import with_heads
from caffe_lite.tools.deployment.inputs import with_inputs
from caffe_lite.tools.deployment.pruning import Pruner
from caffe_lite.tools.deployment.selection import starting_layers
from caffe_lite.tools.deployment.source import SourceModel
from caffe_lite.tools.deployment.tidying import tidied
from caffe_lite.tools.running import Shapes


class Surgery(NamedTuple):
    definition: NetParameter
    card: Card
    unknown: list[str]  # keys of the card
    is_cut: bool  # whether it ends before the original's results
    added: list[str]  # layers
    left_out: list[str]
    notes: list[str]


def operate(source: SourceModel, shapes: Shapes, until: str | None, level: int, stages: Sequence[str]) -> Surgery:
    notes: list[str] = []
    given = starting_layers(source, level, stages, notes)
    is_from_training = _has_signs_of_training(given)
    pruner = Pruner(with_heads(given, notes) if until is None else given, source)
    outputs = pruner.results() if until is None else pruner.tops_of_layer(until)
    needed = pruner.layers_for(outputs)
    feeding = roles.feeding_positions(needed)
    source.require_readable(layer for position, layer in enumerate(needed) if position not in feeding)
    layers = tidied(with_inputs(needed, source, shapes), is_from_training, notes)
    inputs = [layer for layer in layers if layer.type == "Input"]
    source = source._replace(card=for_given_shape(source.card, shapes, inputs))
    card, unknown = carry_preprocessing(source, [needed[position] for position in feeding], inputs, notes)

    definition = without_layers(source.definition)
    for field in "state", "force_backward", "debug_info":
        definition.ClearField(field)  # type: ignore[arg-type]
    definition.layer.extend(layers)
    before, after = ([layer.name for layer in each] for each in (given, layers))
    added, left_out = [name for name in after if name not in before], [name for name in before if name not in after]
    return Surgery(definition, card, unknown, outputs != pruner.results(), added, left_out, notes)


def _has_signs_of_training(layers: Sequence[LayerParameter]) -> bool:
    """A snapshot has the phase in every layer."""
    is_scored = any(roles.is_loss(layer) or roles.only_scores(layer) for layer in layers)
    return is_scored or all(layer.HasField("phase") and layer.phase == TRAIN for layer in layers)
