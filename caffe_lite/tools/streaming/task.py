"""What a command does with each image or frame of video."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from caffe_lite.errors import CaffeError
from caffe_lite.formats.images import ImageError, ImageSource, name_of, read_image
from caffe_lite.formats.video import Moment
from caffe_lite.net import Net
from caffe_lite.support.shapes import Shape
from caffe_lite.tools.answers.feeding import batch_of_npy
from caffe_lite.tools.answers.query import Query
from caffe_lite.tools.answers.stored_preprocessing import preprocessing_for
from caffe_lite.tools.preprocessing import Preprocessing, is_npy
from caffe_lite.tools.running import input_name

Finding = TypeVar("Finding")


class Frame(NamedTuple):
    """An image, a frame of video, or a .npy."""

    path: str
    pixels: np.ndarray | None  # upright, in RGB; a .npy has none
    moment: Moment | None = None  # in its video
    batch: np.ndarray | None = None  # for the net's input
    alpha: np.ndarray | None = None  # this and the ICC profile, for a task that keeps them
    profile: bytes | None = None


class Task(Generic[Finding]):
    """It reads some blobs of a net. Several threads may `read` and `run` at once, while one draws."""

    most_threads = 16  # each holds a few whole images
    label_map: Callable[[Finding], np.ndarray] | None = None  # a class for each pixel, to be saved beside the picture

    def __init__(
        self, net: Net, preprocessing: Preprocessing | None, *blobs: str, also_fed: Sequence[str] = ()
    ) -> None:
        self.net = net
        self.blob = blobs[0]
        self.input_name = input_name(net)
        self.declared_shape = net.blobs[self.input_name].shape
        self.query = Query(net, blobs, [self.input_name, *also_fed])
        self._given_preprocessing = preprocessing

    @cached_property
    def preprocessing(self) -> Preprocessing:
        """On first use, since a net that takes no images may still be given a .npy."""
        return preprocessing_for(self.net, self.input_name, self._given_preprocessing)

    @property
    def image_shape(self) -> Shape:
        """Of the input, for one image."""
        return 1, *self.preprocessing.shape

    def read(self, source: ImageSource | Frame) -> Frame:
        """Decode an image or take a frame of video, and make it ready for the net."""
        if isinstance(source, Frame) or not is_npy(source):
            frame = source if isinstance(source, Frame) else self.decode(source)
            self.preprocessing.check_crop(pixels_of(frame), frame.path)
            return self.prepare(frame)
        try:
            return Frame(name_of(source), None, batch=batch_of_npy(source, self.declared_shape))
        except CaffeError as error:
            raise ImageError(str(error)) from None

    def decode(self, source: ImageSource) -> Frame:
        return Frame(name_of(source), read_image(source))

    def prepare(self, frame: Frame) -> Frame:
        return frame._replace(batch=self.preprocessing.of_pixels(pixels_of(frame))[None])

    def infer(self, batch: np.ndarray) -> np.ndarray:
        """The first blob's values."""
        return self.query({self.input_name: batch})[self.blob]

    def in_pixels(self, frame: Frame, places: np.ndarray) -> np.ndarray:
        """Pairs of x and y, from 0 to 1 in what the net saw, as pixels of the image. Those of a .npy stay so."""
        if frame.pixels is None:
            return places
        top, left, height, width = self.preprocessing.window(*frame.pixels.shape[:2])
        return places * (width, height) + (left, top)

    def is_transposed(self, frame: Frame) -> bool:
        return frame.pixels is not None and self.preprocessing.transpose

    def run(self, frame: Frame) -> Finding:
        raise NotImplementedError

    def draw(self, frame: Frame, finding: Finding) -> np.ndarray:
        """The uint8 pixels of a picture of it."""
        raise NotImplementedError


def pixels_of(frame: Frame) -> np.ndarray:
    if frame.pixels is None:
        raise CaffeError(f"{frame.path}: expected an image or a video; forward takes a .npy")
    return frame.pixels


def batch_of(frame: Frame) -> np.ndarray:
    assert frame.batch is not None, "the frame has not been through Task.read"
    return frame.batch


def single_batch_of(frame: Frame) -> np.ndarray:
    batch = batch_of(frame)
    if len(batch) != 1:
        raise CaffeError(f"{frame.path}: expected one image, found {len(batch)}")
    return batch
