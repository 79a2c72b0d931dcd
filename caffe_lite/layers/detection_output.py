"""SSD's last layer: from offsets, scores and priors to a list of detections."""

import math

import numpy as np

from caffe_lite.blob import Blob
from caffe_lite.core.registry import register_layer
from caffe_lite.cpu.boxes import Coding, Suppression, select_boxes
from caffe_lite.layer import MANY, Blobs, Layer

_TOUCHING = 1e-30  # in OpenCV, pixel boxes that share an edge intersect


def write_detections(top: Blob, rows: np.ndarray, images: int) -> None:
    """If the whole batch has nothing, each image gets a row of its index and six times -1."""
    if not len(rows):
        rows = np.full((images, 7), -1, np.float32)
        rows[:, 0] = np.arange(images)
    top.reshape(1, 1, *rows.shape)
    top.data[0, 0] = rows


def _best_of_each_image(rows: np.ndarray, most: int) -> np.ndarray:
    ranking = np.lexsort((-rows[:, 2], rows[:, 0]))
    ranks = np.arange(len(rows)) - np.searchsorted(rows[:, 0], rows[:, 0])
    return rows[np.sort(ranking[ranks < most])]


@register_layer("DetectionOutput")
class DetectionOutputLayer(Layer):
    """The top is (1, 1, rows, 7): image, label, score, x1, y1, x2, y2, ordered by image, label and falling score.

    RefineDet adds two bottoms: each prior's scores for background and object, and offsets that move it first.
    In OpenCV a fourth bottom is the image, whose size pixel boxes are clipped to.
    """

    bottoms = (3, 5)
    tops = 1
    origin = "SSD, RefineDet"
    parameters = ("detection_output_param",)
    chooses_boxes = True
    is_stateless = True
    lists_detections = True

    def LayerSetUp(self, bottom: Blobs, top: Blobs) -> None:
        self.param = param = self.layer_param.detection_output_param
        nms = param.nms_param
        self.require_positive(num_classes=param.num_classes)
        if not (nms.nms_threshold >= 0 and 0 < nms.eta <= 1):
            raise self.error(f"expected nms_threshold >= 0 and 0 < eta <= 1, found {nms.nms_threshold} and {nms.eta}")
        has_image = len(bottom) == 4 and bottom[3].num_axes == 4 and not param.HasField("objectness_score")
        self.refinements = 0 if has_image else len(bottom) - 3
        if param.clip and not param.normalized_bbox and not has_image:
            raise self.error("clipping pixel boxes needs the image as a fourth bottom")
        self.located = 1 if param.share_location else param.num_classes
        self.rules = Suppression(
            nms.nms_threshold,
            threshold=param.confidence_threshold if param.HasField("confidence_threshold") else -math.inf,
            considered=nms.top_k if nms.HasField("top_k") and nms.top_k >= 0 else math.inf,
            most=param.keep_top_k if param.keep_top_k >= 0 else math.inf,
            eta=nms.eta,
            border=0 if param.normalized_bbox else 1,
            gap=0 if param.normalized_bbox else _TOUCHING,
            background=param.background_label_id,
        )

    def Reshape(self, bottom: Blobs, top: Blobs) -> None:
        offsets, scores, priors = bottom[:3]
        self.require_axes(offsets, 1, MANY)
        channels = (1, 2) if self.param.variance_encoded_in_target else (2,)  # then the variances are not needed
        if (
            priors.num_axes < 3
            or not priors.shape[0]
            or priors.shape[1] not in channels
            or math.prod(priors.shape[2:]) % 4
        ):
            raise self.error(f"expected priors of shape (1, 2, 4 * boxes), found {priors.shape}")
        images, boxes = offsets.shape[0], math.prod(priors.shape[2:]) // 4
        expected = [("offsets", offsets, 4 * self.located), ("scores", scores, self.param.num_classes)]
        expected += zip(["objectness", "first offsets"][: self.refinements], bottom[3:], (2, 4))
        for what, blob, each in expected:
            if blob.shape[:1] != (images,) or math.prod(blob.shape[1:]) != boxes * each:
                raise self.error(
                    f"expected {what} of shape {(images, boxes * each)} for {boxes} priors, found {blob.shape}"
                )
        top[0].reshape(1, 1, 1, 7)

    def _clip(self, bottom: Blobs) -> tuple[float, float] | None:
        if not self.param.clip:
            return None
        return (1, 1) if self.param.normalized_bbox else (bottom[3].width - 1, bottom[3].height - 1)

    def Forward_cpu(self, bottom: Blobs, top: Blobs) -> None:
        param, images, priors = self.param, bottom[0].shape[0], bottom[2].data[0]
        priors = priors if len(priors) == 2 else np.concatenate([priors, priors])
        boxes = priors.size // 8
        scores = bottom[1].data.reshape(images, boxes, param.num_classes)
        if self.refinements:
            is_background = bottom[3].data.reshape(images, boxes, 2)[..., 1:] < param.objectness_score
            scores = np.where(is_background, np.float32(0), scores)
        moves = bottom[4].data if self.refinements > 1 else None
        coding = Coding(priors, param.code_type, not param.variance_encoded_in_target, self._clip(bottom), moves)
        rows, _ = select_boxes(scores, bottom[0].data.reshape(images, boxes, self.located, 4), self.rules, coding)
        if len(rows) > self.rules.most:
            rows = _best_of_each_image(rows, param.keep_top_k)
        write_detections(top[0], rows, images)
