"""Layers that only move, copy or drop values."""

import functools

import numpy as np

from caffe_lite.gradients.rules import gradient_of
from caffe_lite.gradients.step import Gradients, Step
from caffe_lite.layers.concat import ConcatLayer
from caffe_lite.layers.reshape import FlattenLayer, ReshapeLayer, SplitLayer


@gradient_of(SplitLayer, FlattenLayer, ReshapeLayer)
def sum_of_tops(layer: object, step: Step) -> Gradients:
    return [functools.reduce(np.add, (top.diff for top in step.top))]


@gradient_of(ConcatLayer)
def concat(layer: ConcatLayer, step: Step) -> Gradients:
    return np.split(step.dy, np.cumsum([blob.shape[layer.axis] for blob in step.bottom[:-1]], dtype=int), layer.axis)
