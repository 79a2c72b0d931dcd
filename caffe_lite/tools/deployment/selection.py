"""Which of a definition's layers, of all its phases and stages, a deployed net starts from."""

from collections.abc import Sequence

from caffe_lite import formats
from caffe_lite.errors import CaffeError
from caffe_lite.proto.caffe_pb2 import TEST, TRAIN, LayerParameter, NetParameter, NetStateRule
from caffe_lite.tools.deployment import roles
from caffe_lite.tools.deployment.source import SourceModel


def starting_layers(source: SourceModel, level: int, stages: Sequence[str], notes: list[str]) -> list[LayerParameter]:
    """Copies, without the Splits that Caffe added."""
    definition = source.definition
    if source.prototxt is None and not definition.HasField("state"):  # a solver stores only the layers that it chose
        layers = list(formats.read_definition(definition).layer)
    else:
        layers = _of_first_fed_state(definition, level, stages, notes)
        layers += _losses_of_training(definition, level, stages, layers)
    if not roles.feeding_positions(layers):
        raise CaffeError(f"{source.origin}: the net has no input and no data layer")
    return _without_automatic_splits(layers)


def _of_first_fed_state(
    definition: NetParameter, level: int, stages: Sequence[str], notes: list[str]
) -> list[LayerParameter]:
    """TEST, if anything feeds the net then. If not, a stage of TEST in which something does, and at last TRAIN."""
    sources = sorted((layer for layer in definition.layer if not layer.bottom), key=lambda layer: layer.type != "Input")
    staged = [rule for layer in sources for rule in layer.include if rule.stage and not stages]
    states = [NetStateRule(phase=TEST), *(NetStateRule(phase=TEST, stage=rule.stage) for rule in staged)]
    states += [NetStateRule(phase=TRAIN, stage=state.stage) for state in states]
    for state in states:
        layers = list(formats.select_layers(definition, state.phase, level, [*stages, *state.stage]).layer)
        if roles.feeding_positions(layers):
            if state is not states[0]:
                phase = "TEST" if state.phase == TEST else "TRAIN"
                stage = "".join(f', stage "{name}"' for name in state.stage)
                notes.append(f"Nothing feeds the net in plain TEST, so the layers are those of {phase}{stage}.")
            return layers
    return []


def _losses_of_training(
    definition: NetParameter, level: int, stages: Sequence[str], chosen: Sequence[LayerParameter]
) -> list[LayerParameter]:
    """Where TEST has labels and no loss, TRAIN's losses tell what its results mean."""
    if any(map(roles.is_loss, chosen)):
        return []
    made = {top for layer in chosen for top in layer.top}
    trained = formats.select_layers(definition, TRAIN, level, stages).layer
    return [layer for layer in trained if roles.is_loss(layer) and made.issuperset(layer.bottom)]


def _without_automatic_splits(layers: Sequence[LayerParameter]) -> list[LayerParameter]:
    kept = []
    originals: dict[str, str] = {}
    for layer in layers:
        layer.bottom[:] = [originals.get(name, name) for name in layer.bottom]
        if _is_automatic_split(layer):
            originals.update(dict.fromkeys(layer.top, layer.bottom[0]))
        else:
            layer.top[:] = [originals.get(name, name) for name in layer.top]  # it may work in place on a copy
            kept.append(layer)
    return kept


def _is_automatic_split(layer: LayerParameter) -> bool:
    """Early Caffe gave the first top the bottom's name."""
    if layer.type != "Split" or len(layer.bottom) != 1 or not layer.name.endswith("_split"):
        return False
    return all(top.startswith(f"{layer.name}_") or top in layer.bottom for top in layer.top)
