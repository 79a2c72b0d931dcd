"""What a command does with each image or frame of video."""

import os
from collections.abc import Callable
from functools import cached_property
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from caffe_lite.errors import CaffeError
from caffe_lite.formats.images import ImageError, read_image
from caffe_lite.formats.video import Moment
from caffe_lite.net import Net
from caffe_lite.support.files import PathLike
from caffe_lite.tools.feeding import batch_of_npy, warn_of_unfed
from caffe_lite.tools.preprocessing import Preprocessing, is_npy
from caffe_lite.tools.running import input_name

Finding = TypeVar("Finding")


class Frame(NamedTuple):
    """An image, a frame of video, or a .npy."""

    path: str
    pixels: np.ndarray | None  # upright, in RGB; a .npy has none
    moment: Moment | None = None  # in its video
    batch: np.ndarray | None = None  # for the net's input


class Task(Generic[Finding]):
    """`read` runs on the threads that decode, and `draw` on the one that writes.

    `run` runs on the caller's, unless `side_by_side` is set. Then it too runs on several at once.
    """

    most_threads = 16  # each holds a few whole images
    side_by_side = False
    label_map: Callable[[Finding], np.ndarray] | None = None  # a class for each pixel, to be saved beside the picture

    def __init__(self, net: Net, preprocessing: Preprocessing | None) -> None:
        self.net = net
        self.input_name = input_name(net)
        self.input = net.blobs[self.input_name]
        self.declared_shape = self.input.shape
        self._given_preprocessing = preprocessing or Preprocessing()
        warn_of_unfed(net, [self.input_name])

    @cached_property
    def preprocessing(self) -> Preprocessing:
        """On first use, since a net that takes no images may still be given a .npy."""
        return self._given_preprocessing.for_input(self.declared_shape)

    def read(self, source: PathLike | Frame) -> Frame:
        """Decode a file or take a frame of video, and make it ready for the net."""
        if isinstance(source, Frame):
            return self.prepare(source)
        path = os.fspath(source)
        if not is_npy(path):
            return self.prepare(Frame(path, read_image(path)))
        try:
            return Frame(path, None, batch=batch_of_npy(path, self.declared_shape))
        except CaffeError as error:
            raise ImageError(str(error)) from None

    def prepare(self, frame: Frame) -> Frame:
        return frame._replace(batch=self.preprocessing.of_pixels(pixels_of(frame))[None])

    def forward(self, batch: np.ndarray, blob: str) -> np.ndarray:
        """The blob's values, until the next pass."""
        if self.side_by_side:
            return self.net.infer([blob], **{self.input_name: batch})[blob]
        self.input.reshape(*batch.shape)
        self.input.data[...] = batch
        return self.net.forward([blob])[blob]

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
