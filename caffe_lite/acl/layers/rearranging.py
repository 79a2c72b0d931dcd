"""The layers that repeat or pick values."""

from caffe_lite.acl.bits import Bypass
from caffe_lite.acl.operator import ACLOperator, accelerates
from caffe_lite.layers.im2col import Im2colLayer
from caffe_lite.layers.lookup import BatchReindexLayer, EmbedLayer
from caffe_lite.layers.parameter import ParameterLayer
from caffe_lite.layers.tile import TileLayer


@accelerates
class ACLTileLayer(ACLOperator, TileLayer):
    bypass_bit = Bypass.LAYOUT


@accelerates
class ACLIm2colLayer(ACLOperator, Im2colLayer):
    bypass_bit = Bypass.LAYOUT


@accelerates
class ACLEmbedLayer(ACLOperator, EmbedLayer):
    bypass_bit = Bypass.LAYOUT


@accelerates
class ACLBatchReindexLayer(ACLOperator, BatchReindexLayer):
    bypass_bit = Bypass.LAYOUT


@accelerates
class ACLParameterLayer(ACLOperator, ParameterLayer):
    bypass_bit = Bypass.LAYOUT
