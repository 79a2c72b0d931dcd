"""A net's preprocessing. Each part is what was given, or else the card's, or else what the model's files store."""

import os
import weakref
from typing import Any

import numpy as np

from caffe_lite.compat.diagnostics import log
from caffe_lite.errors import CaffeError
from caffe_lite.formats.training_inputs import has_mean_or_scale
from caffe_lite.net import Net
from caffe_lite.proto.caffe_pb2 import TransformationParameter
from caffe_lite.support.tables import printable
from caffe_lite.tools.cards import Card, card_of
from caffe_lite.tools.preprocessing import OWN, PARTS, Preprocessing

Parts = dict[str, Any]  # Preprocessing's arguments

_announced: weakref.WeakKeyDictionary[Net, set[str]] = weakref.WeakKeyDictionary()


def preprocessing_for(net: Net, input_name: str, given: Preprocessing | None) -> Preprocessing:
    """Complete for an input. If the card or the model gives a mean or a scale, a line on stderr says so."""
    given = given or Preprocessing()
    shape = net.blobs[input_name].shape
    complete = given.for_input(shape)
    parts, origins = dict(given.given), dict.fromkeys(given.given, "as given")

    def add(more: Parts, origin: str) -> None:
        nonlocal complete
        new = {part: value for part, value in more.items() if part not in parts}
        if not new:
            return
        parts.update(new)
        origins.update(dict.fromkeys(new, f"from {printable(origin)}"))
        try:
            complete = Preprocessing(**parts).for_input(shape)
        except CaffeError as error:
            raise CaffeError(f"what {origin} says does not fit: {error}; flags win over it") from None

    if (file := net.internals.wiring.card_file) and input_name == net.inputs[0]:
        add(parts_of_card(card_of(net)), os.path.basename(file.path))
    transform, origin = stored_transform(net, input_name)
    if transform is not None:
        if transform.mean_file and "mean" not in parts:
            raise CaffeError(
                f"{origin} names the mean file {transform.mean_file!r}, but does not hold its values: "
                "give that file with --mean, or --mean 0 to do without; caffe-lite probe --save keeps it in a card"
            )
        add(parts_of_transform(transform), f"the transform_param in {origin}")
    if (parts.keys() - given.given.keys()) & {"mean", "scale"}:
        mean = _described("mean", OWN if complete.has_own_mean else complete.mean, origins)
        scale = _described("scale", OWN if complete.has_own_scale else complete.scale, origins)
        _announce(net, f"Preprocessing: {mean}; {scale}")
    return complete


def parts_of_card(card: Card) -> Parts:
    parts = {part: getattr(card, part) for part in PARTS if getattr(card, part) is not None}
    return parts | {"size": (card.size, card.size)} if isinstance(card.size, int) else parts


def parts_of_transform(transform: TransformationParameter) -> Parts:
    """Those that differ from the defaults."""
    mean = {"mean": tuple(transform.mean_value)} if transform.mean_value else {}
    return mean if transform.scale == 1 else mean | {"scale": transform.scale}


def stored_transform(net: Net, input_name: str) -> tuple[TransformationParameter | None, str]:
    """With the file that it is from. The input's own comes before that of a data layer in the weights."""
    wiring = net.internals.wiring
    own = next(layer.transform_param for layer in wiring.definition.layer if input_name in layer.top)
    if has_mean_or_scale(own):
        return own, "the prototxt"
    stored = wiring.training_inputs
    return stored.transform_for(input_name, input_name == net.inputs[0]), stored.origin


def _described(part: str, values: np.ndarray | str, origins: dict[str, str]) -> str:
    if isinstance(values, str):
        shown = "of each picture"
    else:
        shown = "image" if values.shape[1:] != (1, 1) else ",".join(f"{value:g}" for value in values.flat)
    return f"{part} {shown}, {origins.get(part, 'by default')}"


def _announce(net: Net, line: str) -> None:
    """Once for each net, since a server calls a tool for every request."""
    said = _announced.setdefault(net, set())
    if line not in said:
        said.add(line)
        log(line)
