"""FlowNet's way to hand out its result."""

import os

import numpy as np

from caffe_lite.core.registry import register_layer
from caffe_lite.layer import Blobs
from caffe_lite.layers.writer import WriterLayer
from caffe_lite.support.files import native_path, writing


@register_layer("FLOWriter")
class FLOWriterLayer(WriterLayer):
    """Writes each flow as a Middlebury .flo file: `file`, or one in `folder` that is numbered by the pass."""

    bottoms = 1
    origin = "FlowNet"
    parameters = ("writer_param",)
    passes = 0

    def Reshape(self, bottom: Blobs, top: Blobs) -> None:
        if bottom[0].num_axes != 4 or bottom[0].channels != 2:
            raise self.error(f"expected flows of shape (n, 2, height, width), found {bottom[0].shape}")

    def _path(self, image: int, images: int) -> str:
        param = self.layer_param.writer_param
        number = f"{self.passes:07}({image:03})" if images > 1 else f"{self.passes:07}"
        return native_path(param.file or os.path.join(param.folder, f"{param.prefix}{number}{param.suffix}.flo"))

    def write(self, bottom: Blobs) -> None:
        for image, flow in enumerate(bottom[0].data):
            path = self._path(image, bottom[0].num)
            try:
                os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
            except OSError as error:
                raise self.error(f"cannot make the folder of {path}: {error.strerror}") from None
            with writing(path) as stream:
                stream.write(b"PIEH" + np.array(flow.shape[:0:-1], "<i4").tobytes())
                stream.write(flow.transpose(1, 2, 0).astype("<f4").tobytes())
        self.passes += 1
