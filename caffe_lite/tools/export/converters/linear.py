"""Convolutions and other products with weights."""

from collections.abc import Sequence

import numpy as np

from caffe_lite.layers.convolution import ConvolutionLayer, DeconvolutionLayer
from caffe_lite.layers.convolution_settings import Axis
from caffe_lite.layers.im2col import Im2colLayer
from caffe_lite.layers.inner_product import InnerProductLayer
from caffe_lite.layers.local_connect import LocalConnectLayer
from caffe_lite.layers.lookup import EmbedLayer
from caffe_lite.tools.export.converters.base import Site, converter
from caffe_lite.tools.export.graph import Value, count, fixed


@converter.register
def _convolution(layer: ConvolutionLayer, site: Site) -> list[Value]:
    """Padding is always spelled out, so that no runtime's own idea of SAME matters."""
    first, (kernel, *bias) = layer.axis + 1, site.weights
    axes, sizes, out_sizes = layer.spatial, fixed(site.x.dims[first:]), fixed(site.top[0][first:])
    if not axes:  # ONNX needs a spatial axis
        axes, sizes, out_sizes = (Axis(1, 1, 1, 0, 0, False),), (1,), (1,)
    kernel = kernel.reshape(*layer.weight_sides(), *(axis.kernel for axis in axes))
    before = [layer.size_and_pad(axis, size)[1] for axis, size in zip(axes, sizes)]
    transposed = isinstance(layer, DeconvolutionLayer)
    small, large = (sizes, out_sizes) if transposed else (out_sizes, sizes)
    overhang = [(s - 1) * axis.stride + axis.extent - pad - n for axis, s, n, pad in zip(axes, small, large, before)]
    after = [max(over, 0) if axis.same else axis.after for axis, over in zip(axes, overhang)]
    settings = {
        "kernel_shape": [axis.kernel for axis in axes],
        "strides": [axis.stride for axis in axes],
        "dilations": [axis.dilation for axis in axes],
        "pads": before + after,
        "group": layer.groups,
    }
    if transposed and min(overhang) < 0:
        settings["output_padding"] = [max(-over, 0) for over in overhang]
    batch, kind = count(site.x.dims[: layer.axis]), "ConvTranspose" if transposed else "Conv"
    return [
        x.reshape(batch, layer.inputs, *sizes)
        .op(kind, kernel, *(array.reshape(-1) for array in bias), **settings)
        .known_as((batch, layer.outputs, *out_sizes))
        .reshape(*dims)
        for x, dims in zip(site.bottom, site.top)
    ]


@converter.register
def _inner_product(layer: InnerProductLayer, site: Site) -> Value:
    rows, (matrix, *bias) = count(site.top[0][:-1]), site.weights
    y = site.x.reshape(rows, layer.inputs).op("Gemm", matrix, *bias, transB=int(not layer.param.transpose))
    return y.known_as((rows, layer.outputs)).reshape(*site.top[0])


def patches(x: Value, axes: Sequence[Axis], out_sizes: Sequence[int]) -> Value:
    """What a convolution would read, as (batch, channels, taps, positions). The last axes of x are the spatial ones."""
    first = x.rank - len(axes)
    sizes, size = fixed(x.dims[first:]), int(np.prod(fixed(x.dims[first:])))
    sources, inside = np.zeros((1, 1), np.int64), np.ones((1, 1), bool)
    for axis, length, out_size in zip(axes, sizes, out_sizes):
        along = np.arange(axis.kernel)[:, None] * axis.dilation + np.arange(out_size) * axis.stride
        along -= axis.convolved(length)[1]
        sources = np.kron(sources * length, np.ones_like(along)) + np.kron(np.ones_like(sources), along)
        inside = np.kron(inside, (along >= 0) & (along < length))
    planes = x.reshape(count(x.dims[: first - 1]), x.dims[first - 1], size)
    return planes.pad((0, 0, 0), (0, 0, 1)).op("Gather", np.where(inside, sources, size), axis=2)  # padding reads a 0


@converter.register
def _local_connect(layer: LocalConnectLayer, site: Site) -> Value:
    param, (kernel, *bias) = layer.param, site.weights
    outputs, _, taps, positions = kernel.shape
    axis = Axis(param.kernel_size, param.stride, 1, param.pad, param.pad, False)
    x = patches(site.x, [axis, axis], layer.sizes).reshape(site.x.dims[0], taps, positions)
    y = (x.transpose(2, 0, 1) @ kernel[:, 0].transpose(2, 1, 0)).transpose(1, 2, 0)
    return (y + bias[0].reshape(outputs, positions) if bias else y).reshape(*site.top[0])


@converter.register
def _im2col(layer: Im2colLayer, site: Site) -> Value:
    return patches(site.x, layer.spatial, fixed(site.top[0][layer.axis + 1 :])).reshape(*site.top[0])


@converter.register
def _embed(layer: EmbedLayer, site: Site) -> Value:
    table, *bias = site.weights
    rows = site.graph.op("Gather", table, site.x.below(len(table)).to_integer())
    return rows + bias[0] if bias else rows
