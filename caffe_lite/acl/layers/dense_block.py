from caffe_lite.acl.operator import ACLOperator, accelerates
from caffe_lite.core.masks import Bypass
from caffe_lite.layers.dense_block import DenseBlockLayer


@accelerates
class ACLDenseBlockLayer(ACLOperator, DenseBlockLayer):
    bypass_bit = Bypass.CONV
