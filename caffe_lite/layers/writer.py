"""The base of the layers that write the files that their prototxt names."""

from caffe_lite.layer import Blobs, Layer
from caffe_lite.support.looking import is_only_looking


class WriterLayer(Layer):
    """It writes only in a script's own pass: a stranger's prototxt may name any file."""

    tops = 0

    def Forward_cpu(self, bottom: Blobs, top: Blobs) -> None:
        if not is_only_looking():
            self.write(bottom)

    def write(self, bottom: Blobs) -> None:
        raise NotImplementedError
