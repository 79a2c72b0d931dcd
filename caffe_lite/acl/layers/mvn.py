from caffe_lite.acl.operator import ACLOperator, accelerates
from caffe_lite.core.masks import Bypass
from caffe_lite.layers.mvn import MVNLayer


@accelerates
class ACLMVNLayer(ACLOperator, MVNLayer):
    bypass_bit = Bypass.NORMALIZE
