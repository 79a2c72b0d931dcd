from caffe_lite.acl.operator import ACLOperator, accelerates
from caffe_lite.core.masks import Bypass
from caffe_lite.layer import Blobs
from caffe_lite.layers.concat import ConcatLayer


@accelerates
class ACLConcatLayer(ACLOperator, ConcatLayer):
    bypass_bit = Bypass.CONCAT

    def fixed_rule(self, bottom: Blobs, top: Blobs) -> str | None:
        return "every Concat"
