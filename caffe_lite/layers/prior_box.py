"""SSD's default boxes. They depend on shapes alone, so a recorded pass holds them as constants."""

import math
from collections.abc import Sequence

import numpy as np

from caffe_lite import ops
from caffe_lite.core.registry import register_layer
from caffe_lite.layer import Blobs, Layer
from caffe_lite.layers.base import OpsLayer
from caffe_lite.support.shapes import Shape

_SAME_RATIO = 1e-6
_FACEBOXES_MOVES: dict[float, list[int]] = {32: [-16, -8, 0, 8], 64: [-16, 0]}
_LONGEST_LIST = 1000  # lists multiply, and their product is made before any blob's limit applies


def check_anchor_list(layer: Layer, field: str, values: Sequence[float]) -> None:
    if len(values) > _LONGEST_LIST:
        raise layer.error(f"expected {field} {_LONGEST_LIST:,} times at most, found {len(values):,}")
    for value in values:
        layer.require_positive(**{field: value})


@register_layer("PriorBox", "PriorBoxClustered")
class PriorBoxLayer(OpsLayer):
    """The bottoms are a map and the image. The top is (1, 2, 4 * boxes): corners over the image size, then variances.

    Boxes come from `min_size`, `max_size` and `aspect_ratio`, or are listed by `width` and `height`.
    TextBoxes has each again half a cell lower. FaceBoxes has 16 of the size 32 and 4 of the size 64 in each cell.
    """

    bottoms = (1, 2)
    origin = "SSD, FaceBoxes, TextBoxes"
    other_origins = {"PriorBoxClustered": "OpenVINO"}
    parameters = ("prior_box_param",)

    def LayerSetUp(self, bottom: Blobs, top: Blobs) -> None:
        self.param = param = self.layer_param.prior_box_param
        for field in ("min_size", "max_size", "aspect_ratio", "variance", "width", "height"):
            check_anchor_list(self, field, getattr(param, field))
        if len(param.variance) not in (0, 1, 4):
            raise self.error(f"expected one variance or four, found {len(param.variance)}")
        self.sizes = self._listed_sizes() if param.width or param.height else self._derived_sizes()
        if len(param.offset_w) != len(param.offset_h) or (param.offset_w and param.HasField("offset")):
            raise self.error("give either offset, or as many offset_h as offset_w")
        self.offsets = list(zip(param.offset_w, param.offset_h)) or [(param.offset, param.offset)]
        if param.fork == param.TEXTBOXES:
            self.offsets = [(x, y + lower) for x, y in self.offsets for lower in (0, 0.5)]
        self.moves = [(0, 0)] * len(self.sizes)  # of each size from the centre, in pixels
        if param.fork == param.FACEBOXES:
            self._spread_squares()
        self.clips = param.clip or (param.fork == param.TEXTBOXES and not param.HasField("clip"))
        self.image, self.step = (self._pair("img_size", "img"), self._pair("step", "step"))
        if self.image is None and len(bottom) < 2:
            raise self.error("expected the image as a second bottom, or img_size")

    def _pair(self, field: str, prefix: str) -> tuple[float, float] | None:
        """A setting for x and for y, if it is given."""
        sides = [f"{prefix}_w", f"{prefix}_h"]
        if not any(map(self.param.HasField, sides)):
            sides = [field, field]
            if not self.param.HasField(field):
                return None
        elif self.param.HasField(field):
            raise self.error(f"give either {field}, or both {sides[1]} and {sides[0]}")
        x, y = (getattr(self.param, side) for side in sides)
        self.require_positive(**dict(zip(sides, (x, y))))
        return x, y

    def _listed_sizes(self) -> list[tuple[float, float]]:
        param = self.param
        if len(param.width) != len(param.height) or param.min_size or param.max_size or param.aspect_ratio:
            raise self.error("expected as many height as width, and then no min_size, max_size or aspect_ratio")
        return list(zip(param.width, param.height))

    def _derived_sizes(self) -> list[tuple[float, float]]:
        param, ratios = self.param, [1.0]
        if not param.min_size or len(param.max_size) not in (0, len(param.min_size)):
            raise self.error("expected at least one min_size, and a max_size for each or for none")
        for ratio in param.aspect_ratio:
            if all(abs(ratio - known) >= _SAME_RATIO for known in ratios):
                ratios += [ratio, 1 / ratio] if param.flip else [ratio]
        sizes: list[tuple[float, float]] = []
        for index, side in enumerate(map(int, param.min_size)):  # SSD cuts both sizes to whole numbers
            sizes.append((side, side))
            for larger in param.max_size[index : index + 1]:
                if larger <= param.min_size[index]:
                    raise self.error(f"max_size {larger} must be above min_size {param.min_size[index]}")
                sizes.append((math.sqrt(side * int(larger)),) * 2)
            sizes += [(side * math.sqrt(ratio), side / math.sqrt(ratio)) for ratio in ratios[1:]]
        return sizes

    def _spread_squares(self) -> None:
        """FaceBoxes also makes the square of each `min_size` a pixel smaller."""
        each = len(self.sizes) // max(len(self.param.min_size), 1)
        sizes, self.sizes, self.moves = self.sizes, [], []
        for index, (width, height) in enumerate(sizes):
            is_first = index % each == 0
            steps = _FACEBOXES_MOVES.get(width, [0]) if is_first else [0]
            self.moves += [(x, y) for y in steps for x in steps]
            self.sizes += [(width - is_first, height - is_first)] * len(steps) ** 2

    def Reshape(self, bottom: Blobs, top: Blobs) -> None:
        for blob in bottom:
            self.require_axes(blob, 4)
            self.require_positive(height=blob.height, width=blob.width)
        top[0].reshape(1, 2, 4 * bottom[0].height * bottom[0].width * len(self.sizes) * len(self.offsets))

    def priors(self, shapes: Sequence[Shape]) -> np.ndarray:
        """The top for bottoms of these shapes."""
        height, width = shapes[0][2:]
        image = np.array(self.image or shapes[1][:1:-1], float)
        cells = np.stack(np.meshgrid(np.arange(width), np.arange(height)), axis=-1).reshape(-1, 1, 1, 2)
        centres = (cells + self.offsets) * (self.step or image / (width, height)) + np.array(self.moves)[:, None]
        reach = np.array(self.sizes)[:, None] / 2
        priors = np.empty((2, height * width, len(self.sizes), len(self.offsets), 4), np.float32)
        with np.errstate(over="ignore"):
            priors[0, ..., :2], priors[0, ..., 2:] = ((centres - reach) / image, (centres + reach) / image)
        if self.clips:
            priors[0] = priors[0].clip(0, 1)
        priors[1] = list(self.param.variance) or 0.1
        return priors.reshape(1, 2, -1)

    def Forward_cpu(self, bottom: Blobs, top: Blobs) -> None:
        top[0].value = ops.constant(self.priors([blob.shape for blob in bottom]))
