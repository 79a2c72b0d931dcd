"""The boxes that a detector finds, and a picture of them."""

import functools
import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw

from caffe_lite.formats.images import ImageSource, read_image
from caffe_lite.formats.targets import PICTURE, check_target
from caffe_lite.net import Net
from caffe_lite.support.files import PathLike
from caffe_lite.tools.answers import pictures
from caffe_lite.tools.answers.naming import GivenLabels, names_for
from caffe_lite.tools.cards import card_of
from caffe_lite.tools.heads import head_of
from caffe_lite.tools.heads.head import Size
from caffe_lite.tools.preprocessing import Preprocessing
from caffe_lite.tools.streaming.task import Frame, Task, pixels_of, single_batch_of


class Detection(NamedTuple):
    """`box` is left, top, right and bottom: in pixels of the upright image, or from 0 to 1 for a .npy."""

    number: int  # of the class
    label: str | None
    score: float
    box: tuple[float, ...]


class DetectionWithPoints(NamedTuple):
    """A Detection from a net such as RetinaFace. Each of its `points` is an x and a y."""

    number: int
    label: str | None
    score: float
    box: tuple[float, ...]
    points: list[tuple[float, float]]


Found = Detection | DetectionWithPoints


class Detecting(Task[list[Found]]):
    def __init__(
        self, net: Net, preprocessing: Preprocessing | None, labels: GivenLabels = None, threshold: float = 0.5
    ) -> None:
        card = card_of(net)
        self.head = head = head_of(net, card.output)
        super().__init__(net, preprocessing, *head.blobs, also_fed=head.inputs)
        self.classes, self.background = head.classes, head.background
        self.names = names_for(card, labels, self.classes, self.background)
        self.threshold = threshold

    def prepare(self, frame: Frame) -> Frame:
        given = self.preprocessing.given
        size = self.head.size_for(self._seen_size(frame))
        if size is None or "size" in given or "resize" in given:
            return super().prepare(frame)
        preprocessing = self.preprocessing.with_parts(size=size).for_input(self.declared_shape)
        return frame._replace(batch=preprocessing.of_pixels(pixels_of(frame))[None])

    def _seen_size(self, frame: Frame) -> Size:
        return self.preprocessing.window(*pixels_of(frame).shape[:2])[2:]

    def run(self, frame: Frame) -> list[Found]:
        batch = single_batch_of(frame)
        size: Size = batch.shape[-2:]
        image = size if frame.pixels is None else self.preprocessing.turned(*self._seen_size(frame))
        outputs = self.query({self.input_name: batch} | self.head.inputs_for(size, image))
        boxes = self.head.decode(outputs, size, self.threshold)
        ranked = np.argsort(-boxes.scores, kind="stable")
        ranked = ranked[boxes.scores[ranked] >= self.threshold]

        def placed(places: np.ndarray) -> np.ndarray:
            pairs = places[ranked].astype(float)
            return self.in_pixels(frame, pairs[..., ::-1] if self.is_transposed(frame) else pairs)

        corners = placed(boxes.corners.clip(0, 1)).reshape(-1, 4).tolist()
        found = [
            Detection(int(number), self.names.get(int(number)), score, tuple(box))
            for number, score, box in zip(boxes.numbers[ranked], boxes.scores[ranked].tolist(), corners)
        ]
        if boxes.points is None:
            return [*found]
        return [
            DetectionWithPoints(*box, list(map(tuple, own))) for box, own in zip(found, placed(boxes.points).tolist())
        ]

    def draw(self, frame: Frame, finding: list[Found]) -> np.ndarray:
        return _with_boxes(pixels_of(frame), finding)


def detect(
    net: Net,
    file: ImageSource,
    preprocessing: Preprocessing | None = None,
    *,
    labels: Mapping[int, str] | None = None,
    threshold: float = 0.5,
) -> list[Found]:
    """The boxes in one image that score at least `threshold`, best first, cut to the part that the net saw."""
    task = Detecting(net, preprocessing, labels, threshold)
    return task.run(task.read(file))


def draw_detections(file: ImageSource, detections: Sequence[Found], target: PathLike) -> None:
    """Write the image with its boxes, in the format that the target's name gives."""
    check_target(target, PICTURE, inputs=[file, getattr(file, "name", None)])
    pictures.save_picture(_with_boxes(read_image(file), detections), target)


def _with_boxes(pixels: np.ndarray, detections: Sequence[Found]) -> np.ndarray:
    picture = Image.fromarray(pixels)
    pen, unit = ImageDraw.Draw(picture), pictures.unit_of(picture)
    for detection in reversed(detections):  # the best ends up on top
        number, label, score, (left, top, right, bottom) = detection[:4]
        if not (left <= right and top <= bottom):
            continue
        pen.rectangle((left, top, right, bottom), outline=pictures.colour_of(number), width=unit)
        if isinstance(detection, DetectionWithPoints):
            pictures.draw_dots(picture, detection.points, pictures.colour_of(number))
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
