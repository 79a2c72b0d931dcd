"""Convolution, Deconvolution and InnerProduct. Each one's gradient is a layer of the same family."""

from collections.abc import Callable
from functools import partial

import numpy as np

from caffe_lite import ops
from caffe_lite.gradients.kernels import run_kernels
from caffe_lite.gradients.rules import gradient_of
from caffe_lite.gradients.step import Gradients, Step
from caffe_lite.layers.convolution import ConvolutionLayer, DeconvolutionLayer, DepthwiseConvolutionLayer
from caffe_lite.layers.inner_product import InnerProductLayer
from caffe_lite.ops import Value
from caffe_lite.ops.nodes import mirrored
from caffe_lite.support.shapes import Shape


@gradient_of(InnerProductLayer)
def inner_product(layer: InnerProductLayer, step: Step) -> Gradients:
    weights = layer.blob_values()[0]

    def formula(dy: Value) -> Value:
        return ops.product(dy, weights if layer.param.transpose else weights.rearranged(np.transpose))

    return [run_kernels(layer, step, formula, step.dy.reshape(-1, layer.outputs), step.shape)]


@gradient_of(ConvolutionLayer, DepthwiseConvolutionLayer, DeconvolutionLayer)
def convolution(layer: ConvolutionLayer, step: Step) -> Gradients:
    formula = partial(_carried_back, layer, step.shape, layer.blob_values()[0])
    return [
        run_kernels(layer, step, formula, top.diff, step.shape) if wanted else None
        for top, wanted in zip(step.top, step.wanted)
    ]


def _carried_back(layer: ConvolutionLayer, shape: Shape, weights: Value, dy: Value) -> Value:
    """A top's diff, carried to a bottom of this shape by the layer that goes the other way."""
    axes = [
        axis._replace(before=layer.size_and_pad(axis, size)[1], same=False)
        for axis, size in zip(layer.spatial, shape[layer.axis + 1 :])
    ]
    reverse = ConvolutionLayer()
    operation: Callable[..., Value] = ops.convolve
    if not isinstance(layer, DeconvolutionLayer):
        if all(axis.stride == 1 for axis in axes):  # spares a dilated kernel from being filled out with zeros
            weights = weights.rearranged(mirrored, layer.groups)
            axes = [axis._replace(before=axis.extent - 1 - axis.before) for axis in axes]
        else:
            reverse = DeconvolutionLayer()
            operation = partial(ops.deconvolve, groups=layer.groups)
    reverse.axis = layer.axis
    reverse.spatial = tuple(axes)
    reverse.inputs = layer.outputs
    return reverse.slide(operation, dy, shape, weights)
