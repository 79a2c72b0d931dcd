"""What a layer is there for. Only its definition is asked, since a fork's data layer or loss cannot be built."""

from collections.abc import Sequence

from caffe_lite.acl.catalogue import all_creators
from caffe_lite.proto.caffe_pb2 import LayerParameter

_WORDS_OF_SCORING = "Loss", "Accuracy", "Evaluat"
_MAY_BE_CONSTANTS = "DummyData", "Python"


def is_loss(layer: LayerParameter) -> bool:
    return "Loss" in _kind(layer) or any(layer.loss_weight)


def loss_weight(layer: LayerParameter) -> float:
    return max(layer.loss_weight, default=1)


def only_scores(layer: LayerParameter) -> bool:
    """Whether it is of a kind that compares results with labels."""
    return any(word in _kind(layer) for word in _WORDS_OF_SCORING)


def feeding_positions(layers: Sequence[LayerParameter]) -> list[int]:
    """Of the Input layers and the data layers. Beside those, DummyData and Python layers make the net's constants."""
    sources = {position: layer.type for position, layer in enumerate(layers) if not layer.bottom}
    certain = [position for position, kind in sources.items() if _surely_feeds(kind)]
    return certain or [position for position, kind in sources.items() if kind in _MAY_BE_CONSTANTS]


def _surely_feeds(kind: str) -> bool:
    return kind not in _MAY_BE_CONSTANTS and (kind == "Input" or kind.endswith("Data") or kind not in all_creators())


def _kind(layer: LayerParameter) -> str:
    return layer.python_param.layer if layer.type == "Python" else layer.type
