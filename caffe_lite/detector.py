"""pycaffe's Detector: classifies windows of images, as R-CNN does (Girshick et al., arXiv:1311.2524)."""

import importlib
import os
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from caffe_lite import io
from caffe_lite.classifier import image_transformer, score_images
from caffe_lite.errors import CaffeError
from caffe_lite.net import Net
from caffe_lite.proto import caffe_pb2
from caffe_lite.support.files import PathLike

_PROPOSAL_MODULE = "selective_search_ijcv_with_python"

ImagesWindows = Iterable[tuple[PathLike, Iterable[ArrayLike]]]


class Detector(Net):
    """Warps windows (ymin, xmin, ymax, xmax, in pixels) to the input's size and scores each.

    `mean`, `input_scale`, `raw_scale` and `channel_swap` set up `self.transformer`; see `io.Transformer`.
    `context_pad` is how many pixels along each side of the input show the window's surroundings.
    """

    def __init__(
        self,
        model_file: PathLike,
        pretrained_file: PathLike,
        mean: ArrayLike | None = None,
        input_scale: ArrayLike | None = None,
        raw_scale: ArrayLike | None = None,
        channel_swap: io.Dims | None = None,
        context_pad: int | None = None,
    ) -> None:
        super().__init__(model_file, caffe_pb2.TEST, weights=pretrained_file)
        self.transformer = image_transformer(self, mean, input_scale, raw_scale, channel_swap)
        self.configure_crop(context_pad)

    def configure_crop(self, context_pad: int | None) -> None:
        """Set `context_pad`, `crop_dims`, and `crop_mean`: the image that fills in for context beyond the border."""
        name = self.inputs[0]
        channels, height, width = tuple(self.blobs[name].shape)[1:]
        if context_pad and not 0 < 2 * context_pad < min(height, width):
            raise ValueError(f"context_pad must leave room in the {height} x {width} input, found {context_pad}")
        self.context_pad = context_pad
        self.crop_dims = np.array([height, width, channels])
        # What preprocesses to zero is the mean, as an image.
        self.crop_mean = self.transformer.deprocess(name, np.zeros((channels, height, width), np.float32))

    def detect_windows(self, images_windows: ImagesWindows) -> list[dict[str, Any]]:
        """Given (file name, windows) pairs, a dict of `filename`, `window` and `prediction` for each window."""
        crops = self._crops(images_windows)
        batch_size = self.blobs[self.inputs[0]].shape[0]
        detections = []
        while batch := list(islice(crops, batch_size)):  # an image has thousands of windows: hold one batch at a time
            predictions = score_images(self, self.transformer, (crop for _, _, crop in batch))
            for (filename, window, _), prediction in zip(batch, predictions):
                detections.append({"window": window, "prediction": prediction, "filename": filename})
        return detections

    def detect_selective_search(self, image_fnames: Iterable[PathLike]) -> list[dict[str, Any]]:
        """`detect_windows` on the proposals of selective_search_ijcv_with_python, a module that drives MATLAB."""
        try:
            proposer = importlib.import_module(_PROPOSAL_MODULE)
        except ImportError as error:
            raise CaffeError(
                f"selective search needs MATLAB and the module {_PROPOSAL_MODULE} on Python's path; "
                "detect_windows takes proposals from any other source"
            ) from error
        paths = [os.path.abspath(name) for name in image_fnames]  # MATLAB runs in another folder
        return self.detect_windows(zip(paths, proposer.get_windows(paths, cmd="selective_search_rcnn")))

    def crop(self, im: np.ndarray, window: ArrayLike) -> np.ndarray:
        """A window of a height x width x channels image: as it is, or with its context and warped to `crop_dims`."""
        box = np.asarray(window, dtype=np.float64)
        if box.shape != (4,) or not np.isfinite(box).all():
            raise ValueError(f"a window is ymin, xmin, ymax, xmax, found {box.tolist()}")
        if self.context_pad:
            rows, into_rows = _span_with_context(box[0], box[2], im.shape[0], self.crop_dims[0], self.context_pad)
            columns, into_columns = _span_with_context(box[1], box[3], im.shape[1], self.crop_dims[1], self.context_pad)
        else:
            ymin, xmin, ymax, xmax = box.clip(min=0).astype(int)
            rows, columns = slice(ymin, ymax), slice(xmin, xmax)
        visible = im[rows, columns]
        if visible.size == 0:
            raise ValueError(f"window {box.tolist()} holds no pixel of the {im.shape[0]} x {im.shape[1]} image")
        if not self.context_pad:
            return visible
        canvas = np.full(tuple(self.crop_dims), self.crop_mean, dtype=np.float32)
        target = canvas[into_rows, into_columns]
        if target.size:
            target[...] = io.resize_image(visible, target.shape[:2])
        return canvas

    def _crops(self, images_windows: ImagesWindows) -> Iterator[tuple[PathLike, ArrayLike, np.ndarray]]:
        for filename, windows in images_windows:
            image = io.load_image(filename, color=self.crop_dims[2] != 1)
            for window in windows:
                yield filename, window, self.crop(image, window)


def _span_with_context(first: float, last: float, image_size: int, crop_size: int, pad: int) -> tuple[slice, slice]:
    """Along one axis: the image's pixels that a window and its context cover, and where in the crop they land.

    R-CNN's arithmetic counts both ends of a span, though its slices leave the last pixel out. Its models expect both.
    """
    half = (last - first + 1) / 2
    reach = half * (crop_size / (crop_size - 2 * pad))
    start, stop = round(first + half - reach), round(first + half + reach)
    if stop <= start:
        return slice(0), slice(0)
    zoom = crop_size / (stop - start + 1)
    seen_start, seen_stop = (min(max(end, 0), image_size) for end in (start, stop))
    offset = round(max(-start, 0) * zoom)
    return slice(seen_start, seen_stop), slice(offset, offset + round((seen_stop - seen_start + 1) * zoom))
