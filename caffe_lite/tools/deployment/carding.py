"""What is known of how to feed the deployed model and how to read it, as a card."""

from collections.abc import Collection, Sequence

from msgspec import structs

from caffe_lite.formats.training_inputs import has_mean_or_scale
from caffe_lite.proto.caffe_pb2 import LayerParameter, TransformationParameter
from caffe_lite.support.shapes import Shape
from caffe_lite.tools.cards import Card, data_layers
from caffe_lite.tools.deployment.source import SourceModel
from caffe_lite.tools.running import Shapes

_NAMING_BLOBS = "blob", "blobs", "boxes", "scores", "points"  # keys of a card's output
_MEAN_AND_SCALE = "mean_value", "mean_file", "scale"  # fields of a transform_param


def for_given_shape(card: Card, shapes: Shapes, inputs: Sequence[LayerParameter]) -> Card:
    """A card's size wins over the input's, so one that would undo the `shapes` has to go."""
    given = shapes.get(None) or (inputs and shapes.get(inputs[0].top[0]))
    is_overruled = given and card.input_size not in (None, tuple(given[2:]))
    return structs.replace(card, size=None, resize=None) if is_overruled else card


def carry_preprocessing(
    source: SourceModel, feeders: Sequence[LayerParameter], inputs: Sequence[LayerParameter], notes: list[str]
) -> tuple[Card, list[str]]:
    """The source's card over what the first input's data layer said, and the keys that stay unknown.

    What a card cannot hold goes into the transform_param of the `inputs`, where the tools look next.
    """
    if not inputs:
        return source.card, []
    first, *others = (_telling_layer(source, old, new, new is inputs[0]) for old, new in zip(feeders, inputs))
    for layer, teller in zip(inputs[1:], others):
        _keep_on(layer, teller.transform_param)
    shape, mean_file = tuple(inputs[0].input_param.shape[0].dim), first.transform_param.mean_file
    mean = data_layers.find_mean(mean_file, source.files, shape[1:2])
    told = data_layers.values_told(first, mean)
    if source.card.input_size in (None, shape[2:]):
        told |= data_layers.geometry_told(first, mean, shape)
    card = structs.replace(source.card, **{key: told[key] for key in told if getattr(source.card, key) is None})
    if mean and source.card.mean is None:
        notes.append(f"The mean is a copy of {mean.path}.")
    elif mean_file and card.mean is None:
        notes.append(f"The mean file {mean_file} was not found. Put it beside the model, and deploy again.")
        _keep_on(inputs[0], first.transform_param)  # so that no command answers without it
    return card, _unknown_keys(card, first, shape)


def _telling_layer(source: SourceModel, feeder: LayerParameter, new: LayerParameter, is_first: bool) -> LayerParameter:
    """The data layer that was replaced. For an Input, the one that the weights remember."""
    if feeder.type != "Input" or has_mean_or_scale(feeder.transform_param):
        return feeder
    return LayerParameter(transform_param=source.training_inputs.transform_for(new.top[0], is_first))


def _keep_on(layer: LayerParameter, transform: TransformationParameter) -> None:
    if has_mean_or_scale(transform):
        kept = {field.name: value for field, value in transform.ListFields() if field.name in _MEAN_AND_SCALE}
        layer.transform_param.CopyFrom(TransformationParameter(**kept))


def _unknown_keys(card: Card, layer: LayerParameter, shape: Shape) -> list[str]:
    if len(shape) != 4 or shape[1] not in (1, 3):  # it takes no pictures
        return []
    needed = ["mean", "scale", *["channels"] * (shape[1] == 3)]
    if data_layers.crop_of(layer) not in (None, data_layers.stretch_of(layer)):
        needed.append("resize")
    return [key for key in needed if getattr(card, key) is None]


def for_outputs(card: Card, blobs: Collection[str], is_cut: bool, notes: list[str]) -> Card:
    """Without what it says of results that the deployed net, which has these blobs, does not give."""
    values = (getattr(card.output, key, None) or () for key in _NAMING_BLOBS)
    named = [name for value in values for name in ([value] if isinstance(value, str) else value)]
    missing = [name for name in named if name not in blobs]
    if is_cut and (missing or not named):
        return structs.replace(card, labels=None, encoding=None, output=None)
    if missing:
        notes.append(f'The card\'s "output" is left out, since the result has no blob "{missing[0]}".')
        return structs.replace(card, output=None)
    return card
