"""pycaffe's Classifier: a Net that takes images and gives class scores."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike

from caffe_lite import io
from caffe_lite.errors import CaffeError
from caffe_lite.net import Net
from caffe_lite.proto import caffe_pb2
from caffe_lite.support.files import PathLike


def image_transformer(
    net: Net,
    mean: ArrayLike | None,
    input_scale: ArrayLike | None,
    raw_scale: ArrayLike | None,
    channel_swap: io.Dims | None,
) -> io.Transformer:
    """A Transformer from height x width x channels images to the net's first input, with the settings given."""
    if not net.inputs:
        raise CaffeError("the net has no input to put images in: use a deploy prototxt, which has an Input layer")
    name = net.inputs[0]
    shape = tuple(net.blobs[name].shape)
    if len(shape) != 4:
        raise CaffeError(f'input "{name}" must be batch x channels x height x width to take images, found {shape}')
    transformer = io.Transformer({name: shape})
    transformer.set_transpose(name, (2, 0, 1))
    if mean is not None:
        transformer.set_mean(name, mean)
    if input_scale is not None:
        transformer.set_input_scale(name, input_scale)
    if raw_scale is not None:
        transformer.set_raw_scale(name, raw_scale)
    if channel_swap is not None:
        transformer.set_channel_swap(name, channel_swap)
    return transformer


def score_images(net: Net, transformer: io.Transformer, images: Iterable[np.ndarray]) -> np.ndarray:
    """The net's first output for each image, in as many passes as they need."""
    name = net.inputs[0]
    batch = np.array([transformer.preprocess(name, image) for image in images])
    return net.forward_all(**{name: batch})[net.outputs[0]]  # type: ignore[arg-type, unused-ignore]


class Classifier(Net):
    """Scales images to `image_dims` (by default the input's size), crops them to the input, and scores the crops.

    `mean`, `input_scale`, `raw_scale` and `channel_swap` set up `self.transformer`; see `io.Transformer`.
    """

    def __init__(
        self,
        model_file: PathLike,
        pretrained_file: PathLike,
        image_dims: io.Dims | None = None,
        mean: ArrayLike | None = None,
        input_scale: ArrayLike | None = None,
        raw_scale: ArrayLike | None = None,
        channel_swap: io.Dims | None = None,
    ) -> None:
        super().__init__(model_file, caffe_pb2.TEST, weights=pretrained_file)
        self.transformer = image_transformer(self, mean, input_scale, raw_scale, channel_swap)
        self.crop_dims = np.array(self.transformer.inputs[self.inputs[0]][2:])
        self.image_dims = self.crop_dims if image_dims is None or len(image_dims) == 0 else image_dims

    def predict(self, inputs: Iterable[ArrayLike], oversample: bool = True) -> np.ndarray:
        """A row of scores for each height x width x channels image.

        With `oversample` a row is the mean over the corners, the centre and their mirrors; without, the centre's.
        """
        height, width = self.crop_dims
        spare_rows, spare_columns = int(self.image_dims[0]) - height, int(self.image_dims[1]) - width
        if min(spare_rows, spare_columns) < 0:
            found = f"{self.image_dims[0]} x {self.image_dims[1]}"
            raise ValueError(f"image_dims must be at least the input's {height} x {width}, found {found}")
        if isinstance(inputs, np.ndarray) and inputs.ndim == 3 and inputs.shape[2] in (1, 3):
            raise ValueError(f"predict takes a list of images, found one image of shape {inputs.shape}")
        images = [np.atleast_3d(io.resize_image(image, self.image_dims)) for image in inputs]
        if not images:
            raise ValueError("predict needs at least one image")
        if oversample:
            scores = score_images(self, self.transformer, io.oversample(images, self.crop_dims))
            return scores.reshape(len(images), 10, -1).mean(axis=1)
        y, x = spare_rows // 2, spare_columns // 2
        return score_images(self, self.transformer, (image[y : y + height, x : x + width] for image in images))
