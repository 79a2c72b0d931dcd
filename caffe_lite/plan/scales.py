"""Which layers a calibration still holds for. An edit of weights changes every map after it."""

import itertools
from collections.abc import Iterable, Mapping, Sequence

from caffe_lite.blob import Blob
from caffe_lite.core.calibration import Calibration
from caffe_lite.core.encoding import Encoding
from caffe_lite.core.weights import Weights
from caffe_lite.layer import Layer
from caffe_lite.ops import Value

NO_SCALES = "it has no scales for these weights, which net.quantize measures"


def present_weights(layer: Layer) -> list[Weights]:
    return [blob.storage.freeze(shape) for blob, shape in zip(layer.blobs, layer.parameter_shapes())]


def first_edited(layers: Iterable[Layer], calibration: Calibration) -> Layer | None:
    weighted = (layer for layer in layers if layer.blobs)
    return next(
        (each for each in weighted if not calibration.was_measured_with(each.name, present_weights(each))), None
    )


def calibrated_positions(
    layers: Mapping[int, Layer], weights: Mapping[Blob, Weights], calibration: Calibration | None
) -> list[int]:
    """Those of a stage's layers, up to the first with other weights."""
    if calibration is None:
        return []

    def is_unchanged(position: int) -> bool:
        layer = layers[position]
        return not layer.blobs or calibration.was_measured_with(layer.name, map(weights.__getitem__, layer.blobs))

    return list(itertools.takewhile(is_unchanged, layers))


def encodings_of(
    reads: Iterable[tuple[Layer, Sequence[Value]]], calibration: Calibration | None
) -> dict[Value, Encoding]:
    """Of the values that each layer reads."""
    known = calibration.encodings if calibration else {}
    pairs = (pair for layer, values in reads for pair in zip(values, known.get(layer.name, ())))
    return {value: encoding for value, encoding in pairs if encoding and len(value.shape) > 1 and value.count}
