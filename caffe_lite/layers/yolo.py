"""The last layers of MobileNet-YOLO's detectors."""

from typing import Any

import numpy as np

from caffe_lite.core.registry import register_layer
from caffe_lite.cpu.boxes import Suppression, just_below, select_boxes
from caffe_lite.layer import MANY, Blobs, Layer
from caffe_lite.layers.detection_output import write_detections


def _sigmoid(x: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(-x))


class YoloLayer(Layer):
    """Each bottom holds, for each anchor, maps of x, y, width, height, objectness and the classes.

    The top is as DetectionOutput's, with labels from 1 and each image's rows by falling score. A box has only its best
    class, and suppresses boxes of any class.
    """

    bottoms = (1, MANY)
    tops = 1
    origin = "MobileNet-YOLO"
    chooses_boxes = True
    is_stateless = True
    lists_detections = True
    param: Any
    threshold: float  # a score must be above it
    anchors: np.ndarray  # (bottoms, num_box, 2): widths and heights, in cells

    @property
    def rules(self) -> Suppression:
        return Suppression(just_below(self.param.nms_threshold), self.threshold)

    def best_class_share(self, logits: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def Reshape(self, bottom: Blobs, top: Blobs) -> None:
        self.require_positive(num_classes=self.param.num_classes, num_box=self.param.num_box)
        for blob in bottom:
            self.require_axes(blob, 4)
            expected = bottom[0].num, self.param.num_box * (5 + self.param.num_classes)
            if blob.shape[:2] != expected:
                raise self.error(f"expected bottoms whose shapes start with {expected}, found {blob.shape}")
        top[0].reshape(1, 1, 1, 7)

    def _candidates(self, maps: np.ndarray, anchors: np.ndarray) -> np.ndarray:
        """Rows of label, score and corners. Objectness bounds the score, so most cells are never decoded."""
        height, width = maps.shape[1:]
        maps = maps.reshape(len(anchors), 5 + self.param.num_classes, height, width)
        objectness = _sigmoid(maps[:, 4])
        y, x, anchor = np.nonzero(objectness.transpose(1, 2, 0) > self.threshold)
        cells = maps[anchor, :, y, x]
        centres, reach = np.column_stack([x, y]) + _sigmoid(cells[:, :2]), np.exp(cells[:, 2:4]) * anchors[anchor] / 2
        scores = objectness[anchor, y, x] * self.best_class_share(cells[:, 5:])
        corners = np.hstack([centres - reach, centres + reach]) / (width, height, width, height)
        return np.column_stack([cells[:, 5:].argmax(axis=1) + 1, scores, corners]).astype(np.float32)

    def Forward_cpu(self, bottom: Blobs, top: Blobs) -> None:
        rules, detections = self.rules, [np.empty((0, 7))]
        for image in range(bottom[0].num):
            with np.errstate(all="ignore"):
                found = np.vstack([self._candidates(x.data[image], own) for x, own in zip(bottom, self.anchors)])
            rows, boxes = select_boxes(found[None, :, 1:2], found[None, :, None, 2:], rules)
            rows[:, 0], rows[:, 1] = image, found[boxes, 0]
            detections.append(rows)
        write_detections(top[0], np.vstack(detections), bottom[0].num)


@register_layer("YoloDetectionOutput")
class YoloDetectionOutputLayer(YoloLayer):
    """YOLOv2: a softmax over the classes, and the same anchors, in cells, for every bottom."""

    parameters = ("yolo_detection_output_param",)

    def LayerSetUp(self, bottom: Blobs, top: Blobs) -> None:
        self.param = param = self.layer_param.yolo_detection_output_param
        if len(param.biases) != 2 * param.num_box or param.coords != 4:
            raise self.error(
                f"expected {2 * param.num_box} biases and 4 coords, found {len(param.biases)} and {param.coords}"
            )
        self.anchors = np.tile(np.reshape(param.biases, (-1, 2)), (len(bottom), 1, 1))
        self.threshold = just_below(param.confidence_threshold)

    def best_class_share(self, logits: np.ndarray) -> np.ndarray:
        return 1 / np.exp(logits - logits.max(axis=1, keepdims=True)).sum(axis=1)


@register_layer("Yolov3DetectionOutput")
class Yolov3DetectionOutputLayer(YoloLayer):
    """A sigmoid for each class. `mask` picks each bottom's anchors, in pixels, and `anchors_scale` is its stride."""

    parameters = ("yolov3_detection_output_param",)

    def LayerSetUp(self, bottom: Blobs, top: Blobs) -> None:
        self.param = param = self.layer_param.yolov3_detection_output_param
        mask, strides = list(param.mask), list(param.anchors_scale)[: len(bottom)]
        if (param.mask_group_num, len(strides), len(mask)) != (len(bottom), len(bottom), len(bottom) * param.num_box):
            raise self.error(f"expected a mask group of {param.num_box} and an anchors_scale for each bottom")
        if len(param.biases) % 2 or any(2 * anchor >= len(param.biases) for anchor in mask):
            raise self.error(f"expected a pair of biases for each anchor in the mask {mask}, found {len(param.biases)}")
        self.require_positive(anchors_scale=min(strides), num_box=param.num_box)
        pixels = np.reshape(param.biases, (-1, 2))[mask].reshape(len(bottom), -1, 2)
        self.anchors, self.threshold = pixels / np.reshape(strides, (-1, 1, 1)), param.confidence_threshold

    def best_class_share(self, logits: np.ndarray) -> np.ndarray:
        return _sigmoid(logits.max(axis=1))
