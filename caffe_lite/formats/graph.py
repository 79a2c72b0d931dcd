"""The two rewrites that Caffe makes to a definition before it builds a net: FilterNet and InsertSplits."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from caffe_lite.errors import CaffeError, did_you_mean
from caffe_lite.proto import caffe_pb2

_Top = tuple[int, int]  # a layer's position, and a position among its tops


def without_layers(definition: caffe_pb2.NetParameter) -> caffe_pb2.NetParameter:
    """A copy of the net's own fields."""
    fields = {field.name: value for field, value in definition.ListFields() if field.name not in ("layer", "layers")}
    return caffe_pb2.NetParameter(**fields)


def select_layers(
    definition: caffe_pb2.NetParameter, phase: int, level: int = 0, stages: Sequence[str] | None = None
) -> caffe_pb2.NetParameter:
    """The layers whose rules admit the state. The phase and level replace the definition's; the stages add to it."""
    selected = without_layers(definition)
    selected.state.phase, selected.state.level = phase, level
    selected.state.stage.extend([stages] if isinstance(stages, str) else stages or ())
    selected.layer.extend(layer for layer in definition.layer if _is_included(layer, selected.state))
    return selected


def _is_included(layer: caffe_pb2.LayerParameter, state: caffe_pb2.NetState) -> bool:
    if layer.include and layer.exclude:
        raise CaffeError(f'layer "{layer.name}" has both include and exclude rules; keep one kind')
    if layer.include:
        return any(_meets(state, rule) for rule in layer.include)
    return not any(_meets(state, rule) for rule in layer.exclude)


def may_run_in(layer: caffe_pb2.LayerParameter, phase: int) -> bool:
    """At some level and stage."""
    is_admitted = not layer.include or any(not rule.HasField("phase") or rule.phase == phase for rule in layer.include)
    is_excluded = any(
        rule.HasField("phase") and rule.phase == phase and len(rule.ListFields()) == 1 for rule in layer.exclude
    )
    return is_admitted and not is_excluded


def _meets(state: caffe_pb2.NetState, rule: caffe_pb2.NetStateRule) -> bool:
    return (
        (not rule.HasField("phase") or rule.phase == state.phase)
        and (not rule.HasField("min_level") or state.level >= rule.min_level)
        and (not rule.HasField("max_level") or state.level <= rule.max_level)
        and all(stage in state.stage for stage in rule.stage)
        and not any(stage in state.stage for stage in rule.not_stage)
    )


def insert_splits(definition: caffe_pb2.NetParameter) -> caffe_pb2.NetParameter:
    """Give every top that is used more than once a Split layer, with Caffe's names. A loss weight is a use."""
    sources, uses, loss_weights = _trace(definition)
    result = without_layers(definition)
    copies: dict[_Top, Iterator[str]] = {}  # for each split top, the names not yet given to a reader
    for position, original in enumerate(definition.layer):
        layer = result.layer.add()
        layer.CopyFrom(original)
        for index, source in enumerate(sources[position]):
            if source in copies:
                layer.bottom[index] = next(copies[source])
        for index, blob in enumerate(original.top):
            top = (position, index)
            if uses[top] < 2:
                continue
            name = f"{blob}_{original.name}_{index}_split"
            tops = [f"{name}_{copy}" for copy in range(uses[top])]
            split = result.layer.add(name=name, type="Split", bottom=[blob], top=tops)
            if top in loss_weights:
                split.loss_weight.extend([loss_weights[top]] + [0] * (len(tops) - 1))
                layer.ClearField("loss_weight")
                del tops[0]
            copies[top] = iter(tops)
    return result


def _trace(definition: caffe_pb2.NetParameter) -> tuple[list[list[_Top]], Counter[_Top], dict[_Top, float]]:
    """The tops that each layer reads, how often each top is used, and the loss weights that are not zero."""
    latest: dict[str, _Top] = {}
    sources = []
    uses: Counter[_Top] = Counter()
    loss_weights = {}
    for position, layer in enumerate(definition.layer):
        for blob in layer.bottom:
            if blob not in latest:
                raise _unknown_bottom(blob, layer, definition, latest)
            uses[latest[blob]] += 1
        sources.append([latest[blob] for blob in layer.bottom])
        for index, blob in enumerate(layer.top):
            latest[blob] = (position, index)
        for blob, weight in zip(layer.top, layer.loss_weight):
            if weight:
                loss_weights[latest[blob]] = weight
                uses[latest[blob]] += 1
    return sources, uses, loss_weights


def _unknown_bottom(
    blob: str, reader: caffe_pb2.LayerParameter, definition: caffe_pb2.NetParameter, known: Iterable[str]
) -> CaffeError:
    makers = [layer.name for layer in definition.layer if blob in layer.top and blob not in layer.bottom]
    advice = f'; layer "{makers[0]}" makes it, but comes later' if makers else did_you_mean(blob, known)
    return CaffeError(f'layer "{reader.name}" reads the unknown bottom "{blob}"{advice}')
