"""The offset of a crop, where a fork works it out from the layers before it."""

import warnings
from collections.abc import Iterator

from caffe_lite.assembly.wiring import Wiring
from caffe_lite.errors import CaffeWarning
from caffe_lite.layers.slice import AutoCropLayer, CropLayer
from caffe_lite.plan.placing import UNMOVED, Placing, Placings, placings_of

Origin = tuple[int, int]  # a blob as one layer left it: that layer's position, and the blob's number


def _ancestors(wiring: Wiring, position: int, number: int) -> Iterator[tuple[Origin, Placings]]:
    """A blob as the layer at `position` reads it, and those that it comes from by first bottoms, with their places."""
    placings = UNMOVED
    for earlier in reversed(range(position)):
        layer, bottoms, tops = wiring.links[earlier]
        if number in tops:
            yield (earlier, number), placings
            step = placings_of(layer, *wiring.blobs_of(earlier))[tops.index(number)]
            if step is None:
                return
            number, placings = bottoms[0], tuple(map(Placing.after, placings, step))


def _between(wiring: Wiring, position: int) -> list[Placing]:
    """Where a crop's second bottom lies in its first, along those axes on which a crop can line them up."""
    cut, reference = wiring.links[position].bottoms
    to_cut = dict(_ancestors(wiring, position, cut))
    for origin, to_reference in _ancestors(wiring, position, reference):
        if origin in to_cut:
            placings = [ours.after(theirs.undone()) for ours, theirs in zip(to_cut[origin], to_reference)]
            return [each for each in placings if each.scale == 1 and each.shift % 1 == 0 and 0 <= each.shift < 1 << 31]
    return []


def align_crops(wiring: Wiring) -> None:
    """Write the offsets into the crops that leave them to the geometry.

    HED's Crop does, and looks like BVLC's with the offset 0. Padding that only a crop could take off tells it.
    """
    crops = {
        position: layer
        for position, layer in enumerate(wiring.layers)
        if isinstance(layer, CropLayer) and not layer.layer_param.crop_param.offset
    }
    bare = {position: _between(wiring, position) for position, layer in crops.items() if _is_bare(layer)}
    shifted = {position: placings for position, placings in bare.items() if any(each.shift for each in placings)}
    is_hed = any(each.is_overpadded for placings in shifted.values() for each in placings)
    for position, layer in crops.items():
        is_asked = isinstance(layer, AutoCropLayer) or layer.layer_param.crop_param.from_geometry
        placings = _between(wiring, position) if is_asked or (is_hed and position in bare) else []
        if len(placings) == 2:
            layer.layer_param.crop_param.offset.extend(int(each.shift) for each in placings)
            layer.Reshape(*wiring.blobs_of(position))
        elif is_asked:
            raise layer.error("no crop lines its bottoms up; give an offset")
    if shifted:
        outcome = "lines its bottoms up, as in HED and early FCN" if is_hed else "cuts at 0, as BVLC's and unlike HED's"
        choice = "set crop_param's offset, or its from_geometry: true, to choose"
        name = crops[min(shifted)].name
        warnings.warn(f'Crop "{name}" has no offset, so it {outcome} ({choice})', CaffeWarning, stacklevel=4)


def _is_bare(layer: CropLayer) -> bool:
    return not isinstance(layer, AutoCropLayer) and not layer.layer_param.HasField("crop_param")
