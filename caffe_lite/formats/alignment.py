"""The offset of a crop, where a fork works it out from the layers before it."""

import warnings
from collections.abc import Iterator
from fractions import Fraction
from typing import Any, NamedTuple

from caffe_lite.errors import CaffeError, CaffeWarning
from caffe_lite.proto.caffe_pb2 import LayerParameter, NetParameter

_CROPS = "Crop", "AutoCrop"
_SLIDING = {
    **dict.fromkeys(["Convolution", "ConvolutionDepthwise", "DepthwiseConvolution"], "convolution_param"),
    "Deconvolution": "convolution_param",
    "Pooling": "pooling_param",
}
_KEEPING_PLACES = {
    *("AbsVal", "BNLL", "Clip", "ELU", "Exp", "Log", "Power", "PReLU", "ReLU", "ReLU6", "Sigmoid", "Swish", "TanH"),
    *("BatchNorm", "Bias", "BN", "Concat", "Dropout", "Eltwise", "LRN", "MVN", "Normalize", "Scale", "Slice"),
    *("Softmax", "Split", "Threshold"),
}


class _Placing(NamedTuple):
    """Along one axis, position p of an earlier blob lies at scale * p + shift in a later one."""

    scale: Fraction = Fraction(1)
    shift: Fraction = Fraction(0)
    is_overpadded: bool = False  # whether a layer between them pads so much that some outputs see nothing else

    def after(self, earlier: "_Placing") -> "_Placing":
        shift = self.scale * earlier.shift + self.shift
        return _Placing(self.scale * earlier.scale, shift, self.is_overpadded or earlier.is_overpadded)

    def undone(self) -> "_Placing":
        return _Placing(1 / self.scale, -self.shift / self.scale, self.is_overpadded)


class _Blob(NamedTuple):
    """With the layer that made it from its first bottom, if one did."""

    layer: LayerParameter
    source: "_Blob | None"


def _along(param: Any, field: str, stem: str, axis: int, default: int) -> int:
    side = f"{stem}_{'hw'[axis]}"
    if hasattr(param, side) and param.HasField(side):
        return getattr(param, side)
    given = getattr(param, field, default)
    return given if isinstance(given, int) else [default, *given][min(axis + 1, len(given))]


def _step(layer: LayerParameter, axis: int) -> _Placing | None:
    """From the layer's first bottom to its top; None if its type does not tell."""
    if layer.type in _KEEPING_PLACES:
        return _Placing()
    if layer.type in _CROPS:
        offsets = list(layer.crop_param.offset) or [0]
        return _Placing(shift=Fraction(-offsets[max(axis - 2, -len(offsets))]))
    if layer.type not in _SLIDING:
        return None
    param = getattr(layer, _SLIDING[layer.type])
    kernel = _along(param, "kernel_size", "kernel", axis, 0)
    stride = _along(param, "stride", "stride", axis, 1)
    pad = _along(param, "pad", "pad", axis, 0)
    extent = (kernel - 1) * max(
        _along(param, "dilation", "dilation", axis, 1), _along(param, "hole", "hole", axis, 1)
    ) + 1
    if not kernel or not stride:
        return None
    centres = _Placing(Fraction(stride), Fraction(extent - 1, 2) - pad)
    return centres if layer.type == "Deconvolution" else centres.undone()._replace(is_overpadded=pad >= extent)


def _ancestors(blob: _Blob | None, axis: int) -> Iterator[tuple[_Blob, _Placing]]:
    placing = _Placing()
    while blob is not None:
        yield blob, placing
        step = _step(blob.layer, axis)
        if step is None:
            return
        blob, placing = blob.source, placing.after(step)


def _between(cut: _Blob, reference: _Blob, axis: int) -> _Placing | None:
    """Where the reference lies in the blob that is cut, if a crop can line them up."""
    to_cut = {id(blob): placing for blob, placing in _ancestors(cut, axis)}
    for blob, to_reference in _ancestors(reference, axis):
        if id(blob) in to_cut:
            placing = to_cut[id(blob)].after(to_reference.undone())
            fits = placing.scale == 1 and placing.shift.denominator == 1 and 0 <= placing.shift < 1 << 31
            return placing if fits else None
    return None


def _placings_of_crops(definition: NetParameter) -> Iterator[tuple[LayerParameter, list[_Placing]]]:
    """Each crop without an offset, and how its bottoms lie along those axes of which the layers before it tell."""
    blobs: dict[str, _Blob] = {}
    for layer in definition.layer:
        sources = [blobs.get(name) for name in layer.bottom]
        if layer.type in _CROPS and len(sources) == 2 and sources[0] and sources[1] and not layer.crop_param.offset:
            yield layer, [placing for axis in (0, 1) if (placing := _between(sources[0], sources[1], axis))]
        blobs.update((name, _Blob(layer, sources[0] if sources else None)) for name in layer.top)


def align_crops(definition: NetParameter) -> None:
    """Write the offsets into the crops that leave them to the geometry.

    HED's Crop does, and looks like BVLC's with the offset 0. Padding that only a crop could take off tells it.
    """
    bare = [
        (layer, placings)
        for layer, placings in _placings_of_crops(definition)
        if layer.type == "Crop" and not layer.HasField("crop_param") and any(placing.shift for placing in placings)
    ]
    is_hed = any(placing.is_overpadded for _, placings in bare for placing in placings)
    for layer, placings in _placings_of_crops(definition):
        is_asked = layer.type == "AutoCrop" or layer.crop_param.from_geometry
        if is_asked and len(placings) < 2:
            raise CaffeError(f'layer "{layer.name}" ({layer.type}): no crop lines its bottoms up; give an offset')
        if is_asked or (is_hed and len(placings) == 2 and not layer.HasField("crop_param")):
            layer.crop_param.offset.extend(int(placing.shift) for placing in placings)
    if bare:
        outcome = "lines its bottoms up, as in HED and early FCN" if is_hed else "cuts at 0, as BVLC's and unlike HED's"
        choice = "set crop_param's offset, or its from_geometry: true, to choose"
        warnings.warn(f'Crop "{bare[0][0].name}" has no offset, so it {outcome} ({choice})', CaffeWarning, stacklevel=5)
