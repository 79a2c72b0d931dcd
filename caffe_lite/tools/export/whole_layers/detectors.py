"""The layers that end a detector: each decodes its boxes, and leaves the choice among them to `suppression`."""

from collections.abc import Callable

import numpy as np

from caffe_lite.layers.detection_output import DetectionOutputLayer
from caffe_lite.layers.yolo import YoloDetectionOutputLayer, YoloLayer, Yolov3DetectionOutputLayer
from caffe_lite.proto.caffe_pb2 import PriorBoxParameter
from caffe_lite.tools.export.graph import Wire, floats, integers
from caffe_lite.tools.export.whole_layers.base import LayerSite, whole_layer
from caffe_lite.tools.export.whole_layers.free_sizes import cells_of, width_and_height
from caffe_lite.tools.export.whole_layers.suppression import detections, rank


@whole_layer.register
def _ssd(layer: DetectionOutputLayer, site: LayerSite) -> Wire:
    param = layer.param
    scores = _by_box(site.bottom[1], param.num_classes)
    if layer.refinements:
        _, objectness = _by_box(site.bottom[3], 2).halves()
        scores = objectness.op("Less", param.objectness_score).op("Where", 0.0, scores)
    ranking = rank(scores.transpose(0, 2, 1), param.num_classes, layer.rules)

    def of_priors(channel: int) -> Wire:
        return (
            site.bottom[2].slice({0: (0, 1), 1: (channel, channel + 1)}).reshape(None, 4).op("GatherND", ranking.boxes)
        )

    if param.share_location:
        offsets = ranking.pick(_by_box(site.x, 4))
    else:
        offsets = ranking.pick(_by_box(site.x, layer.located, 4).transpose(0, 2, 1, 3), is_by_class=True)
    moves = [ranking.pick(_by_box(first, 4)) for first in site.bottom[4:]]
    corners, variances = of_priors(0), 1.0 if param.variance_encoded_in_target else of_priors(1)
    for step in *moves, offsets:
        corners = _decoded(corners, step.times(variances), param.code_type, layer.rules.border)
    if param.clip:
        limits = 1.0 if param.normalized_bbox else site.bottom[3].sizes(3, 2, 3, 2).to_float() - 1.0
        corners = corners.op("Max", 0.0).op("Min", limits)
    return detections(ranking, floats(range(param.num_classes))[:, None, None], corners, layer.rules)


def _by_box(x: Wire, *each: int) -> Wire:
    return x.op("Reshape", integers(0, -1, *each))


def _decoded(priors: Wire, offsets: Wire, code_type: int, border: float) -> Wire:
    if code_type == PriorBoxParameter.CORNER:
        return priors + offsets
    near, far = priors.halves()
    size = far - near + border
    if code_type == PriorBoxParameter.CORNER_SIZE:
        return priors + offsets * size.join(size)
    shift, growth = offsets.halves()
    centre, reach = near + 0.5 * size + shift * size, 0.5 * size * growth.op("Exp")
    return (centre - reach).join(centre + reach)


@whole_layer.register
def _yolo_v2(layer: YoloDetectionOutputLayer, site: LayerSite) -> Wire:
    return _yolo(layer, site, lambda logits: _largest(logits.op("Softmax", axis=3)))


@whole_layer.register
def _yolo_v3(layer: Yolov3DetectionOutputLayer, site: LayerSite) -> Wire:
    return _yolo(layer, site, lambda logits: _sigmoid(_largest(logits)))


def _yolo(layer: YoloLayer, site: LayerSite, best_class_share: Callable[[Wire], Wire]) -> Wire:
    def boxes_of(x: Wire, anchors: np.ndarray) -> Wire:
        """(images, boxes, 6): the score, the label and the corners."""
        cells = x.op("Reshape", integers(0, len(anchors), 5 + layer.param.num_classes, -1)).transpose(0, 3, 1, 2)
        parts = integers(2, 2, 1, layer.param.num_classes)
        shift, growth, objectness, logits = site.graph.node("Split", [cells, parts], 4, axis=3)
        centres, reach = cells_of(x) + _sigmoid(shift), growth.op("Exp") * floats(anchors / 2)
        corners = [corner / width_and_height(x) for corner in (centres - reach, centres + reach)]
        labels = logits.op("ArgMax", axis=3).to_float() + 1.0
        return _by_box((_sigmoid(objectness) * best_class_share(logits)).join(labels, *corners), 6)

    boxes = site.graph.op("Concat", *map(boxes_of, site.bottom, layer.anchors), axis=1)
    ranking = rank(boxes.slice({2: (0, 1)}).transpose(0, 2, 1), 1, layer.rules)
    ranked = ranking.pick(boxes)
    return detections(ranking, ranked.slice({3: (1, 2)}), ranked.slice({3: (2, 6)}), layer.rules)


def _largest(x: Wire) -> Wire:
    return x.op("ReduceMax", axes=[3])


def _sigmoid(x: Wire) -> Wire:
    """ONNX Runtime's Sigmoid is too coarse near 0 to keep small scores in their order."""
    return 1.0 / (1.0 + x.op("Neg").op("Exp"))
