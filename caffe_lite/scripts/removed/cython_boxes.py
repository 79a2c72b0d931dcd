"""The functions that Fast R-CNN and its descendants compile with Cython. A box is its first and last pixels."""

import numpy as np

from caffe_lite.cpu.boxes import Suppression, just_below, select_boxes


def gpu_nms(dets: np.ndarray, thresh: float, device_id: int = 0) -> list[int]:
    """The rows to keep, best first. A row is a box and its score."""
    rules = Suppression(thresh, border=1, gap=1)
    return select_boxes(dets[None, :, 4:5], dets[None, :, None, :4], rules).boxes.tolist()


def cpu_nms(dets: np.ndarray, thresh: float) -> list[int]:
    """This one also drops a box whose overlap equals the threshold."""
    return gpu_nms(dets, just_below(thresh))


nms = cpu_nms


def bbox_overlaps(boxes: np.ndarray, query_boxes: np.ndarray) -> np.ndarray:
    """Intersection over union, for each box and each query."""
    left, right = boxes[:, None, :4], query_boxes[None, :, :4]
    sides = np.minimum(left[..., 2:], right[..., 2:]) - np.maximum(left[..., :2], right[..., :2]) + 1
    shared = sides.clip(0).prod(-1)
    areas = [(box[..., 2:] - box[..., :2] + 1).prod(-1) for box in (left, right)]
    return np.divide(shared, areas[0] + areas[1] - shared, out=np.zeros(shared.shape), where=shared > 0)
