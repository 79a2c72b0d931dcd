"""Which layers a calibration still holds for. An edit of weights or settings changes every map after it."""

import itertools
import zlib
from collections.abc import Iterable, Mapping, Sequence

from caffe_lite.blob import Blob
from caffe_lite.core.calibration import Calibration
from caffe_lite.core.encoding import Encoding
from caffe_lite.core.weights import Weights
from caffe_lite.layer import Layer
from caffe_lite.ops import Value

NO_SCALES = "it has no scales for the net as it is now, which net.quantize measures"


def fingerprints(layers: Iterable[Layer]) -> frozenset[str]:
    return frozenset(_fingerprint(layer, _present_weights(layer)) for layer in layers if _shapes_maps(layer))


def _shapes_maps(layer: Layer) -> bool:
    """An input's size and a detector's thresholds are free to change."""
    return bool(layer.blobs or (layer.parameters and not layer.is_host and not layer.chooses_boxes))


def _present_weights(layer: Layer) -> list[Weights]:
    return [blob.storage.freeze(shape) for blob, shape in zip(layer.blobs, layer.parameter_shapes())]


def _fingerprint(layer: Layer, weights: Iterable[Weights]) -> str:
    blocks = [getattr(layer.layer_param, field).SerializeToString(deterministic=True) for field in layer.parameters]
    settings = zlib.crc32(b"".join([layer.name.encode(), *blocks]))
    return "-".join(f"{part:08x}" for part in [settings, *(each.checksum for each in weights)])


def _is_unchanged(layer: Layer, weights: Iterable[Weights], calibration: Calibration) -> bool:
    return not _shapes_maps(layer) or _fingerprint(layer, weights) in calibration.fingerprints


def first_edited(layers: Iterable[Layer], calibration: Calibration) -> Layer | None:
    return next((layer for layer in layers if not _is_unchanged(layer, _present_weights(layer), calibration)), None)


def calibrated_positions(
    layers: Mapping[int, Layer], weights: Mapping[Blob, Weights], calibration: Calibration | None
) -> list[int]:
    """Those of a stage's layers, up to the first that was edited."""
    if calibration is None:
        return []

    def is_unchanged(position: int) -> bool:
        layer = layers[position]
        return _is_unchanged(layer, [weights[blob] for blob in layer.blobs], calibration)

    return list(itertools.takewhile(is_unchanged, layers))


def encodings_of(
    reads: Iterable[tuple[Layer, Sequence[Value]]], calibration: Calibration | None
) -> dict[Value, Encoding]:
    """Of the values that each layer reads."""
    known = calibration.encodings if calibration else {}
    pairs = (pair for layer, values in reads for pair in zip(values, known.get(layer.name, ())))
    return {value: encoding for value, encoding in pairs if encoding and len(value.shape) > 1 and value.count}
