"""Boxes from a net that ends in SSD's or YOLO's DetectionOutput, and a picture of them."""

import colorsys
import os
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from caffe_lite.errors import CaffeError
from caffe_lite.formats import images
from caffe_lite.formats.streams import writing
from caffe_lite.net import Net
from caffe_lite.proto.caffe_pb2 import LayerParameter
from caffe_lite.support.files import PathLike
from caffe_lite.tools.forwarding import forward
from caffe_lite.tools.preprocessing import Preprocessing, is_npy
from caffe_lite.tools.running import input_name

_GOLDEN_TURN = 0.618  # hues this far apart stay distinct for any number of classes


class Detection(NamedTuple):
    number: int  # of the class
    label: str | None
    score: float
    box: tuple[float, ...]  # left, top, right and bottom: in pixels of the upright image, or from 0 to 1 for a .npy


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


def detect(
    net: Net,
    file: PathLike,
    preprocessing: Preprocessing | None = None,
    *,
    labels: Mapping[int, str] | None = None,
    threshold: float = 0.5,
) -> list[Detection]:
    """The boxes in one image that score at least `threshold`, best first, cut to the part that the net saw."""
    param, preprocessing = _output_layer(net), preprocessing or Preprocessing()
    rows = forward(net, {None: [file]}, preprocessing, param.top[:1])[param.top[0]].reshape(-1, 7)
    shape = net.blobs[input_name(net)].shape
    if shape[0] != 1:
        raise CaffeError(f"{file}: expected one image, found {shape[0]}")
    rows = rows[(rows[:, 1] >= 0) & (rows[:, 2] >= threshold)]
    rows = rows[np.argsort(-rows[:, 2], kind="stable")]
    corners = rows[:, 3:].astype(float).reshape(-1, 2, 2)
    if not param.detection_output_param.normalized_bbox:
        corners /= (shape[3], shape[2])
    corners = corners.clip(0, 1)
    if not is_npy(file):
        top, left, height, width = preprocessing.for_input(shape).window(*images.read_image(file).shape[:2])
        corners = corners * (width, height) + (left, top)
    return [
        Detection(int(number), (labels or {}).get(int(number)), float(score), tuple(box.ravel().tolist()))
        for (number, score), box in zip(rows[:, 1:3], corners)
    ]


def draw_detections(file: PathLike, detections: Sequence[Detection], target: PathLike) -> None:
    """Write the image with its boxes, in the format that the target's name gives."""
    from PIL import Image, ImageDraw, ImageFont

    kind = Image.registered_extensions().get(os.path.splitext(target)[1].lower())
    if kind not in Image.SAVE:
        raise CaffeError(f"{target}: expected the name of a picture, such as boxes.png or boxes.jpg")
    picture = Image.fromarray(images.read_image(file))
    pen, unit = ImageDraw.Draw(picture), max(2, round(min(picture.size) / 250))
    font = ImageFont.load_default(7 * unit)
    for number, label, score, (left, top, right, bottom) in reversed(detections):  # the best ends up on top
        if not (left <= right and top <= bottom):
            continue
        colour = tuple(round(255 * part) for part in colorsys.hsv_to_rgb((number - 0.5) * _GOLDEN_TURN % 1, 0.75, 1))
        pen.rectangle((left, top, right, bottom), outline=colour, width=unit)
        caption = " ".join(f"{(label or f'class {number}')[:60]}: {score:.0%}".split())
        width, height = (side + 2 * unit for side in pen.textbbox((0, 0), caption, font)[2:])
        x, y = max(min(left, picture.width - width), 0), top - height if top >= height else top
        pen.rectangle((x, y, x + width, y + height), fill=colour)
        pen.text((x + unit, y), caption, "black", font)
    with writing(target) as stream:
        picture.save(stream, kind, quality=92)  # type: ignore[arg-type]
