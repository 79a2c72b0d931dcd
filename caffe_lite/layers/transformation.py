"""What `transform_param` does to each sample of a data layer."""

import numpy as np

from caffe_lite import formats
from caffe_lite.core import randomness
from caffe_lite.errors import CaffeError
from caffe_lite.proto.caffe_pb2 import TRAIN, TransformationParameter
from caffe_lite.support.files import native_path
from caffe_lite.support.shapes import Shape


class Transformation:
    """(x - mean) * scale, cropped at the centre (in TRAIN, anywhere), and with `mirror` flipped half of the time."""

    def __init__(self, param: TransformationParameter, phase: int) -> None:
        self.param, self.phase = param, phase
        if param.HasField("mean_file") and param.mean_value:
            raise CaffeError("give either mean_file or mean_value, not both")
        if param.force_color and param.force_gray:
            raise CaffeError("give either force_color or force_gray, not both")
        if param.HasField("mean_file"):
            self.mean = formats.read_binaryproto(native_path(param.mean_file))
            while self.mean.ndim > 3 and len(self.mean) == 1:
                self.mean = self.mean[0]
        else:
            self.mean = np.array(param.mean_value or [0], np.float32).reshape(-1, 1, 1)

    def shape_for(self, shape: Shape) -> Shape:
        """What a sample of channels x height x width becomes."""
        param, side = self.param, self.param.crop_size
        if param.HasField("mean_file") and self.mean.shape != shape:
            raise CaffeError(f"the mean in {param.mean_file} has the shape {self.mean.shape}, but the sample {shape}")
        if len(param.mean_value) not in (0, 1, shape[0]):
            raise CaffeError(f"expected one mean_value, or one for each of {shape[0]} channels; found {len(self.mean)}")
        if side > min(shape[1:]):
            raise CaffeError(f"crop_size {side} does not fit a sample of {shape[1]} x {shape[2]} pixels")
        return (shape[0], side, side) if side else shape

    def apply(self, sample: np.ndarray, out: np.ndarray) -> None:
        """`out` has the shape that `shape_for` gave."""
        window = [slice(None)]
        for size, kept in zip(sample.shape[1:], out.shape[1:]):
            spare = size - kept
            start = randomness.generator().integers(spare + 1) if spare and self.phase == TRAIN else spare // 2
            window.append(slice(start, start + kept))
        if self.param.mirror and randomness.generator().integers(2):
            out = out[..., ::-1]
        with np.errstate(all="ignore"):
            np.subtract(sample[tuple(window)], np.broadcast_to(self.mean, sample.shape)[tuple(window)], out=out)
            out *= self.param.scale
