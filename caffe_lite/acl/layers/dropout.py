from caffe_lite.acl.operator import ACLOperator, accelerates
from caffe_lite.core.masks import Bypass
from caffe_lite.layer import Blobs
from caffe_lite.layers.dropout import DropoutLayer


@accelerates
class ACLDropoutLayer(ACLOperator, DropoutLayer):
    bypass_bit = Bypass.ACTIVATION

    def unsupported(self, bottom: Blobs, top: Blobs) -> str | None:
        return "its random mask is drawn on the host" if self.is_random else None
