from caffe_lite.acl.operator import ACLOperator, accelerates
from caffe_lite.core.masks import Bypass
from caffe_lite.layer import Blobs
from caffe_lite.layers.batch_norm import BatchNormLayer


@accelerates
class ACLBatchNormLayer(ACLOperator, BatchNormLayer):
    bypass_bit = Bypass.BN

    def unsupported(self, bottom: Blobs, top: Blobs) -> str | None:
        return None if self.use_global_stats else "use_global_stats is false"

    def fixed_rule(self, bottom: Blobs, top: Blobs) -> str | None:
        return "every BatchNorm"
