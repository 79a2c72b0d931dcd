"""SegNet's data layer: images, each with a picture of its labels."""

import numpy as np

from caffe_lite.core import randomness
from caffe_lite.core.registry import register_layer
from caffe_lite.errors import CaffeError
from caffe_lite.formats import datasets, images
from caffe_lite.layer import Blobs, Layer
from caffe_lite.layers.image_data import Rounds, at_origin, planes
from caffe_lite.layers.transformation import Transformation
from caffe_lite.support.files import native_path
from caffe_lite.support.shapes import checked_count


def _nearest(picture: np.ndarray, height: int, width: int) -> np.ndarray:
    """As OpenCV resizes by the nearest pixel."""
    rows, columns = (np.arange(new) * old // new for new, old in zip((height, width), picture.shape))
    return picture[rows[:, None], columns]


@register_layer("DenseImageData")
class DenseImageDataLayer(Layer):
    """Reads the files that `source` lists, each line an image and its labels. Mirroring and cropping are random."""

    bottoms, tops = 0, 2
    origin = "SegNet, ENet"
    parameters = ("dense_image_data_param", "transform_param")

    def LayerSetUp(self, bottom: Blobs, top: Blobs) -> None:
        self.param = param = self.layer_param.dense_image_data_param
        transform = self.layer_param.transform_param
        self.require_positive(batch_size=param.batch_size, label_divide_factor=param.label_divide_factor)
        if bool(param.new_height) != bool(param.new_width) or bool(param.crop_height) != bool(param.crop_width):
            raise self.error("give both a height and a width, or neither")
        if transform.mirror or transform.crop_size:
            raise self.error("transform_param would not mirror or crop the labels: use dense_image_data_param's fields")
        checked_count((param.batch_size, 3, param.new_height, param.new_width))
        self.source = native_path(param.source)
        listed = datasets.read_image_pairs(self.source, native_path(param.root_folder))
        self.rounds = Rounds(listed, param.shuffle, param.rand_skip)
        self.transformation = Transformation(transform, self.phase)
        self._shape_tops(top, self._pair(advance=False))

    def _pair(self, advance: bool) -> list[np.ndarray]:
        """The image and its labels, as channels x height x width."""
        param = self.param
        line, image_path, labels_path = self.rounds.take(advance)
        with at_origin(f"{self.source}, line {line}"):
            image = datasets.read_listed_image(image_path, param.is_color)
            labels = datasets.read_listed_image(labels_path, False, "its picture of labels")
            if param.new_height:
                image = images.resize_bilinear(image, param.new_height, param.new_width)
                labels = _nearest(labels, param.new_height, param.new_width)
            if labels.shape[:2] != image.shape[:2]:
                raise CaffeError(f"the image has the size {image.shape[:2]}, but its labels {labels.shape[:2]}")
            pair = self._cropped([planes(image), planes(labels)])
            self.transformation.shape_for(pair[0].shape)
        if param.label_divide_factor > 1:
            size = [max(side // param.label_divide_factor, 1) for side in pair[1].shape[1:]]
            pair[1] = _nearest(pair[1][0], *size)[None]
        return pair

    def _cropped(self, pair: list[np.ndarray]) -> list[np.ndarray]:
        param, dice = self.param, randomness.generator()
        if param.mirror and dice.integers(2):
            pair = [picture[..., ::-1] for picture in pair]
        if not param.crop_height:
            return pair
        spare = np.subtract(pair[0].shape[1:], (param.crop_height, param.crop_width))
        if min(spare) < 0:
            raise CaffeError(f"the crop does not fit an image of the size {pair[0].shape[1:]}")
        row, column = dice.integers(spare + 1)
        return [picture[:, row : row + param.crop_height, column : column + param.crop_width] for picture in pair]

    def _shape_tops(self, top: Blobs, pair: list[np.ndarray]) -> None:
        for blob, picture in zip(top, pair):
            blob.reshape(self.param.batch_size, *picture.shape)

    def Forward_cpu(self, bottom: Blobs, top: Blobs) -> None:
        for index in range(self.param.batch_size):
            image, labels = pair = self._pair(advance=True)
            if not index:
                self._shape_tops(top, pair)
            if image.shape != top[0].shape[1:]:
                raise self.error(f"an image has the shape {image.shape}, but the batch began with {top[0].shape[1:]}")
            self.transformation.apply(image, top[0].data[index])
            top[1].data[index] = labels
