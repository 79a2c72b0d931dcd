"""A net's preprocessing. Each part is what was given, or else the card's, or else what the model's files store."""

import os
import weakref
from collections.abc import Collection

import numpy as np

from caffe_lite.compat.diagnostics import log
from caffe_lite.errors import CaffeError
from caffe_lite.formats.training_inputs import has_mean_or_scale
from caffe_lite.net import Net
from caffe_lite.proto.caffe_pb2 import TransformationParameter
from caffe_lite.support.tables import printable
from caffe_lite.tools.answers.training_statistics import input_statistics
from caffe_lite.tools.cards import card_of
from caffe_lite.tools.cards.keys import Parts
from caffe_lite.tools.preprocessing import OWN, Preprocessing

_GIVEN = "as given"
_announced: weakref.WeakKeyDictionary[Net, set[str]] = weakref.WeakKeyDictionary()


def preprocessing_for(net: Net, input_name: str, given: Preprocessing | None) -> Preprocessing:
    """Complete for an input. If the card or the model gives a mean or a scale, a line on stderr says so."""
    given = given or Preprocessing()
    origins = dict.fromkeys(given.given, _GIVEN)
    added: Parts = {}
    for origin, parts in _sources(net, input_name, given.given):
        new = {part: value for part, value in parts.items() if part not in origins}
        origins |= dict.fromkeys(new, f"from {printable(origin)}")
        added |= new
    try:
        complete = (given.with_parts(**added) if added else given).for_input(net.blobs[input_name].shape)
    except CaffeError as error:
        if not added:
            raise
        told = ", ".join(f"{part} {origins[part]}" for part in added)
        raise CaffeError(f"{error} (with {told}; flags win over that)") from None
    if complete.keeps_raw_pixels and input_name == net.inputs[0]:
        _require_raw_pixels_to_be_possible(net)
    if any(origins.get(part, _GIVEN) != _GIVEN for part in ("mean", "scale")):
        mean = _described("mean", OWN if complete.has_own_mean else complete.mean, origins)
        scale = _described("scale", OWN if complete.has_own_scale else complete.scale, origins)
        _announce(net, f"Preprocessing: {mean}; {scale}")
    return complete


def _sources(net: Net, input_name: str, given: Collection[str]) -> list[tuple[str, Parts]]:
    """What each says, the strongest first."""
    file, sources = net.internals.wiring.card_file, []
    if file and input_name == net.inputs[0]:
        sources.append((os.path.basename(file.path), card_of(net).parts()))
    transform, origin = stored_transform(net, input_name)
    if transform is None:
        return sources
    if transform.mean_file and "mean" not in given and not any("mean" in parts for _, parts in sources):
        raise CaffeError(
            f"{origin} names the mean file {transform.mean_file!r}, but does not hold its values: "
            "give that file with --mean, or --mean 0 to do without; caffe-lite probe --save keeps it in a card"
        )
    return [*sources, (f"the transform_param in {origin}", _parts_of(transform))]


def _require_raw_pixels_to_be_possible(net: Net) -> None:
    statistics = input_statistics(net)
    if statistics and statistics.rules_out_raw_pixels:
        raise CaffeError(
            f"the BatchNorm {statistics.describe()}, which pixels of 0 to 255 cannot have, so the answers would be "
            "wrong: caffe-lite probe finds the mean and the scale; or give --mean and --scale"
        )


def _parts_of(transform: TransformationParameter) -> Parts:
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
