"""Faster R-CNN's region proposals."""

import math
import re

import numpy as np

from caffe_lite.core.registry import register_layer
from caffe_lite.cpu.boxes import Suppression, select_boxes
from caffe_lite.layer import Blobs, Layer
from caffe_lite.layers.prior_box import check_anchor_list
from caffe_lite.proto.caffe_pb2 import TRAIN, LayerParameter, ProposalParameter

_RATIOS, _SCALES = (0.5, 1, 2), (8, 16, 32)
_KEY = re.compile(r"\b([A-Za-z_]\w*)['\"]?\s*:")
_PUNCTUATION = re.compile(r"!!python/tuple|#.*|-\s|[\[\](){},'\"]")


@register_layer("Proposal")
class ProposalLayer(Layer):
    """The bottoms are scores (1, 2A, H, W), offsets (1, 4A, H, W) and the image's height, width and zoom.

    The top is (rows, 5), each row 0 and a box in pixels. A second top is the boxes' scores.
    """

    bottoms = 3
    tops = (1, 2)
    origin = "Faster R-CNN"
    parameters: tuple[str, ...] = ("proposal_param",)
    chooses_boxes = True
    is_stateless = True
    least_info = 3

    def read_settings(self) -> ProposalParameter:
        return self.layer_param.proposal_param

    def LayerSetUp(self, bottom: Blobs, top: Blobs) -> None:
        self.param = param = self.read_settings()
        self.require_positive(feat_stride=param.feat_stride, base_size=param.base_size)
        for field in "ratio", "scale":
            check_anchor_list(self, field, getattr(param, field))
        ratios, scales = (np.array(param.ratio or _RATIOS, float), np.array(param.scale or _SCALES, float))
        widths = np.round(param.base_size / np.sqrt(ratios))
        self.anchors = (np.stack([widths, np.round(widths * ratios)])[..., None] * scales).reshape(2, -1)
        self.rules = Suppression(
            param.nms_thresh,
            considered=param.pre_nms_topn or math.inf,
            most=param.post_nms_topn or math.inf,
            border=1,
            gap=1,
        )

    def Reshape(self, bottom: Blobs, top: Blobs) -> None:
        self.require_axes(bottom[0], 4)
        anchors, cells = self.anchors.shape[1], bottom[0].shape[2:]
        for what, blob, each in ("scores", bottom[0], 2), ("offsets", bottom[1], 4):
            if blob.shape != (1, each * anchors, *cells):
                raise self.error(f"expected {what} of shape {(1, each * anchors, *cells)}, found {blob.shape}")
        if bottom[2].count < self.least_info:
            raise self.error(f"expected the image's height, width and zoom, found the shape {bottom[2].shape}")
        for blob, columns in zip(top, (5, 1)):
            blob.reshape(self.top_rows(1), columns)

    def top_rows(self, found: int) -> int:
        return found

    def _corners(self, offsets: np.ndarray, image: np.ndarray) -> np.ndarray:
        """(4, H, W, A), clipped to an image of this width and height."""
        height, width = offsets.shape[2:]
        offsets = offsets.reshape(self.anchors.shape[1], 4, height, width).transpose(1, 2, 3, 0)
        cells = np.indices((height, width, 1), np.float32)[1::-1] * self.param.feat_stride + self.param.base_size / 2
        sizes = self.anchors.astype(np.float32)[:, None, None]
        centres, reach = cells + offsets[:2] * sizes, np.exp(offsets[2:]) * (sizes / 2)
        corners = np.concatenate([centres - reach, centres + reach])
        return np.minimum(np.maximum(corners, 0), np.tile(image - 1, 2).reshape(4, 1, 1, 1))

    def Forward_cpu(self, bottom: Blobs, top: Blobs) -> None:
        info = np.append(bottom[2].data, np.float32(0))  # without a zoom, no box is too small
        with np.errstate(all="ignore"):
            corners = self._corners(bottom[1].data, info[1::-1])
            large = (corners[2:] - corners[:2] + 1 >= self.param.min_size * info[2]).all(axis=0)
        scores = np.where(large, bottom[0].data[0, self.anchors.shape[1] :].transpose(1, 2, 0), np.float32(-np.inf))
        rows, _ = select_boxes(scores.reshape(1, -1, 1), corners.reshape(4, -1).T[None, :, None], self.rules)
        for blob, columns in zip(top, ([0, 3, 4, 5, 6], [2])):
            blob.reshape(self.top_rows(len(rows)), len(columns))
            blob.data[: len(rows)] = rows[:, columns]
            blob.data[len(rows) :] = 0


class _PythonProposalLayer(ProposalLayer):
    parameters = ("python_param",)

    def read_settings(self) -> ProposalParameter:
        """`param_str` is YAML, but only ever a mapping to numbers and lists of them."""
        text = self.layer_param.python_param.param_str
        parts = _KEY.split(text)
        given = {key: _PUNCTUATION.sub(" ", value).split() for key, value in zip(parts[1::2], parts[2::2])}
        try:
            if text.strip("{} \n") and not given:
                raise ValueError
            (stride,) = map(int, given.get("feat_stride", [16]))
            ratios, scales = (list(map(float, given.get(key, []))) for key in ("ratios", "scales"))
            param = ProposalParameter(feat_stride=stride, ratio=ratios, scale=scales)
        except ValueError:
            raise self.error(f"expected a whole feat_stride and lists of scales and ratios, found {text!r}") from None
        if self.phase == TRAIN:
            param.pre_nms_topn, param.post_nms_topn = 12000, 2000
        return param


def proposal_for_python_layer(layer_param: LayerParameter) -> Layer:
    """What stands in for py-faster-rcnn's `rpn.proposal_layer.ProposalLayer`, with that project's defaults."""
    return _PythonProposalLayer(layer_param)
