"""Boxes from a net that ends in SSD's or YOLO's DetectionOutput, and a picture of them."""

import functools
import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw

from caffe_lite.errors import CaffeError
from caffe_lite.formats.images import ImageSource, read_image
from caffe_lite.formats.targets import PICTURE, check_target
from caffe_lite.net import Net
from caffe_lite.proto.caffe_pb2 import LayerParameter
from caffe_lite.support.files import PathLike
from caffe_lite.tools.answers import pictures
from caffe_lite.tools.labels import by_class
from caffe_lite.tools.preprocessing import Preprocessing
from caffe_lite.tools.streaming.task import Frame, Task, batch_of, pixels_of


class Detection(NamedTuple):
    """`box` is left, top, right and bottom: in pixels of the upright image, or from 0 to 1 for a .npy."""

    number: int  # of the class
    label: str | None
    score: float
    box: tuple[float, ...]


def _output_layer(net: Net) -> LayerParameter:
    for layer in reversed(net.internals.wiring.layers):
        if layer.type.endswith("DetectionOutput"):
            return layer.layer_param
    two_stage = any("ROI" in layer.type or layer.type == "Proposal" for layer in net.internals.wiring.layers)
    kind = "is a two-stage detector, like Faster R-CNN" if two_stage else "has no DetectionOutput layer"
    raise CaffeError(f"the net {kind}, so its boxes are left for the caller to decode: forward gives its raw outputs")


def classes_of(net: Net) -> tuple[int, int | None]:
    """How many class numbers there are, and which is the background. YOLO's layers count their classes from 1."""
    param = _output_layer(net)
    if param.type == "DetectionOutput":
        background = param.detection_output_param.background_label_id
        return param.detection_output_param.num_classes, background if background >= 0 else None
    is_v3 = param.type.startswith("Yolov3")
    return (param.yolov3_detection_output_param if is_v3 else param.yolo_detection_output_param).num_classes + 1, 0


class Detecting(Task[list[Detection]]):
    def __init__(self, net: Net, preprocessing: Preprocessing | None, threshold: float = 0.5) -> None:
        self.param = _output_layer(net)
        super().__init__(net, preprocessing, self.param.top[0])
        self.names: Mapping[int, str] = {}
        self.threshold = threshold

    def run(self, frame: Frame) -> list[Detection]:
        batch = batch_of(frame)
        if len(batch) != 1:
            raise CaffeError(f"{frame.path}: expected one image, found {len(batch)}")
        rows = self.infer(batch).reshape(-1, 7)
        rows = rows[(rows[:, 1] >= 0) & (rows[:, 2] >= self.threshold)]
        rows = rows[np.argsort(-rows[:, 2], kind="stable")]
        corners = rows[:, 3:].astype(float).reshape(-1, 2, 2)
        if not self.param.detection_output_param.normalized_bbox:
            corners /= (batch.shape[3], batch.shape[2])
        corners = corners.clip(0, 1)
        if frame.pixels is not None:
            top, left, height, width = self.preprocessing.window(*frame.pixels.shape[:2])
            corners = corners * (width, height) + (left, top)
        return [
            Detection(int(number), self.names.get(int(number)), score, tuple(box))
            for (number, score), box in zip(rows[:, 1:3].tolist(), corners.reshape(-1, 4).tolist())
        ]

    def draw(self, frame: Frame, finding: list[Detection]) -> np.ndarray:
        return _with_boxes(pixels_of(frame), finding)


def detect(
    net: Net,
    file: ImageSource,
    preprocessing: Preprocessing | None = None,
    *,
    labels: Mapping[int, str] | None = None,
    threshold: float = 0.5,
) -> list[Detection]:
    """The boxes in one image that score at least `threshold`, best first, cut to the part that the net saw."""
    task = Detecting(net, preprocessing, threshold)
    task.names = by_class(labels or {}, *classes_of(net))
    return task.run(task.read(file))


def draw_detections(file: ImageSource, detections: Sequence[Detection], target: PathLike) -> None:
    """Write the image with its boxes, in the format that the target's name gives."""
    check_target(target, PICTURE, inputs=[file, getattr(file, "name", None)])
    pictures.save_picture(_with_boxes(read_image(file), detections), target)


def _with_boxes(pixels: np.ndarray, detections: Sequence[Detection]) -> np.ndarray:
    picture = Image.fromarray(pixels)
    pen, unit = ImageDraw.Draw(picture), pictures.unit_of(picture)
    for number, label, score, (left, top, right, bottom) in reversed(detections):  # the best ends up on top
        if not (left <= right and top <= bottom):
            continue
        pen.rectangle((left, top, right, bottom), outline=pictures.colour_of(number), width=unit)
        tag = _tag(number, label, f"{score:.0%}", unit)
        x = max(min(left, picture.width - tag.width), 0)
        y = top - tag.height if top >= tag.height else top
        picture.paste(tag, (int(x), int(y)))
    return np.asarray(picture)


@functools.lru_cache(maxsize=256)  # in a video, lettering takes longer than a small detector does
def _tag(number: int, label: str | None, score: str, unit: int) -> Image.Image:
    name, font = pictures.class_caption(number, label, 7 * unit)
    caption = f"{name}: {score}"
    _, _, width, height = map(math.ceil, font.getbbox(caption))
    tag = Image.new("RGB", (width + 2 * unit, height + 2 * unit), pictures.colour_of(number))
    ImageDraw.Draw(tag).text((unit, 0), caption, "black", font)
    return tag
