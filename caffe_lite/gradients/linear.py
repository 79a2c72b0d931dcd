"""Convolution, Deconvolution and InnerProduct. Each one's gradient is a layer of the same family."""

from functools import partial

import numpy as np

from caffe_lite.blob import Shape
from caffe_lite.core.weights import Weights
from caffe_lite.gradients.kernels import run_kernels
from caffe_lite.gradients.rules import gradient_of
from caffe_lite.gradients.step import Gradients, Step
from caffe_lite.layers.convolution import ConvolutionLayer, DeconvolutionLayer, DepthwiseConvolutionLayer
from caffe_lite.layers.inner_product import InnerProductLayer
from caffe_lite.ops import Epilogue, Ops, Tensor, Top


@gradient_of(InnerProductLayer)
def inner_product(layer: InnerProductLayer, step: Step) -> Gradients:
    weights = layer.frozen_weights()[:1]

    def record(ops: Ops, dy: Tensor) -> Tensor:
        matrix = weights[0] if layer.param.transpose else weights[0].rearranged("transposed", np.transpose)
        out = ops.empty((dy.shape[0], layer.inputs))
        ops.inner_product(dy, matrix, Epilogue(), out)
        return out

    return [run_kernels(step, record, step.dy.reshape(-1, layer.outputs), step.shape, weights)]


@gradient_of(ConvolutionLayer, DepthwiseConvolutionLayer, DeconvolutionLayer)
def convolution(layer: ConvolutionLayer, step: Step) -> Gradients:
    weights = layer.frozen_weights()[:1]

    def record(ops: Ops, dy: Tensor) -> Tensor:
        reverse, kernel = _reversed(layer, step.shape, weights[0])
        return reverse.compute(ops, [dy], [Top(step.shape, reverse.open_epilogue([dy], [kernel]))], [kernel])[0]

    return [
        run_kernels(step, record, top.diff, step.shape, weights) if wanted else None
        for top, wanted in zip(step.top, step.wanted)
    ]


def _reversed(layer: ConvolutionLayer, shape: Shape, kernel: Weights) -> tuple[ConvolutionLayer, Weights]:
    """The layer that carries a top's diff to a bottom of this shape, and its weights."""
    axes = [
        axis._replace(before=layer.size_and_pad(axis, size)[1], same=False)
        for axis, size in zip(layer.spatial, shape[layer.axis + 1 :])
    ]
    if isinstance(layer, DeconvolutionLayer):
        reverse = ConvolutionLayer()
    elif all(axis.stride == 1 for axis in axes):  # spares a dilated kernel from being filled out with zeros
        reverse, kernel = (
            ConvolutionLayer(),
            kernel.rearranged(("mirrored", layer.groups), partial(_mirror, layer.groups)),
        )
        axes = [axis._replace(before=axis.extent - 1 - axis.before) for axis in axes]
    else:
        reverse = DeconvolutionLayer()
    if len(axes) > 2:  # the two directions lay such a kernel out differently, so they cannot share its forms
        kernel = kernel.rearranged("reversed", np.asarray)
    reverse.axis, reverse.spatial, reverse.groups = layer.axis, axes, layer.groups
    reverse.inputs, reverse.outputs = layer.outputs, layer.inputs
    return reverse, kernel


def _mirror(groups: int, w: np.ndarray) -> np.ndarray:
    """The taps in reverse, and within each group the inputs in place of the outputs."""
    taps = w.shape[2:]
    swapped = w.reshape(groups, -1, *w.shape[1:]).swapaxes(1, 2).reshape(-1, len(w) // groups, *taps)
    return np.flip(swapped, tuple(range(2, w.ndim)))
