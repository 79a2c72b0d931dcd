"""OpenCV's wrappers, which take a picture and give a label, boxes, points or a mask. They need cv2 for the picture."""

from collections.abc import Sequence
from typing import Any, TypeVar

import numpy as np

from caffe_lite.dnn.errors import methods_raise_as_opencv
from caffe_lite.dnn.matrices import as_array
from caffe_lite.dnn.net import Net
from caffe_lite.dnn.readers import caffe_files, readNet
from caffe_lite.errors import CaffeError
from caffe_lite.support.imports import import_whole

Same = TypeVar("Same", bound="Model")

_IMAGE_INFO = "im_info"  # Faster R-CNN's second input
_ZOOM = 1.6  # which OpenCV puts there


def _opencv() -> Any:
    try:
        return import_whole("cv2").dnn
    except ImportError as error:
        raise CaffeError("OpenCV's wrappers need cv2: pip install opencv-python-headless") from error


def is_for_caffe(model: Any = None, config: Any = None, network: Any = None) -> bool:
    return isinstance(model, Net) or isinstance(network, Net) or caffe_files(model, config) is not None


@methods_raise_as_opencv
class Model:
    """Made from a net or from `readNet`'s two files. For another framework's, the result is OpenCV's own class."""

    def __new__(cls, *args: Any, **kwargs: Any) -> Any:
        if cls.__module__ != __name__ or is_for_caffe(*args, **kwargs):
            return super().__new__(cls)
        return getattr(_opencv(), cls.__name__)(*args, **kwargs)

    def __init__(self, model: Any = None, config: Any = "", *, network: Net | None = None) -> None:
        self._net: Net = network or (model if isinstance(model, Net) else readNet(model, config))
        self._output_names = self._net.getUnconnectedOutLayersNames()
        self._has_image_info = self._net.getLayer(0).outputNameToIndex(_IMAGE_INFO) >= 0
        shape = next(iter(self._net.input_shapes().values()), ())
        self.setInputParams(size=shape[:1:-1] if len(shape) == 4 else (0, 0))

    def setInputParams(
        self, scale: float = 1.0, size: Sequence[int] = (0, 0), mean: Any = 0, swapRB: bool = False, crop: bool = False
    ) -> None:
        self.setInputScale(scale).setInputSize(size).setInputMean(mean).setInputSwapRB(swapRB).setInputCrop(crop)

    def setInputSize(self: Same, size: Any = None, height: int | None = None, *, width: int | None = None) -> Same:
        self._size = tuple(size) if height is None else (size if width is None else width, height)
        return self

    def setInputMean(self: Same, mean: Any) -> Same:
        self._mean = tuple(np.ravel(mean).tolist())
        return self

    def setInputScale(self: Same, scale: Any) -> Same:
        factors = np.ravel(scale).tolist()
        self._scale = tuple(factors if any(factors[1:]) else factors[:1] * 4)
        return self

    def setInputCrop(self: Same, crop: bool) -> Same:
        self._crops = bool(crop)
        return self

    def setInputSwapRB(self: Same, swapRB: bool) -> Same:
        self._swaps = bool(swapRB)
        return self

    def setOutputNames(self: Same, outNames: Sequence[str]) -> Same:
        self._output_names = tuple(outNames)
        return self

    def setPreferableBackend(self: Same, backendId: int) -> Same:
        self._net.setPreferableBackend(backendId)
        return self

    def setPreferableTarget(self: Same, targetId: int) -> Same:
        self._net.setPreferableTarget(targetId)
        return self

    def enableWinograd(self: Same, useWinograd: bool) -> Same:
        return self

    def predict(self, frame: Any, outs: Any = None) -> tuple[np.ndarray, ...]:
        if min(self._size, default=0) < 1:
            raise CaffeError("the prototxt gives no input size: call setInputSize")
        dnn = _opencv()
        params = dnn.Image2BlobParams(self._scale, self._size, self._mean, self._swaps)
        params.paddingmode = dnn.DNN_PMODE_CROP_CENTER if self._crops else dnn.DNN_PMODE_NULL
        self._net.setInput(dnn.blobFromImageWithParams(as_array(frame), params))
        if self._has_image_info:
            self._net.setInput(np.array([[*self._size[::-1], _ZOOM]]), _IMAGE_INFO)
        return self._net.forward(self._output_names)

    def _only_output(self, frame: Any) -> np.ndarray:
        if len(self._output_names) != 1:
            raise CaffeError(f"expected one output, found {self._output_names}: choose with setOutputNames")
        return self.predict(frame)[0]


@methods_raise_as_opencv
class ClassificationModel(Model):
    _applies_softmax = False

    def setEnableSoftmaxPostProcessing(self, enable: bool) -> "ClassificationModel":
        self._applies_softmax = bool(enable)
        return self

    def getEnableSoftmaxPostProcessing(self) -> bool:
        return self._applies_softmax

    def classify(self, frame: Any) -> tuple[int, float]:
        """The best class and its score."""
        scores = self._only_output(frame).reshape(-1)
        best = scores.max()
        return int(scores.argmax()), float(1 / np.exp(scores - best).sum() if self._applies_softmax else best)


@methods_raise_as_opencv
class SegmentationModel(Model):
    def segment(self, frame: Any, mask: Any = None) -> np.ndarray:
        """Each pixel's best class, at the size of the net's first output."""
        scores = self.predict(frame)[0]
        if scores.ndim != 4:
            raise CaffeError(f"expected a map of scores with 4 axes, found the shape {scores.shape}")
        return scores[0].argmax(axis=0).astype(np.uint8)


@methods_raise_as_opencv
class KeypointsModel(Model):
    def estimate(self, frame: Any, thresh: float = 0.5) -> np.ndarray:
        """The x and y of each heat map's peak, or -1. The last map is the background's."""
        maps = self._only_output(frame)[0]
        if maps.ndim != 3:  # the net gives the points themselves
            return maps.reshape(len(maps), -1)[:, :2]
        flat = maps[:-1].reshape(len(maps) - 1, maps[0].size)
        peaks = np.stack(np.unravel_index(flat.argmax(axis=1), maps.shape[1:]), axis=1)
        zoom = np.divide(as_array(frame).shape[:2], maps.shape[1:])
        return np.where(flat.max(axis=1, keepdims=True) > thresh, peaks * zoom, -1)[:, ::-1].astype(np.float32)


@methods_raise_as_opencv
class DetectionModel(Model):
    _suppresses_across_classes = False

    def setNmsAcrossClasses(self, value: bool) -> "DetectionModel":
        """As in OpenCV, neither this nor `nmsThreshold` changes what a DetectionOutput layer has chosen."""
        self._suppresses_across_classes = bool(value)
        return self

    def getNmsAcrossClasses(self) -> bool:
        return self._suppresses_across_classes

    def detect(self, frame: Any, confThreshold: float = 0.5, nmsThreshold: float = 0.0) -> tuple[Any, Any, Any]:
        """Classes, scores, and boxes as left, top, width and height; three empty tuples if there is none."""
        last = self._net.getLayer(len(self._net.getLayerNames()))
        if last.type != "DetectionOutput":
            raise CaffeError(f'expected a DetectionOutput as the last layer, found "{last.name}" ({last.type})')
        rows = np.concatenate([output.reshape(-1, 7) for output in self.predict(frame)])
        rows = rows[rows[:, 2] >= np.float32(confThreshold)]
        if not len(rows):
            return (), (), ()
        size = np.array(self._size if self._has_image_info else as_array(frame).shape[1::-1], np.int32)
        corners = rows[:, 3:].reshape(-1, 2, 2)
        is_in_pixels = (np.diff(np.trunc(corners), axis=1) > 1).all(axis=2, keepdims=True)
        near, far = np.where(is_in_pixels, corners, corners * size.astype(np.float32)).astype(np.int32).swapaxes(0, 1)
        start = near.clip(0, size - 1)
        boxes = np.concatenate([start, (far - near + 1).clip(1, size - start)], axis=1)
        return rows[:, 1].astype(np.int32), rows[:, 2].copy(), boxes


WRAPPERS = Model, ClassificationModel, DetectionModel, KeypointsModel, SegmentationModel
