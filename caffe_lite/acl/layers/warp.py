from caffe_lite.acl.operator import ACLOperator, accelerates
from caffe_lite.core.masks import Bypass
from caffe_lite.layers.warp import FlowWarpLayer, GridLayer, SpatialTransformerLayer, WarpLayer


@accelerates
class ACLFlowWarpLayer(ACLOperator, FlowWarpLayer):
    bypass_bit = Bypass.RESIZE


@accelerates
class ACLGridLayer(ACLOperator, GridLayer):
    bypass_bit = Bypass.LAYOUT


@accelerates
class ACLSpatialTransformerLayer(ACLOperator, SpatialTransformerLayer):
    bypass_bit = Bypass.RESIZE


@accelerates
class ACLWarpLayer(ACLOperator, WarpLayer):
    bypass_bit = Bypass.RESIZE
