"""Tops made by fillers."""

from collections.abc import Sequence
from typing import TypeVar

from caffe_lite.core import fillers
from caffe_lite.core.registry import register_layer
from caffe_lite.layer import MANY, Blobs, Layer

Setting = TypeVar("Setting")

_LEGACY_SIZES = "num", "channels", "height", "width"


@register_layer("DummyData")
class DummyDataLayer(Layer):
    """Random fillers draw again on each pass. Constant ones fill once, so that such a top can serve as an input."""

    bottoms, tops = 0, (1, MANY)
    parameters = ("dummy_data_param",)

    def LayerSetUp(self, bottom: Blobs, top: Blobs) -> None:
        param = self.layer_param.dummy_data_param
        shapes: list[Sequence[int]]
        if not any(getattr(param, field) for field in _LEGACY_SIZES):
            shapes = [shape.dim for shape in self._for_each(top, "shape", param.shape)]
        elif param.shape:
            raise self.error("give either shape, or num, channels, height and width")
        else:
            shapes = list(zip(*(self._for_each(top, field, getattr(param, field)) for field in _LEGACY_SIZES)))
        self.fillers = self._for_each(top, "data_filler", param.data_filler or [fillers.constant(0)])
        for blob, shape, filler in zip(top, shapes, self.fillers):
            blob.reshape(*shape)
            fillers.fill(blob.storage, blob.shape, filler)

    def _for_each(self, top: Blobs, field: str, values: Sequence[Setting]) -> list[Setting]:
        if len(values) not in (1, len(top)):
            raise self.error(f"expected one {field}, or one for each of {len(top)} tops; found {len(values)}")
        return list(values) * (len(top) // len(values))

    def Forward_cpu(self, bottom: Blobs, top: Blobs) -> None:
        for blob, filler in zip(top, self.fillers):
            if filler.type != "constant":
                fillers.fill(blob.storage, blob.shape, filler)
                blob.read()  # now, not on the next read: a view may be held
