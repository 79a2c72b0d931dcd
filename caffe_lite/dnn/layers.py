"""The layers that take more in OpenCV than in Caffe, or that only OpenCV has."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from caffe_lite.acl.layers.convolution import ACLConvolutionLayer
from caffe_lite.acl.layers.data_augmentation import ACLDataAugmentationLayer
from caffe_lite.acl.layers.eltwise import ACLEltwiseLayer
from caffe_lite.acl.layers.reshape import ACLReshapeLayer
from caffe_lite.acl.layers.scale import ACLScaleLayer
from caffe_lite.acl.operator import ACLOperator
from caffe_lite.core.masks import Bypass
from caffe_lite.dnn.custom import number
from caffe_lite.layer import Blobs, Layer
from caffe_lite.layers.proposal import ProposalLayer
from caffe_lite.layers.resample import ResizingLayer
from caffe_lite.layers.resize_nearest import scaled_size
from caffe_lite.ops import Value
from caffe_lite.ops.sampling import Taps, linear_taps, nearest_taps
from caffe_lite.proto.caffe_pb2 import LayerParameter
from caffe_lite.support.shapes import Shape


class Convolution(ACLConvolutionLayer):
    """The weights say how many groups there are."""

    def __init__(self, layer_param: LayerParameter, group_inputs: int) -> None:
        super().__init__(layer_param)
        self.group_inputs = group_inputs

    def group_count(self) -> int:
        groups, spare = divmod(self.inputs, self.group_inputs)
        return super().group_count() if spare or self.outputs % max(groups, 1) else groups


class Eltwise(ACLEltwiseLayer):
    """Any bottom may have one value for each channel of each image, and any operation works in place."""

    not_in_place = ()

    def lined_up(self, shapes: list[Shape]) -> list[Shape]:
        whole = max(shapes, key=math.prod)
        is_gate = [len(shape) > 1 and shape[:2] == whole[:2] and math.prod(shape[2:]) == 1 for shape in shapes]
        lined = super().lined_up([whole if gate else shape for shape, gate in zip(shapes, is_gate)])
        return [whole[:2] + (1,) * len(whole[2:]) if gate else shape for shape, gate in zip(lined, is_gate)]

    def Reshape(self, bottom: Blobs, top: Blobs) -> None:
        super().Reshape(sorted(bottom, key=lambda blob: -blob.count), top)


class Scale(ACLScaleLayer):
    """A second bottom covers as many axes as its count fills, whatever its own shape."""

    def given_shape(self, bottom: Blobs) -> Shape:
        shape, count = bottom[0].shape[self.axis :], bottom[1].count
        fitting = (shape[:end] for end in range(len(shape) + 1) if math.prod(shape[:end]) == count)
        return next(fitting, bottom[1].shape)


class Reshape(ACLReshapeLayer):
    """Sizes that are all spelled out replace only the last axes that they fill, so a larger batch passes through."""

    def replaced_axes(self, shape: Shape) -> tuple[int, int]:
        first, end = super().replaced_axes(shape)
        asked = self.layer_param.reshape_param.shape.dim
        if min(asked, default=0) <= 0:
            return first, end
        starts = [*range(first, end), *reversed(range(first))]
        return next((start for start in starts if math.prod(shape[start:end]) == math.prod(asked)), first), end


class Proposal(ProposalLayer):
    """Rows of zeros fill its tops up to `post_nms_topn`, and the image's zoom may be left out."""

    least_info = 2

    def top_rows(self, found: int) -> int:
        return max(found, self.param.post_nms_topn)


class DataAugmentation(ACLDataAugmentationLayer):
    """OpenCV starts the count of batches afresh, so its first pass takes off the input's own mean."""

    def mean_for(self, x: Value) -> Value:
        return self.batch_mean(x)


class Resize(ACLOperator, ResizingLayer):
    """OpenCV's own layer, which it also runs FlowNet's Resample with."""

    bypass_bit = Bypass.RESIZE

    def __init__(self, layer_param: LayerParameter, settings: Mapping[str, Any]) -> None:
        super().__init__(layer_param)
        zoom = settings.get("zoom_factor", settings.get("factor", 0))
        self.zooms = [number(settings.get(f"zoom_factor_{axis}", zoom)) for axis in "yx"]
        self.size = [int(number(settings.get(side, 0))) for side in ("height", "width")]
        self.method = str(settings.get("interpolation", settings.get("type", "linear"))).lower()
        self.aligns_corners = bool(number(settings.get("align_corners", 0)))
        self.aligns_centres = bool(number(settings.get("half_pixel_centers", 0))) or self.method == "opencv_linear"
        if self.method not in ("nearest", "linear", "bilinear", "opencv_linear"):
            raise self.error(f'expected the interpolation "nearest" or "bilinear", found "{self.method}"')

    def size_for(self, shape: Shape) -> Sequence[int]:
        return [scaled_size(old, zoom) if zoom > 0 else new for old, new, zoom in zip(shape[2:], self.size, self.zooms)]

    def taps(self, axis: int, shape: Shape, top_shape: Shape) -> Taps:
        size, outputs = shape[axis], np.arange(top_shape[axis])
        corner = int(self.aligns_corners and len(outputs) > 1)
        step = (size - corner) / (len(outputs) - corner)
        if self.method != "nearest":
            centred = (outputs + 0.5) * size / len(outputs) - 0.5
            return linear_taps(centred if self.aligns_centres else outputs * step, size)
        shift = step / 2 if self.aligns_centres else 0.5 * self.aligns_corners
        return nearest_taps(np.floor(outputs * step + shift), size)


class Function(Layer):
    """One of OpenCV's functions of one value, on NumPy."""

    bottoms = tops = 1
    is_stateless = True

    def __init__(self, layer_param: LayerParameter, function: Callable[[np.ndarray], np.ndarray]) -> None:
        super().__init__(layer_param)
        self.function = function

    def Reshape(self, bottom: Blobs, top: Blobs) -> None:
        top[0].ReshapeLike(bottom[0])

    def Forward_cpu(self, bottom: Blobs, top: Blobs) -> None:
        with np.errstate(all="ignore"):
            top[0].data[...] = self.function(bottom[0].data)
