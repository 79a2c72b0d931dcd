"""The proposals of MS-CNN and Cascade R-CNN, and how the latter shares them out among its levels."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from caffe_lite.core.registry import register_layer
from caffe_lite.cpu.boxes import Suppression, select_boxes
from caffe_lite.layer import MANY, Blobs, Layer
from caffe_lite.layers.box_regression import offset_statistics

_WHEN_EMPTY = [0, 1, 1, 10, 10, 0]


class _BoxOutputLayer(Layer):
    """The top is (rows, 5, 1, 1): image, x1, y1, x2, y2, the best of each image first. A second top adds the score."""

    bottoms, tops = (1, MANY), (1, 2)
    is_stateless = True
    border: int  # what a box's width has beyond x2 - x1
    param: Any

    def candidates(self, bottom: Blobs) -> list[tuple[np.ndarray, np.ndarray]]:
        """For each map, scores (images, boxes) and corners (images, boxes, 4). Of equal scores, the first wins."""
        raise NotImplementedError

    def LayerSetUp(self, bottom: Blobs, top: Blobs) -> None:
        self.refuse_in_place(bottom, top)
        self.param = param = getattr(self.layer_param, self.parameters[0])
        self.require_positive(field_whr=param.field_whr, field_xyr=param.field_xyr)
        if param.nms_type in ("IOMU", "IOFU"):
            raise self.error(f'nms_type "{param.nms_type}" is not implemented; "IOU" is')
        self.mean, self.deviation = offset_statistics(self.layer_param.bbox_reg_param)
        self.rules = Suppression(
            param.iou_thr, considered=param.max_nms_num or math.inf, most=param.max_post_nms_num or math.inf,
            border=self.border,
        )  # fmt: skip

    def Reshape(self, bottom: Blobs, top: Blobs) -> None:
        for blob in bottom:
            self.require_axes(blob, 4)
        for blob, columns in zip(top, (5, 6)):
            blob.reshape(1, columns, 1, 1)

    def decoded(self, offsets: np.ndarray, fields: Sequence[Any], stride: int) -> tuple[np.ndarray, np.ndarray]:
        """From offsets (..., 4, H, W) and anchors' widths and heights: first corners and sizes, as (..., H, W, 2)."""
        offsets = np.moveaxis(offsets, -3, -1) * self.deviation + self.mean
        shift, stretch = 1 / self.param.field_xyr, math.log(self.param.field_whr)
        anchors = np.array(fields, np.float32)[..., None, None, :]
        cells = np.moveaxis(np.indices(offsets.shape[-3:-1], np.float32)[::-1], 0, -1)
        centres = offsets[..., :2].clip(-shift, shift) * anchors + (cells + 0.5) * stride
        sizes = anchors * np.exp(offsets[..., 2:].clip(-stretch, stretch))
        return centres - sizes / 2, sizes

    def Forward_cpu(self, bottom: Blobs, top: Blobs) -> None:
        with np.errstate(all="ignore"):
            scores, corners = (np.concatenate(parts, axis=1) for parts in zip(*self.candidates(bottom)))
            is_large = (corners[..., 2:] - corners[..., :2] + self.border >= self.param.min_size).all(axis=-1)
        scores = np.where(is_large & (scores >= self.param.fg_thr), scores, -np.inf)
        found = select_boxes(scores[..., None], corners[:, :, None], self.rules).rows[:, [0, 3, 4, 5, 6, 2]]
        for blob, columns, otherwise in zip(top, (5, 6), (_WHEN_EMPTY, [0] * 6)):
            rows = found if len(found) else np.array([otherwise])
            blob.reshape(len(rows), columns, 1, 1)
            blob.data[..., 0, 0] = rows[:, :columns]


def _extent(shape: Sequence[int], stride: int) -> np.ndarray:
    """The width and the height of the image that a map covers."""
    return np.array([shape[3] * stride, shape[2] * stride], np.float32)


def _flat(scores: np.ndarray, near: np.ndarray, far: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    shape = len(scores), math.prod(scores.shape[1:])
    return scores.reshape(shape), np.concatenate([near, far], axis=-1).reshape(*shape, 4)


@register_layer("BoxOutput")
class BoxOutputLayer(_BoxOutputLayer):
    """Each bottom is for one anchor: the classes' scores, the background's first, and then four offsets."""

    origin = "MS-CNN"
    parameters = ("box_output_param", "bbox_reg_param")
    border = 0

    def Reshape(self, bottom: Blobs, top: Blobs) -> None:
        super().Reshape(bottom, top)
        if not len(bottom) == len(self.param.field_w) == len(self.param.field_h) == len(self.param.downsample_rate):
            raise self.error(f"expected a field_w, a field_h and a downsample_rate for each of {len(bottom)} bottoms")
        if bottom[0].channels < 6 or any(blob.shape[:2] != bottom[0].shape[:2] for blob in bottom):
            raise self.error(f"expected maps of one batch and 6 or more channels, found {[b.shape for b in bottom]}")

    def candidates(self, bottom: Blobs) -> list[tuple[np.ndarray, np.ndarray]]:
        found = []
        for blob, width, height, stride in zip(
            bottom, self.param.field_w, self.param.field_h, self.param.downsample_rate
        ):
            x = blob.data
            near, sizes = self.decoded(x[:, -4:], (width, height), stride)
            near = np.maximum(near, 0)
            far = np.minimum(near + sizes, _extent(blob.shape, stride))
            found.append(_flat(x[:, 1:-4].max(axis=1) - x[:, 0], near, far))
        return [(scores[:, ::-1], corners[:, ::-1]) for scores, corners in found[::-1]]  # here the last wins a tie


@register_layer("BoxGroupOutput")
class BoxGroupOutputLayer(_BoxOutputLayer):
    """The bottoms come in pairs, with each image's anchors along axis 0: probabilities, the background's first, and
    offsets."""

    origin = "Cascade R-CNN"
    parameters = ("box_group_output_param", "bbox_reg_param")
    border = 1

    def Reshape(self, bottom: Blobs, top: Blobs) -> None:
        super().Reshape(bottom, top)
        groups = self.param.box_group_param
        if len(bottom) != 2 * len(groups) or any(not 0 < len(g.field_w) == len(g.field_h) for g in groups):
            raise self.error("expected a box_group_param for each two bottoms, with as many field_w as field_h")
        images = bottom[0].num // len(groups[0].field_w)
        for group, scores, offsets in zip(groups, bottom[::2], bottom[1::2]):
            expected = images * len(group.field_w), 4, scores.height, scores.width
            if offsets.shape != expected or scores.num != offsets.num or not scores.channels:
                raise self.error(f"expected offsets of shape {expected} beside {scores.shape}, found {offsets.shape}")

    def candidates(self, bottom: Blobs) -> list[tuple[np.ndarray, np.ndarray]]:
        found = []
        for group, scores, offsets in zip(self.param.box_group_param, bottom[::2], bottom[1::2]):
            fields = list(zip(group.field_w, group.field_h))
            by_image = scores.num // len(fields), len(fields)
            near, sizes = self.decoded(offsets.data.reshape(*by_image, *offsets.shape[1:]), fields, group.stride)
            far = np.minimum(near + sizes - 1, _extent(scores.shape, group.stride))
            found.append(_flat(1 - scores.data[:, 0].reshape(*by_image, *scores.shape[2:]), np.maximum(near, 0), far))
        return found


@register_layer("ScaleRoute")
class ScaleRouteLayer(Layer):
    """Keeps the rows of every bottom whose box, in the first, has a scale from `low_scale` up to `high_scale`.

    If none has, the nearest one is kept.
    """

    bottoms = tops = (1, MANY)
    origin = "Cascade R-CNN"
    parameters = ("scale_route_param",)
    is_stateless = True

    def LayerSetUp(self, bottom: Blobs, top: Blobs) -> None:
        self.refuse_in_place(bottom, top)
        self._check_arity("top", len(bottom), len(top))
        param = self.layer_param.scale_route_param
        bounds = {field.name: value for field, value in param.ListFields()}
        self.require_positive(**bounds)
        self.low = param.low_scale
        self.high = bounds.get("high_scale", math.inf)
        self.middle = math.prod(bounds.values()) ** (1 / len(bounds)) if bounds else 256

    def Reshape(self, bottom: Blobs, top: Blobs) -> None:
        if math.prod(bottom[0].shape[1:]) != 5 or any(blob.shape[:1] != bottom[0].shape[:1] for blob in bottom):
            raise self.error(
                f"expected boxes (rows, 5), and as many rows beside them; found {[b.shape for b in bottom]}"
            )
        for x, y in zip(bottom, top):
            y.reshape(1, x.channels, x.height, x.width)

    def Forward_cpu(self, bottom: Blobs, top: Blobs) -> None:
        boxes = bottom[0].data.reshape(-1, 5)
        with np.errstate(all="ignore"):
            spans = boxes[:, 3:] - boxes[:, 1:3]
            scales = np.sqrt(np.where(spans < 0, 0, spans + 1).prod(axis=1))
            kept = np.flatnonzero((scales >= self.low) & (scales < self.high))
            if not len(kept):
                kept = np.argsort(abs(np.log(scales / self.middle)), kind="stable")[:1]
        for x, y in zip(bottom, top):
            y.reshape(len(kept), x.channels, x.height, x.width)
            y.data[...] = x.data[kept].reshape(y.shape)
