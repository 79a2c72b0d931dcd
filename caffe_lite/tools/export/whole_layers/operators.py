"""Layers whose nodes would hide an operator that users of ONNX look for, or that its runtimes run much faster."""

import numpy as np

from caffe_lite.layers.batch_norm import BatchNormLayer
from caffe_lite.layers.convolution import ConvolutionLayer, DeconvolutionLayer
from caffe_lite.layers.deformable_convolution import DeformableConvolutionLayer
from caffe_lite.layers.dummy_data import DummyDataLayer
from caffe_lite.layers.resize_nearest import ResizeNearestLayer
from caffe_lite.layers.roi_pooling import RegionLayer
from caffe_lite.layers.upsample import UpsampleLayer
from caffe_lite.support.shapes import Shape
from caffe_lite.tools.export.converters.windows import Slide, convolved, deconvolved
from caffe_lite.tools.export.graph import Wire, fixed
from caffe_lite.tools.export.whole_layers.base import LayerSite, whole_layer
from caffe_lite.tools.export.whole_layers.free_sizes import convolved_as_same


@whole_layer.register
def _batch_norm(layer: BatchNormLayer, site: LayerSite) -> Wire | None:
    if not layer.use_global_stats or site.x.rank < 2:
        return None
    if site.x.name in site.graph.grouped_deconvolutions:  # OpenCV 4 would fold it into the wrong weights
        return None
    mean, variance, *affine = (np.asarray(values, np.float32) for values in layer.stored_values())
    scale, shift = [*affine, *[np.ones_like(mean), np.zeros_like(mean)][len(affine) :]]
    return site.x.op("BatchNormalization", scale, shift, mean, variance, epsilon=float(layer.eps))


@whole_layer.register
def _convolution(layer: ConvolutionLayer, site: LayerSite) -> list[Wire] | None:
    """Its nodes do the work, but for volumes and for padding that follows a free size."""
    if layer.axis != 1 or len(layer.spatial) < 2:
        return None
    if len(layer.spatial) == 2:
        is_plain = not isinstance(layer, DeconvolutionLayer | DeformableConvolutionLayer)
        return convolved_as_same(layer, site) if is_plain else None
    sizes, out_sizes = fixed(site.x.dims[2:]), fixed(site.top[0][2:])
    is_transposed = isinstance(layer, DeconvolutionLayer)
    slides = []
    for axis, size, out_size in zip(layer.spatial, sizes, out_sizes):
        ends = (out_size, size) if is_transposed else (size, out_size)
        slides.append(Slide(axis.kernel, axis.stride, layer.size_and_pad(axis, size)[1], axis.dilation, *ends))
    weights = [value.array for value in layer.blob_values()]
    return [(deconvolved if is_transposed else convolved)(x, slides, layer.groups, *weights) for x in site.bottom]


@whole_layer.register(ResizeNearestLayer)
@whole_layer.register(UpsampleLayer)
def _repeated_pixels(layer: ResizeNearestLayer | UpsampleLayer, site: LayerSite) -> Wire | None:
    """Only by whole scales: others round differently from runtime to runtime."""
    if len(site.bottom) > 1 or any(scale % 1 for scale in layer.scales):
        return None
    settings = {"mode": "nearest", "coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
    return site.x.op("Resize", site.graph.absent, np.array([1, 1, *layer.scales], np.float32), **settings)


@whole_layer.register
def _dummy_data(layer: DummyDataLayer, site: LayerSite) -> list[Wire]:
    arrays = (np.full(fixed(dims), filler.value, np.float32) for dims, filler in zip(site.top, layer.fillers))
    return list(map(site.graph.constant, arrays))


@whole_layer.register
def _regions(layer: RegionLayer, site: LayerSite) -> None:
    """Its nodes do the work. This only tells the check what regions look like."""
    height, width = site.bottom_blobs[0].shape[2:]

    def boxes(rng: np.random.Generator, shape: Shape) -> np.ndarray:
        corners = np.sort(rng.random((int(np.prod(shape)) // 5, 2, 2)), axis=1) * (width, height) / layer.scale
        return np.pad(corners.reshape(-1, 4), [(0, 0), (1, 0)]).reshape(shape)

    site.bottom[1].sample_with(boxes)
