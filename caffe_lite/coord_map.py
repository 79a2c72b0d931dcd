"""How positions in one blob of a NetSpec relate to positions in another, as in pycaffe's `coord_map`.

A map is (axis, scale, shift): position x goes to scale * x + shift on each axis after `axis`. Scale and shift
hold one value for all those axes, or one for each. The axis is None where a map leaves every position alone.
"""

import contextlib
import functools
from collections import deque
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from caffe_lite.acl.catalogue import all_creators
from caffe_lite.blob import Blob
from caffe_lite.errors import CaffeError
from caffe_lite.layer import Layer
from caffe_lite.layers.base import OpsLayer
from caffe_lite.layers.convolution import DeconvolutionLayer
from caffe_lite.net_spec import Function, Top, layers
from caffe_lite.plan.placing import UNMOVED, placings_of
from caffe_lite.proto import caffe_pb2

CoordMap = tuple[int | None, Any, Any]

# A layer's own operations show whether it keeps every value in its place. A script may vouch for other types here.
PASS_THROUGH_LAYERS: list[str] = []

_WINDOW_FIELDS = "convolution_param", "pooling_param"
_MAP, _SMALLER_MAP = (1, 120, 23, 29), (1, 120, 13, 17)  # on which layers are tried
_IDENTITY: CoordMap = (None, 1, 0)


class UndefinedMapException(CaffeError):
    """A layer's settings do not tell where its outputs lie."""


class AxisMismatchException(CaffeError):
    """Two maps disagree on which axes are spatial."""


class CropError(CaffeError, AssertionError):
    """No Crop layer can align two blobs. An AssertionError, as in pycaffe."""


def _settings(fn: Function, field: str) -> Mapping[str, Any]:
    """A layer's settings, whether they were given as keywords or in a dict under their message's name."""
    return {**fn.params, **fn.params.get(field, {})}


def _class_of(fn: Function) -> type[Layer]:
    """Layer itself, which tells nothing, for a type that is unknown or that a function builds."""
    creator = all_creators().get(fn.type_name)
    return creator if isinstance(creator, type) and issubclass(creator, Layer) else Layer


def _window_field(fn: Function) -> str | None:
    """The message that describes the window which the layer slides, if it has one."""
    return next((field for field in _class_of(fn).parameters[:1] if field in _WINDOW_FIELDS), None)


def _keeps_places(fn: Function) -> bool:
    kind = _class_of(fn)
    if not issubclass(kind, OpsLayer) or not fn.inputs or not fn.ntop:
        return kind.keeps_places
    param = caffe_pb2.LayerParameter(type=fn.type_name, phase=caffe_pb2.TEST)
    fn._assign_params(param)
    return _keeps_places_when_tried(kind, param.SerializeToString(), len(fn.inputs), fn.ntop)  # type: ignore[arg-type]


@functools.lru_cache(maxsize=256)
def _keeps_places_when_tried(kind: type[Layer], param: bytes, bottoms: int, tops: int) -> bool:
    """A NetSpec has no shapes. So the other bottoms are made like the first, and smaller, and are left out."""
    verdicts = []
    for others in [_MAP] * (bottoms - 1), [_SMALLER_MAP] * (bottoms - 1), []:
        layer = kind(caffe_pb2.LayerParameter.FromString(param))
        bottom, top = [Blob(shape) for shape in (_MAP, *others)], [Blob() for _ in range(tops)]
        with contextlib.suppress(CaffeError):
            layer.SetUp(bottom, top)
            verdicts.append(top[0].shape[-2:] == _MAP[-2:] and placings_of(layer, bottom, top)[0] == UNMOVED)
    return bool(verdicts) and all(verdicts)


def conv_params(fn: Function) -> tuple[int, np.ndarray, np.ndarray, np.ndarray]:
    """A convolution's or pooling's channel axis, stride, kernel size once dilated, and leading padding."""
    settings = _settings(fn, _window_field(fn) or "convolution_param")

    def per_axis(name: str, default: int) -> np.ndarray:
        stem = name.removesuffix("_size")
        if f"{stem}_h" in settings or f"{stem}_w" in settings:
            return np.array([settings.get(f"{stem}_h", default), settings.get(f"{stem}_w", default)])
        return np.array(settings.get(name, default), ndmin=1)

    kernel, stride, pad = per_axis("kernel_size", 0), per_axis("stride", 1), per_axis("pad", 0)
    if not kernel.all():
        raise UndefinedMapException(f"a {fn.type_name} layer without a kernel size has no coordinate map")
    extent = (kernel - 1) * per_axis("dilation", 1) + 1
    if settings.get("pad_mode") in ("SAME", caffe_pb2.ConvolutionParameter.SAME):
        if (stride != 1).any():
            raise UndefinedMapException("with a stride, the padding of pad_mode SAME depends on the input's size")
        pad = (extent - 1) // 2
    return settings.get("axis", 1), stride, extent, pad


def crop_params(fn: Function) -> tuple[int, np.ndarray]:
    """A Crop layer's first cropped axis and its offsets."""
    settings = _settings(fn, "crop_param")
    return settings.get("axis", 2), np.array(settings.get("offset", 0), ndmin=1)


def coord_map(fn: Function) -> CoordMap:
    """The map from a layer's bottom to its top."""
    if fn.type_name == "Crop":
        axis, offset = crop_params(fn)
        return axis - 1, 1, -offset
    if fn.type_name in PASS_THROUGH_LAYERS or (not _window_field(fn) and _keeps_places(fn)):
        return _IDENTITY
    if not _window_field(fn):
        raise UndefinedMapException(f"a {fn.type_name} layer has no coordinate map")
    axis, stride, extent, pad = conv_params(fn)
    window_centres = (axis, stride, (extent - 1) / 2 - pad)
    return window_centres if issubclass(_class_of(fn), DeconvolutionLayer) else inverse(window_centres)


def compose(base_map: CoordMap, next_map: CoordMap) -> CoordMap:
    """The map that applies `next_map`, then `base_map`."""
    (base_axis, base_scale, base_shift), (next_axis, next_scale, next_shift) = base_map, next_map
    if None not in (base_axis, next_axis) and base_axis != next_axis:
        raise AxisMismatchException(f"cannot compose a map after axis {base_axis} with one after axis {next_axis}")
    return next_axis if base_axis is None else base_axis, base_scale * next_scale, base_scale * next_shift + base_shift


def inverse(coord_map: CoordMap) -> CoordMap:
    """The map that undoes this one."""
    axis, scale, shift = coord_map
    return axis, 1 / scale, -shift / scale


def _ancestors(top: Top) -> Iterator[tuple[Top, CoordMap]]:
    """`top` and each blob that reaches it through mappable layers, nearest first, with its map to `top`."""
    queue, seen = deque([(top, _IDENTITY)]), {top}
    while queue:
        blob, to_top = queue.popleft()
        yield blob, to_top
        try:
            from_bottom = compose(to_top, coord_map(blob.fn))
        except UndefinedMapException:
            continue
        # A Crop's second bottom lends only its size.
        for bottom in blob.fn.inputs[:1] if blob.fn.type_name == "Crop" else blob.fn.inputs:
            if bottom not in seen:
                seen.add(bottom)
                queue.append((bottom, from_bottom))


def coord_map_from_to(top_from: Top, top_to: Top) -> CoordMap:
    """The map from one blob to another, by way of an ancestor that they share."""
    to_source = dict(_ancestors(top_from))
    for ancestor, to_target in _ancestors(top_to):
        if ancestor in to_source:
            return compose(to_target, inverse(to_source[ancestor]))
    raise CaffeError("the two tops have no map between them: they are not connected by spatial layers")


def crop(top_from: Top, top_to: Top) -> Top:
    """A Crop layer that cuts `top_from` to the size of `top_to`, so that their positions coincide."""
    axis, scale, shift = coord_map_from_to(top_from, top_to)
    offset = np.rint(-np.atleast_1d(shift)).astype(int)
    if not np.allclose(scale, 1, rtol=0):  # a stride of 3 leaves rounding error
        raise CropError(f"cannot crop: the scale between the tops must be 1, found {scale}")
    if not np.allclose(offset, -shift, rtol=0):
        raise CropError(f"cannot crop: the offset must be a whole number, found {-shift}")
    if (offset < 0).any():
        raise CropError(f"cannot crop: the offset must not be negative, found {offset}")
    return layers.Crop(
        top_from, top_to, crop_param={"axis": 2 if axis is None else axis + 1, "offset": offset.tolist()}
    )
