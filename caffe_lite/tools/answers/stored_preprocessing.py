"""The mean and the scale that a model's own files store."""

import weakref

import numpy as np

from caffe_lite.compat.diagnostics import log
from caffe_lite.errors import CaffeError
from caffe_lite.formats.training_inputs import has_mean_or_scale
from caffe_lite.net import Net
from caffe_lite.proto.caffe_pb2 import TransformationParameter
from caffe_lite.support.tables import printable
from caffe_lite.tools.preprocessing import Preprocessing

_announced: weakref.WeakKeyDictionary[Net, set[str]] = weakref.WeakKeyDictionary()


def preprocessing_for(net: Net, input_name: str, given: Preprocessing | None) -> Preprocessing:
    """Complete for an input. A mean or a scale that was not given is the model's, and a line on stderr says so."""
    given = given or Preprocessing()
    shape = net.blobs[input_name].shape
    complete = given.for_input(shape)
    transform, origin = _stored_transform(net, input_name)
    if transform is None:
        return complete
    if transform.mean_file and not given.has_mean:
        raise CaffeError(
            f"{origin} names the mean file {transform.mean_file!r}, but does not hold its values: "
            "give that file with --mean, or --mean 0 to do without"
        )
    mean = None if given.has_mean else list(transform.mean_value) or None
    scale = None if given.has_scale or transform.scale == 1 else transform.scale
    if mean is None and scale is None:
        return complete
    try:
        complete = given.with_values(mean, scale).for_input(shape)
    except CaffeError as error:
        raise CaffeError(f"what {origin} stores does not fit: {error}; give --mean and --scale") from None
    parts = (
        _described("mean", complete.mean, given.has_mean, mean is not None, origin),
        _described("scale", complete.scale, given.has_scale, scale is not None, origin),
    )
    _announce(net, f"Preprocessing: {'; '.join(parts)}")
    return complete


def _stored_transform(net: Net, input_name: str) -> tuple[TransformationParameter | None, str]:
    """With the file that it is from. The input's own comes before that of a data layer in the weights."""
    wiring = net.internals.wiring
    own = next(layer.transform_param for layer in wiring.definition.layer if input_name in layer.top)
    if has_mean_or_scale(own):
        return own, "the prototxt"
    stored = wiring.training_inputs
    return stored.transform_for(input_name, input_name == net.inputs[0]), stored.origin


def _described(what: str, values: np.ndarray, is_given: bool, is_stored: bool, origin: str) -> str:
    shown = "image" if values.shape[1:] != (1, 1) else ",".join(f"{value:g}" for value in values.flat)
    if is_stored:
        return f"{what} {shown}, from the transform_param in {printable(origin)}"
    return f"{what} {shown}, {'as given' if is_given else 'by default'}"


def _announce(net: Net, line: str) -> None:
    """Once for each net, since a server calls a tool for every request."""
    said = _announced.setdefault(net, set())
    if line not in said:
        said.add(line)
        log(line)
