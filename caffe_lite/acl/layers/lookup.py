from caffe_lite.acl.operator import ACLOperator, accelerates
from caffe_lite.core.masks import Bypass
from caffe_lite.layers.lookup import BatchReindexLayer, EmbedLayer


@accelerates
class ACLEmbedLayer(ACLOperator, EmbedLayer):
    bypass_bit = Bypass.LAYOUT


@accelerates
class ACLBatchReindexLayer(ACLOperator, BatchReindexLayer):
    bypass_bit = Bypass.LAYOUT
