"""Custom layers, as `cv2.dnn_registerLayer` takes them."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from caffe_lite.errors import CaffeError
from caffe_lite.formats.unknown_fields import UnknownField
from caffe_lite.layer import Blobs, Layer, Placement
from caffe_lite.proto.caffe_pb2 import LayerParameter

Maker = Callable[[dict[str, Any], tuple[np.ndarray, ...]], Any]

_registered: dict[str, list[Maker]] = {}


def registerLayer(layerTypeName: str, layerClass: Maker) -> None:
    """Have dnn nets run this type, built in or not, with the class. A `caffe_lite.Net` is not affected.

    The class has `__init__(params, blobs)`, `getMemoryShapes(inputs)` and `forward(inputs)`.
    """
    if not callable(layerClass):
        raise TypeError(f"expected a class for the layer type {layerTypeName!r}, found {layerClass!r}")
    _registered.setdefault(layerTypeName, []).append(layerClass)


def unregisterLayer(layerTypeName: str) -> None:
    """Undo the type's latest registration."""
    if makers := _registered.get(layerTypeName):
        makers.pop()


def maker_for(kind: str) -> Maker | None:
    makers = _registered.get(kind)
    return makers[-1] if makers else None


def number(setting: Any) -> float:
    """Of a field, which is text if the schema lacks it."""
    try:
        value = float({"true": 1, "false": 0}.get(setting, setting))
    except (TypeError, ValueError):
        value = math.nan
    if not math.isfinite(value):
        raise CaffeError(f"expected a number, found {setting!r}")
    return value


def settings_of(param: LayerParameter, unknown: Iterable[UnknownField]) -> dict[str, Any]:
    """The fields of the layer's `*_param` blocks in one dict. Those that the schema lacks are text."""
    found: dict[str, list[Any]] = {}
    for field, block in param.ListFields():
        for name, value in _leaves(block) if field.name.endswith("_param") else ():
            found.setdefault(name, []).append(value)
    for extra in unknown:
        found.setdefault(extra.path[-1], []).append(extra.text)
    return {name: values[0] if len(values) == 1 else tuple(values) for name, values in found.items()}


def _leaves(message: Any) -> Iterator[tuple[str, Any]]:
    for field, content in message.ListFields():
        for value in [content] if field.has_presence else content:
            if field.message_type is not None:
                yield from _leaves(value)
            elif field.enum_type is not None:
                yield field.name, field.enum_type.values_by_number[value].name
            else:
                yield field.name, int(value) if isinstance(value, bool) else value


class CustomLayer(Layer):
    def __init__(self, layer_param: LayerParameter, user: Any) -> None:
        super().__init__(layer_param)
        self.user = user

    def Reshape(self, bottom: Blobs, top: Blobs) -> None:
        shapes = self.user.getMemoryShapes([blob.shape for blob in bottom])
        for blob, shape in zip(top, self._one_each(shapes, top, "getMemoryShapes")):
            blob.reshape(*shape)

    def Forward_cpu(self, bottom: Blobs, top: Blobs) -> None:
        results = self.user.forward(tuple(blob.data.copy() for blob in bottom))
        for blob, result in zip(top, self._one_each(results, top, "forward")):
            if np.size(result) != blob.count:
                raise self.error(f"getMemoryShapes promised the shape {blob.shape}; forward gave {np.shape(result)}")
            blob.data[...] = np.reshape(result, blob.shape)

    def _one_each(self, results: Any, top: Blobs, method: str) -> Sequence[Any]:
        if not isinstance(results, list | tuple) or len(results) < len(top):
            found = f"{len(results)}" if isinstance(results, list | tuple) else type(results).__name__
            raise self.error(f"{method} must return a list with an item for each of {len(top)} top(s), found {found}")
        return results

    def placement(self, bottom: Blobs, top: Blobs) -> Placement:
        return Placement("cpu", "it is a custom layer")
