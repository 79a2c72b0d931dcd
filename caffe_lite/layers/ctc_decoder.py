"""From a text recogniser's scores to its labels."""

import math

import numpy as np

from caffe_lite import ops
from caffe_lite.core.registry import register_layer
from caffe_lite.layer import Blobs
from caffe_lite.layers.base import OpsLayer
from caffe_lite.ops import Value
from caffe_lite.support.shapes import checked_count


def _differs(x: Value, other: Value | float) -> Value:
    """1 or 0, for whole numbers."""
    return ops.at_most(abs(x - other), 1)


def _running_total(x: Value) -> Value:
    """Along axis 1 of (N, T)."""
    return ops.total(x.unsqueeze(1) * np.tri(x.shape[1]), [2]).reshape(x.shape)


@register_layer("CTCGreedyDecoder")
class CTCGreedyDecoderLayer(OpsLayer):
    """Takes each step's best class from scores (T, N, classes), merges repeats and drops blanks.

    The top is (N, T, 1, 1), filled up with -1. A second bottom (T, N) ends each sequence before its first 0 after the
    first step, and allows a second top: minus the sum of the best scores. Unless `blank_index` says otherwise, the
    blank is the last class with such a bottom (OpenVINO), and the first without (caffe_ocr).
    """

    bottoms = tops = (1, 2)
    origin = "caffe_ocr, OpenVINO"
    parameters = ("ctc_decoder_param",)
    chooses_labels = True

    def Reshape(self, bottom: Blobs, top: Blobs) -> None:
        self.require_axes(bottom[0], 3, 4)
        steps, streams, classes, *rest = bottom[0].shape
        if min(steps, classes) < 1 or rest not in ([], [1]) or self.blank(bottom) >= classes:
            raise self.error(
                f"expected scores of shape (T, N, classes) that include the blank, found {bottom[0].shape}"
            )
        if len(bottom) > 1 and (bottom[1].shape[:2], bottom[1].count) != ((steps, streams), steps * streams):
            raise self.error(
                f"expected indicators of shape {(steps, streams)}, found {bottom[1].shape}. "
                "Scoring against labels is for training: leave them out"
            )
        if len(top) > len(bottom):
            raise self.error("a second top needs a second bottom")
        checked_count((streams, steps, steps))
        for blob, length in zip(top, (steps, 1)):
            blob.reshape(streams, length, 1, 1)

    def blank(self, bottom: Blobs) -> int:
        param = self.layer_param.ctc_decoder_param
        index = param.blank_index if param.HasField("blank_index") or len(bottom) > 1 else 0
        return index if index >= 0 else bottom[0].shape[2] - 1

    def Forward_cpu(self, bottom: Blobs, top: Blobs) -> None:
        steps, streams, classes = bottom[0].shape[:3]
        scores = bottom[0].value.reshape((steps, streams, classes)).permute(1, 0, 2)
        best = ops.maximum(scores, [2])
        first_best = ops.maximum(ops.where(scores >= best, -np.arange(classes), -math.inf), [2])
        labels = abs(first_best).reshape((streams, steps))
        kept = _differs(labels, self.blank(bottom))
        if self.layer_param.ctc_decoder_param.ctc_merge_repeated:
            kept = kept * _differs(labels + 1, ops.pad(labels + 1, (0, 1), labels.shape))
        if len(bottom) > 1:
            indicators = bottom[1].value.reshape((steps, streams)).permute(1, 0)
            ends = ops.where(abs(indicators) > 0, 0, np.arange(steps) > 0)
            goes_on = 1 - _differs(_running_total(ends), 0)
            kept = kept * goes_on
            for blob in top[1:]:
                blob.value = ops.total(best.reshape(labels.shape) * goes_on, [1], -1).reshape(blob.shape)
        places = (_running_total(kept) * kept).unsqueeze(1)  # from 1, and 0 for a label that is dropped
        is_at = abs(places - np.arange(1, steps + 1)[:, None]) < 0.5
        top[0].value = (ops.total(ops.where(is_at, labels.unsqueeze(1) + 1, 0), [2]) - 1).reshape(top[0].shape)
