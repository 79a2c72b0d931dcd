"""The forks' layers that are written as their operations."""

from caffe_lite.layers.box_regression import DecodeBBoxLayer
from caffe_lite.layers.correlation import CorrelationLayer
from caffe_lite.layers.ctc_decoder import CTCGreedyDecoderLayer
from caffe_lite.layers.data_augmentation import DataAugmentationLayer
from caffe_lite.layers.deformable_convolution import DeformableConvolutionLayer
from caffe_lite.layers.dense_block import DenseBlockLayer
from caffe_lite.layers.flow_arithmetic import ChannelNormLayer, ExpMaxLayer
from caffe_lite.layers.meanfield import MultiStageMeanfieldLayer
from caffe_lite.layers.resample import AccumLayer, ResizingLayer
from caffe_lite.layers.resize_nearest import ResizeNearestNeighborLayer
from caffe_lite.layers.unpooling import MaxUnpoolLayer, UnpoolingLayer
from caffe_lite.layers.volume import VolumePoolingLayer
from caffe_lite.layers.warp import GridLayer, SpatialTransformerLayer, WarpLayer
from caffe_lite.tools.export.converters.base import converter, obstacle
from caffe_lite.tools.export.converters.operations import by_operations

for _kind in (
    AccumLayer, ChannelNormLayer, CorrelationLayer, CTCGreedyDecoderLayer, DataAugmentationLayer, DecodeBBoxLayer,
    DeformableConvolutionLayer, DenseBlockLayer, ExpMaxLayer, GridLayer, MaxUnpoolLayer, ResizeNearestNeighborLayer,
    ResizingLayer, SpatialTransformerLayer, UnpoolingLayer, VolumePoolingLayer, WarpLayer,
):  # fmt: skip
    converter.register(_kind, by_operations)


@obstacle.register
def _meanfield(layer: MultiStageMeanfieldLayer) -> str:
    return "it builds a lattice for each image"
