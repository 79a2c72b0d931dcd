"""The data layers that give images and their labels: from a list of files, or from an LMDB."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np

from caffe_lite.core import randomness
from caffe_lite.core.registry import register_layer
from caffe_lite.errors import CaffeError, CaffeWarning
from caffe_lite.formats import datasets, images
from caffe_lite.formats.opencv_images import read_planes
from caffe_lite.layer import Blobs, Layer
from caffe_lite.layers.transformation import Transformation
from caffe_lite.support.files import native_path
from caffe_lite.support.shapes import checked_count

Entry = TypeVar("Entry")


class Sample(NamedTuple):
    origin: str  # where it was found, for messages
    pixels: np.ndarray  # channels x height x width
    label: int


@contextmanager
def at_origin(origin: str) -> Iterator[None]:
    try:
        yield
    except CaffeError as error:
        raise CaffeError(f"{origin}: {error}") from None


def planes(image: np.ndarray) -> np.ndarray:
    """From rows of pixels to a plane for each channel."""
    return image.transpose(2, 0, 1)


class Rounds(Generic[Entry]):
    """Goes round a list for ever, from a random place below `rand_skip`, and perhaps in a new order each time."""

    def __init__(self, entries: list[Entry], shuffle: bool, rand_skip: int) -> None:
        self.entries = entries
        self.shuffle = shuffle
        self._begin()
        if rand_skip:
            self._position = int(randomness.generator().integers(rand_skip)) % len(entries)

    def _begin(self) -> None:
        self._position = 0
        if self.shuffle:
            self.entries = [self.entries[i] for i in randomness.generator().permutation(len(self.entries))]

    def take(self, advance: bool) -> Entry:
        entry = self.entries[self._position]
        self._position += advance
        if self._position == len(self.entries):
            self._begin()
        return entry


class _SampleLayer(Layer):
    """Each pass gives the next batch, going round for ever. The first sample of a batch decides its shape."""

    bottoms, tops = 0, (1, 2)
    param: Any

    def open(self) -> None:
        """Find the source, and go to its first sample."""
        raise NotImplementedError

    def samples(self, count: int, advance: bool) -> Iterator[Sample]:
        raise NotImplementedError

    def LayerSetUp(self, bottom: Blobs, top: Blobs) -> None:
        self.param = param = getattr(self.layer_param, self.parameters[0])
        if self.layer_param.HasField("input_param") and not param.source:
            raise self.error('it has an input_param and no source, so its type should be "Input"')
        self.require_positive(batch_size=param.batch_size)
        if not param.source:
            raise self.error(f"{self.parameters[0]} needs a source")
        if ignored := [field for field in ("scale", "mean_file", "crop_size", "mirror") if param.HasField(field)]:
            message = f"as in Caffe, {self.parameters[0]} ignores {', '.join(ignored)}; use transform_param"
            warnings.warn(f'layer "{self.name}": {message}', CaffeWarning, stacklevel=2)
        self.source = native_path(param.source)
        self.open()
        self.transformation = Transformation(self.layer_param.transform_param, self.phase)
        (first,) = self.samples(1, advance=False)
        with at_origin(first.origin):
            self._shape_tops(top, self.transformation.shape_for(first.pixels.shape))

    def _shape_tops(self, top: Blobs, sample_shape: tuple[int, ...]) -> None:
        for blob, shape in zip(top, [sample_shape, ()]):
            blob.reshape(self.param.batch_size, *shape)

    def Forward_cpu(self, bottom: Blobs, top: Blobs) -> None:
        for index, (origin, pixels, label) in enumerate(self.samples(self.param.batch_size, advance=True)):
            with at_origin(origin):
                shape = self.transformation.shape_for(pixels.shape)
                if not index:
                    self._shape_tops(top, shape)
                    data, *labels = (blob.data for blob in top)
                if shape != data.shape[1:]:
                    raise CaffeError(f"its shape is {shape}, but the batch began with {data.shape[1:]}")
            self.transformation.apply(pixels, data[index])
            for values in labels:
                values[index] = label


@register_layer("ImageData")
class ImageDataLayer(_SampleLayer):
    """Reads the files that `source` lists, each line a path and a label."""

    parameters = ("image_data_param", "transform_param")

    def open(self) -> None:
        param = self.param
        if bool(param.new_height) != bool(param.new_width):
            raise self.error("give both new_height and new_width, or neither")
        checked_count((param.batch_size, 3 if param.is_color else 1, param.new_height, param.new_width))
        listed = datasets.read_image_list(self.source, native_path(param.root_folder))
        self.rounds = Rounds(listed, param.shuffle, param.rand_skip)

    def samples(self, count: int, advance: bool) -> Iterator[Sample]:
        for _ in range(count):
            line, path, label = self.rounds.take(advance)
            with at_origin(origin := f"{self.source}, line {line}"):
                image = datasets.read_listed_image(path, self.param.is_color)
            if self.param.new_height:
                image = images.resize_bilinear(image, self.param.new_height, self.param.new_width)
            yield Sample(origin, planes(image), label)


@register_layer("Data")
class DataLayer(_SampleLayer):
    """Reads the Datum messages of an LMDB in the order of their keys."""

    parameters = ("data_param", "transform_param")

    def open(self) -> None:
        if self.param.backend != self.param.LMDB:
            raise self.error('LevelDB, the default backend, is not supported; use an LMDB and say "backend: LMDB"')
        self._last: tuple[bytes | None, int] = None, 0  # the latest record's key, and its number from 1

    def samples(self, count: int, advance: bool) -> Iterator[Sample]:
        transform = self.layer_param.transform_param
        color = False if transform.force_gray else transform.force_color or None
        key_before, number = self._last
        for key, record in datasets.read_lmdb(self.source, key_before, count):
            number = number + 1 if key_before is not None and key > key_before else 1  # it goes round
            key_before = key
            if advance:
                self._last = key, number
            with at_origin(origin := f"{self.source}, record {number}"):
                datum = datasets.parse_datum(record)
                pixels = read_planes(datum.data, color) if datum.encoded else datasets.raw_values(datum)
            yield Sample(origin, pixels, datum.label)


@register_layer("WindowData")
class WindowDataLayer(Layer):
    """Refused: it samples random windows, which serves training only."""

    def LayerSetUp(self, bottom: Blobs, top: Blobs) -> None:
        raise self.error("WindowData is not supported; use the deploy prototxt, and caffe_lite.Detector for windows")
