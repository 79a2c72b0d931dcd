from caffe_lite.acl.operator import ACLOperator, accelerates
from caffe_lite.core.masks import Bypass
from caffe_lite.layers.resize_nearest import ResizeNearestLayer, ResizeNearestNeighborLayer


@accelerates
class ACLResizeNearestLayer(ACLOperator, ResizeNearestLayer):
    bypass_bit = Bypass.RESIZE


@accelerates
class ACLResizeNearestNeighborLayer(ACLOperator, ResizeNearestNeighborLayer):
    bypass_bit = Bypass.RESIZE
