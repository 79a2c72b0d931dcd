from caffe_lite.acl.operator import ACLOperator, accelerates
from caffe_lite.core.masks import Bypass
from caffe_lite.layers.inner_product import InnerProductLayer


@accelerates
class ACLInnerProductLayer(ACLOperator, InnerProductLayer):
    bypass_bit = Bypass.FC
