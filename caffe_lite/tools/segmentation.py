"""A class for each pixel of an image, and a picture of them."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw

from caffe_lite.errors import CaffeError
from caffe_lite.formats.images import ImageSource, resize_nearest
from caffe_lite.net import Net
from caffe_lite.tools.answers import pictures
from caffe_lite.tools.answers.geometry import Geometry
from caffe_lite.tools.answers.naming import GivenLabels, names_for
from caffe_lite.tools.answers.outputs import card_for, chosen_blob, maker_of, output_keys
from caffe_lite.tools.cards.keys import Segments
from caffe_lite.tools.preprocessing import Preprocessing
from caffe_lite.tools.streaming.task import Frame, Task, batch_of, pixels_of

_OPACITY = 140  # of 255
_PANEL = 0, 0, 0, 176  # behind the legend
_MOST_CLASSES = 1 << 16  # that a PNG can number


class Region(NamedTuple):
    """A class by its number, its name if there are labels, and its share of the image's pixels."""

    number: int
    label: str | None
    share: float


class Segmentation(NamedTuple):
    """`labels` has the class of each pixel of the upright image, or 0 for none. `regions` start with the largest."""

    labels: np.ndarray
    regions: list[Region]


class Segmenting(Task[Segmentation]):
    """The blob holds class numbers from an ArgMax, one mask, a Sigmoid's mask for each class, or scores that compete.

    Masks are numbered from 1, and a pixel that is in none has the class 0.
    """

    def __init__(
        self,
        net: Net,
        preprocessing: Preprocessing | None,
        labels: GivenLabels = None,
        blob: str | None = None,
        threshold: float | None = None,
    ) -> None:
        card = card_for(net, blob)
        keys = output_keys(card, Segments, blob)
        threshold = keys.threshold if threshold is None else threshold
        preferred = "ArgMax", "Softmax", "Sigmoid"
        super().__init__(net, preprocessing, chosen_blob(net, keys.blob, "the map of classes", preferred))
        self.label_map = lambda finding: finding.labels
        self.maker = maker_of(net, self.blob)
        self.geometry = Geometry(self.query, self.blob, self.image_shape)
        channels = self.geometry.shape_of(self.blob)[1]
        self.is_numbered = self.maker.type == "ArgMax"
        self.is_masks = not self.is_numbered and (channels == 1 or self.maker.type == "Sigmoid")
        if self.is_numbered:
            argmax = self.maker.layer_param.argmax_param
            if argmax.out_max_val or not argmax.HasField("axis") or argmax.axis not in (1, -3):
                raise CaffeError(f'"{self.blob}" holds no class for each pixel: choose the blob before it')
            channels = self.geometry.shape_of(self.maker.layer_param.bottom[0])[1]
        if threshold is not None and not self.is_masks:
            raise CaffeError(f'"{self.blob}" holds no masks, so a threshold has no meaning: the best class wins')
        is_score = self.maker.type in ("Convolution", "Deconvolution")  # as it would go into a Sigmoid
        self.threshold = (0 if is_score else 0.5) if threshold is None else threshold
        self.classes = channels + self.is_masks
        self.background = 0 if self.is_masks else None  # the class that a list of labels may leave out
        if self.classes > _MOST_CLASSES:
            raise CaffeError(f'"{self.blob}" has {self.classes:,} classes; the limit is {_MOST_CLASSES:,}')
        self.names = names_for(card, labels, self.classes, self.background)

    def run(self, frame: Frame) -> Segmentation:
        size = pixels_of(frame).shape[:2]
        maps = self.infer(batch_of(frame))[0]
        if self.preprocessing.transpose:
            maps = maps.swapaxes(1, 2)
        labels = np.zeros(size, np.uint8 if self.classes <= 256 else np.uint16)
        covered = labels[self._covered_part(size)]
        covered[...] = resize_nearest(maps[0], *covered.shape) if self.is_numbered else self._winners(maps, covered)
        counts = sum(np.bincount(rows.ravel(), minlength=self.classes) for rows in np.array_split(labels, 16))
        shares = np.divide(counts, labels.size)
        present = [int(number) for number in np.argsort(-shares, kind="stable") if shares[number]]
        return Segmentation(labels, [Region(n, self.names.get(n), float(shares[n])) for n in present])

    def _covered_part(self, size: Sequence[int]) -> tuple[slice, ...]:
        """What the net saw of the image, without the border that unpadded convolutions lose."""
        top, left, height, width = self.preprocessing.window(*size)
        spans = []
        for start, length, axis in zip((top, left), (height, width), self.preprocessing.turned(*self.geometry.axes)):
            border = min(round(length * axis.border / axis.size), (length - 1) // 2)
            spans.append(slice(start + border, start + length - border))
        return tuple(spans)

    def _winners(self, maps: np.ndarray, like: np.ndarray) -> np.ndarray:
        """The scores are enlarged, not the classes, so that borders are smooth. One map at a time bounds the memory."""
        labels = np.zeros_like(like)
        best = np.full(like.shape, self.threshold if self.is_masks else -np.inf, np.float32)
        for channel in np.unique(maps.argmax(axis=0)):
            scores = np.asarray(Image.fromarray(maps[channel]).resize(like.shape[::-1], Image.Resampling.BILINEAR))
            labels[scores > best] = channel + self.is_masks
            np.fmax(best, scores, out=best)
        return labels

    def draw(self, frame: Frame, finding: Segmentation) -> np.ndarray:
        return draw_segmentation(pixels_of(frame), finding)


def segment(
    net: Net,
    file: ImageSource,
    preprocessing: Preprocessing | None = None,
    *,
    labels: Mapping[int, str] | None = None,
    blob: str | None = None,
    threshold: float | None = None,
) -> Segmentation:
    """The class of each pixel of an image, and each class's share. `threshold` is for a net that gives masks."""
    task = Segmenting(net, preprocessing, labels, blob, threshold)
    return task.run(task.read(file))


def draw_segmentation(pixels: np.ndarray, segmentation: Segmentation) -> np.ndarray:
    """The image, tinted by class, with a legend. The class 0, which is mostly the background, is left clear."""
    labels, regions = segmentation
    colours = np.array([(*pictures.colour_of(number), _OPACITY) for number in range(int(labels.max()) + 1)], np.uint8)
    colours[0] = 0
    picture, tint = Image.fromarray(pixels), Image.fromarray(colours[labels])
    picture.paste(tint, mask=tint)
    _draw_legend(picture, regions)
    return np.asarray(picture)


def _draw_legend(picture: Image.Image, regions: Sequence[Region]) -> None:
    """In the top left corner, so that the picture keeps the image's size. It takes at most half the height."""
    pen, unit = ImageDraw.Draw(picture, "RGBA"), pictures.unit_of(picture)
    line, size = 9 * unit, 6 * unit
    room = max(picture.height // (2 * line), 1)
    shown = regions if len(regions) <= room else regions[: max(room - 1, 1)]
    lines = []
    for number, label, share in shown:
        name, font = pictures.class_caption(number, label, size)
        lines.append((f"{name}: {share:.1%}", font))
    if len(shown) < min(len(regions), room):
        lines.append((f"and {len(regions) - len(shown)} more", pictures.font_for("", size)))
    width = max(pen.textlength(text, font) for text, font in lines)
    pen.rectangle((0, 0, line + width + 4 * unit, len(lines) * line + 2 * unit), fill=_PANEL)
    for row, (text, font) in enumerate(lines):
        pen.text((line + 2 * unit, row * line + 3 * unit // 2), text, "white", font)
    for row, region in enumerate(shown):
        left, top = 2 * unit, 2 * unit + row * line
        fill = pictures.colour_of(region.number) if region.number else None
        pen.rectangle((left, top, left + size, top + size), fill, outline="white")
