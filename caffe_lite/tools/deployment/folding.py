"""Folds the layers that only scale and shift each channel into the weights of the layer before them."""

import copy
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from caffe_lite.layers.batch_norm import BatchNormLayer
from caffe_lite.layers.bn import BNLayer
from caffe_lite.layers.convolution import ConvolutionLayer, DeconvolutionLayer
from caffe_lite.layers.inner_product import InnerProductLayer
from caffe_lite.layers.scale import BiasLayer, ScaleLayer
from caffe_lite.tools.deployment.flow import Flow
from caffe_lite.tools.deployment.parts import Part

_LINEAR_TYPES = "Convolution", "ConvolutionDepthwise", "DepthwiseConvolution", "Deconvolution", "InnerProduct"


class _Affine(NamedTuple):
    """y = x * factor + shift, with a value of each for every channel, or one for all."""

    factor: np.ndarray | float = 1.0
    shift: np.ndarray | float = 0.0

    def then(self, other: "_Affine") -> "_Affine":
        return _Affine(self.factor * other.factor, self.shift * other.factor + other.shift)


def fold(parts: Sequence[Part]) -> tuple[list[Part], list[str]]:
    """The parts that remain, and the names of those that were folded. A blob that two layers read is left as it is."""
    flow = Flow([part.param for part in parts])
    remaining, folded = [], set[int]()
    for position, part in enumerate(parts):
        if position not in folded:
            followers = _followers(parts, flow, position)
            folded.update(followers)
            remaining.append(_with_folded(part, followers, flow) if followers else part)
    return remaining, [parts[position].param.name for position in sorted(folded)]


def _followers(parts: Sequence[Part], flow: Flow, position: int) -> dict[int, _Affine]:
    """The run of layers that can be folded into this one, by position."""
    followers: dict[int, _Affine] = {}
    if not _has_channels_of_weights(parts[position]):
        return followers
    while len(readers := flow.readers[flow.tops[position][0]]) == 1:
        (position,) = readers
        with np.errstate(all="ignore"):
            affine = _affine_of(parts[position])
        if affine is None or not all(np.isfinite(values).all() for values in affine):
            break
        followers[position] = affine
    return followers


def _has_channels_of_weights(part: Part) -> bool:
    """Whether each channel on axis 1 of its only top is made by weights of its own."""
    if part.param.type not in _LINEAR_TYPES or len(part.param.top) != 1:
        return False
    if isinstance(part.built, InnerProductLayer):
        return part.built.param.axis == 1
    return isinstance(part.built, ConvolutionLayer) and part.built.axis == 1


def _affine_of(part: Part) -> _Affine | None:
    """What the layer does, if that is no more than to scale and shift the channels on axis 1."""
    layer, vectors = part.built, [array.reshape(-1).astype(float) for array in part.weights]
    if len(part.param.bottom) != 1 or len(part.param.top) != 1:
        return None
    if isinstance(layer, BatchNormLayer) and layer.use_global_stats:
        mean, variance, *learnt = (values.astype(float) for values in layer.stored_values())
        return _standardising(mean, variance + layer.eps).then(_Affine(*learnt))
    if isinstance(layer, BNLayer) and not layer.uses_the_batch:
        scale, shift, *statistics = vectors
        first = _standardising(statistics[0], statistics[1] + layer.eps) if statistics else _Affine()
        return first.then(_Affine(scale, shift))
    if isinstance(layer, ScaleLayer | BiasLayer) and _is_per_channel(layer):
        return _Affine(*vectors) if isinstance(layer, ScaleLayer) else _Affine(shift=vectors[0])
    return None


def _standardising(mean: np.ndarray, variance: np.ndarray) -> _Affine:
    return _Affine(shift=-mean).then(_Affine(1 / np.sqrt(variance)))


def _is_per_channel(layer: ScaleLayer | BiasLayer) -> bool:
    shape = layer.parameter_shapes()[0]
    return math.prod(shape) == 1 or (layer.axis == 1 and len(shape) == 1)


def _with_folded(part: Part, followers: dict[int, _Affine], flow: Flow) -> Part:
    param = copy.deepcopy(part.param)
    settings = param.inner_product_param if param.type == "InnerProduct" else param.convolution_param
    kernel, *bias = part.weights
    whole = _Affine(np.ones(settings.num_output), bias[0].astype(float) if bias else 0.0)
    for affine in followers.values():
        whole = whole.then(affine)
    settings.ClearField("bias_term")  # it is on by default
    param.ClearField("param")  # weights that it shared are now its own
    param.top[:] = flow.layers[max(followers)].top
    weights = _scaled(part, kernel, np.asarray(whole.factor)), np.broadcast_to(whole.shift, settings.num_output)
    return Part(param, [array.astype(np.float32) for array in weights], part.built)


def _scaled(part: Part, kernel: np.ndarray, factors: np.ndarray) -> np.ndarray:
    """The kernel, with the weights of each output channel times its factor."""
    if isinstance(part.built, DeconvolutionLayer):  # inputs x outputs of a group x taps
        groups = part.built.groups
        grouped = kernel.reshape(groups, len(kernel) // groups, kernel.shape[1], -1)
        return (grouped * factors.reshape(groups, 1, -1, 1)).reshape(kernel.shape)
    if part.param.inner_product_param.transpose:
        return kernel * factors
    return kernel * factors.reshape(-1, *[1] * (kernel.ndim - 1))
