"""A net that ends in SSD's or YOLO's DetectionOutput has done the work itself."""

from caffe_lite.net import Arrays, Net
from caffe_lite.proto.caffe_pb2 import LayerParameter
from caffe_lite.tools.heads.head import Boxes, Head, Size


def output_layer_of(net: Net) -> LayerParameter | None:
    layers = reversed(net.internals.wiring.layers)
    return next((layer.layer_param for layer in layers if layer.type.endswith("DetectionOutput")), None)


class OutputLayerHead(Head):
    def __init__(self, layer: LayerParameter) -> None:
        self.blobs = layer.top[:1]
        self._is_in_pixels = not layer.detection_output_param.normalized_bbox
        if layer.type == "DetectionOutput":
            background = layer.detection_output_param.background_label_id
            self.classes = layer.detection_output_param.num_classes
            self.background = background if background >= 0 else None
        else:  # YOLO's layers count their classes from 1
            is_v3 = layer.type.startswith("Yolov3")
            self.classes = (
                layer.yolov3_detection_output_param if is_v3 else layer.yolo_detection_output_param
            ).num_classes + 1
            self.background = 0

    def decode(self, outputs: Arrays, size: Size, threshold: float) -> Boxes:
        rows = outputs[self.blobs[0]].reshape(-1, 7)
        rows = rows[rows[:, 1] >= 0]
        corners = rows[:, 3:].astype(float).reshape(-1, 2, 2)
        return Boxes(rows[:, 1], rows[:, 2], corners / size[::-1] if self._is_in_pixels else corners)
