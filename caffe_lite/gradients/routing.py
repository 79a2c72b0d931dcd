"""Layers that only move, copy or drop values."""

import functools
from collections.abc import Sequence

import numpy as np

from caffe_lite.gradients.resampling import spread
from caffe_lite.gradients.rules import gradient_of
from caffe_lite.gradients.step import Gradients, Step
from caffe_lite.layers.concat import ConcatLayer
from caffe_lite.layers.crop_center import CropCenterLayer
from caffe_lite.layers.filter import FilterLayer
from caffe_lite.layers.im2col import Im2colLayer
from caffe_lite.layers.lookup import BatchReindexLayer
from caffe_lite.layers.permute import PermuteLayer, ReverseLayer, TransposeLayer
from caffe_lite.layers.prior_box import PriorBoxLayer
from caffe_lite.layers.reshape import FlattenLayer, ReshapeLayer, SplitLayer, SqueezeLayer
from caffe_lite.layers.shuffle import DepthToSpaceLayer, PixelShuffleLayer, ReorgLayer, ShuffleChannelLayer
from caffe_lite.layers.slice import AutoCropLayer, CropLayer, SilenceLayer, SliceLayer
from caffe_lite.layers.tile import TileLayer


@gradient_of(SplitLayer, FlattenLayer, ReshapeLayer, SqueezeLayer)
def sum_of_tops(layer: object, step: Step) -> Gradients:
    return [functools.reduce(np.add, (top.diff for top in step.top))]


@gradient_of(ConcatLayer)
def concat(layer: ConcatLayer, step: Step) -> Gradients:
    return np.split(step.dy, np.cumsum([blob.shape[layer.axis] for blob in step.bottom[:-1]], dtype=int), layer.axis)


@gradient_of(SliceLayer)
def slices(layer: SliceLayer, step: Step) -> Gradients:
    return [np.concatenate([top.diff for top in step.top], layer.axis)]


@gradient_of(SilenceLayer, PriorBoxLayer)
def unread(layer: object, step: Step) -> Gradients:
    """The bottoms' values play no part."""
    return step.zeros()


def _uncropped(step: Step, offsets: Sequence[int]) -> Gradients:
    gradients = step.zeros()
    gradients[0][tuple(slice(offset, offset + size) for offset, size in zip(offsets, step.top[0].shape))] = step.dy
    return gradients


@gradient_of(CropLayer, AutoCropLayer)
def crop(layer: CropLayer, step: Step) -> Gradients:
    return _uncropped(step, layer.offsets(len(step.shape)))


@gradient_of(CropCenterLayer)
def crop_center(layer: CropCenterLayer, step: Step) -> Gradients:
    return _uncropped(step, layer.layer_param.crop_center_param.crop_size)


@gradient_of(PermuteLayer, TransposeLayer)
def permute(layer: PermuteLayer, step: Step) -> Gradients:
    return [step.dy.transpose(np.argsort(layer.order(len(step.shape))))]


@gradient_of(ReverseLayer)
def reverse(layer: ReverseLayer, step: Step) -> Gradients:
    return [np.flip(step.dy, layer.layer_param.reverse_param.axis)]


@gradient_of(ShuffleChannelLayer, ReorgLayer, DepthToSpaceLayer, PixelShuffleLayer)
def shuffle(layer: ShuffleChannelLayer | ReorgLayer | DepthToSpaceLayer, step: Step) -> Gradients:
    view, order, _ = layer.split(step.shape)
    return [step.dy.reshape([view[axis] for axis in order]).transpose(np.argsort(order))]


@gradient_of(TileLayer)
def tile(layer: TileLayer, step: Step) -> Gradients:
    param, shape = layer.layer_param.tile_param, step.shape
    axis = param.axis % len(shape)
    return [step.dy.reshape(*shape[:axis], param.tiles, *shape[axis:]).sum(axis)]


@gradient_of(BatchReindexLayer)
def batch_reindex(layer: BatchReindexLayer, step: Step) -> Gradients:
    return [spread(step.dy, 0, step.shape[0], step.x(1).astype(int))]


@gradient_of(FilterLayer)
def filtered(layer: FilterLayer, step: Step) -> Gradients:
    gradients = step.zeros()
    for gradient, top in zip(gradients, step.top):
        gradient[layer.selected] = top.diff
    return gradients


@gradient_of(Im2colLayer)
def im2col(layer: Im2colLayer, step: Step) -> Gradients:
    first, count = layer.axis + 1, len(layer.spatial)
    dy = step.dy.reshape(*step.shape[:first], *(axis.kernel for axis in layer.spatial), *step.top[0].shape[first:])
    # Each turn joins the next axis of taps with its axis of outputs, and leaves an axis of inputs at the end.
    for done, (axis, size) in enumerate(zip(layer.spatial, step.shape[first:])):
        dy = np.moveaxis(dy, (first + count - done, first), (-2, -1))
        outputs, pad = axis.convolved(size)
        sources = np.arange(outputs)[:, None] * axis.stride + np.arange(axis.kernel) * axis.dilation - pad
        dy = spread(dy.reshape(*dy.shape[:-2], sources.size), dy.ndim - 2, size, sources)
    return [dy]
