from caffe_lite.acl.operator import ACLOperator, accelerates
from caffe_lite.core.masks import Bypass
from caffe_lite.layers.tile import TileLayer


@accelerates
class ACLTileLayer(ACLOperator, TileLayer):
    bypass_bit = Bypass.LAYOUT
