"""The precision that each layer asks for: its own, or else a loaded placement's, or else its net's."""

from collections.abc import Iterable, Mapping

from caffe_lite.core.dtypes import BYTES, FLOAT32, DType
from caffe_lite.core.options import Options
from caffe_lite.layer import Layer


def chosen_precisions(layers: Mapping[int, Layer], options: Options) -> dict[int, DType]:
    """By position, for the layers that someone has chosen one for."""
    placed = dict(options.precisions)
    of_the_net = None if options.precision == FLOAT32 else options.precision
    chosen = {position: _own(layer) or placed.get(layer.name, of_the_net) for position, layer in layers.items()}
    return {position: precision for position, precision in chosen.items() if precision}


def _own(layer: Layer) -> DType | None:
    """A user's host layer may keep something else under that name, such as a score."""
    return layer.precision if isinstance(layer.precision, str) and layer.precision in BYTES else None


def asked_precisions(layers: Mapping[int, Layer], options: Options) -> dict[int, DType]:
    """The same without float32, which needs no asking."""
    return {position: dtype for position, dtype in chosen_precisions(layers, options).items() if dtype != FLOAT32}


def narrowest(dtypes: Iterable[DType]) -> DType:
    return min(dtypes, key=BYTES.__getitem__, default=FLOAT32)
