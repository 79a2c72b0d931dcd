"""Faster R-CNN and R-FCN: each region that the net proposes gets scores, and offsets that refine it."""

import math

import numpy as np

from caffe_lite.errors import CaffeError
from caffe_lite.layers.proposal import ProposalLayer
from caffe_lite.net import Arrays, Net
from caffe_lite.tools.answers.outputs import maker_of
from caffe_lite.tools.cards.keys import TwoStage
from caffe_lite.tools.heads.head import Boxes, Head, Size, as_probabilities, corners_of, grown

_PVANET_INFO = 6  # numbers: it has a zoom for each axis, since its sizes are whole strides
_PVANET_STRIDE = 32


def pools_regions(net: Net) -> bool:
    return any("ROI" in layer.type or isinstance(layer, ProposalLayer) for layer in net.internals.wiring.layers)


class TwoStageHead(Head):
    background = 0

    def __init__(self, net: Net, keys: TwoStage) -> None:
        self._keys = keys
        wiring = net.internals.wiring
        proposals = [link for link in wiring.links if isinstance(link.layer, ProposalLayer)]
        infos = [name for name in net.inputs[1:] if 3 <= net.blobs[name].count <= _PVANET_INFO]
        if len(proposals) != 1 or len(net.inputs) != 2 or not infos:
            raise CaffeError(
                "expected a two-stage detector with one proposal layer, and inputs for the image and its im_info; "
                f"found {len(proposals)} and {', '.join(net.inputs)}: forward gives its raw outputs"
            )
        self.inputs = infos
        self._info_shape = net.blobs[infos[0]].shape
        proposed = [wiring.blob_names[number] for number in proposals[0].tops]
        self._regions = proposed[0]
        widths = {name: math.prod(net.blobs[name].shape[1:]) for name in net.outputs if name not in proposed}
        self._scores, self._offsets = _scores_and_offsets(net, widths)
        self.blobs = self._regions, self._scores, self._offsets
        self.classes = widths[self._scores]

    def size_for(self, image: Size) -> Size:
        zoom = min(self._keys.short_side / min(image), self._keys.long_side / max(image))
        step = _PVANET_STRIDE if math.prod(self._info_shape) == _PVANET_INFO else 1
        height, width = (max(round(length * zoom) // step, 1) * step for length in image)
        return height, width

    def inputs_for(self, size: Size, image: Size) -> Arrays:
        zooms = size[1] / image[1], size[0] / image[0]
        return {self.inputs[0]: np.resize(np.array([*size, *zooms, *zooms], np.float32), self._info_shape)}

    def decode(self, outputs: Arrays, size: Size, threshold: float) -> Boxes:
        regions = outputs[self._regions].reshape(-1, 5)[:, 1:]
        is_real = regions.any(axis=1)  # some forks fill up with zeros
        if not is_real.any():
            return Boxes(np.empty(0), np.empty(0), np.empty((0, 2, 2)))
        scores = as_probabilities(outputs[self._scores].reshape(len(regions), -1)[is_real])
        offsets = outputs[self._offsets].reshape(len(regions), -1, 4)[is_real] * self._keys.deviations
        if offsets.shape[1] != self.classes:  # R-FCN's: one for the background, and one for any class
            offsets = offsets[:, -1:]
        starts, ends = regions[is_real, None, :2], regions[is_real, None, 2:]
        sizes = ends - starts + 1  # a region includes its last pixel
        corners = corners_of(starts + sizes * (0.5 + offsets[..., :2]), grown(sizes, offsets[..., 2:]))
        return self.best_of(scores, (corners / size[::-1]).clip(0, 1), threshold, self._keys.overlap)


def _scores_and_offsets(net: Net, widths: dict[str, int]) -> tuple[str, str]:
    pairs = [(a, b) for a in widths for b in widths if a != b and widths[b] in (4 * widths[a], 8, 4)]
    if len(pairs) > 1:
        pairs = [pair for pair in pairs if _follows_softmax(net, pair[0])]
    if len(pairs) != 1:
        raise CaffeError(
            f"expected the scores and the offsets of each region, found {widths}: forward gives the outputs"
        )
    return pairs[0]


def _follows_softmax(net: Net, blob: str) -> bool:
    maker = maker_of(net, blob)
    return maker.type == "Softmax" or any(maker_of(net, name).type == "Softmax" for name in maker.layer_param.bottom)
