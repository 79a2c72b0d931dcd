"""Gives OpenCV 5 its Caffe loader back."""

import abc
import functools
from collections.abc import Callable
from typing import Any

from caffe_lite.dnn import constants, custom
from caffe_lite.dnn.readers import caffe_files, readNetFromCaffe
from caffe_lite.dnn.wrappers import WRAPPERS, is_for_caffe


def patch_cv2(*, force: bool = False) -> bool:
    """Have `cv2.dnn.readNetFromCaffe`, `readNet`, the wrappers and `dnn_registerLayer` serve Caffe models.

    A cv2 that has a loader of its own is left alone unless `force` is set. Return whether cv2 now uses caffe_lite's.
    """
    import cv2 as typed

    cv2: Any = typed
    own = getattr(cv2.dnn, "readNetFromCaffe", None)
    if own is readNetFromCaffe or (own is not None and not force):
        return own is readNetFromCaffe
    cv2.dnn.readNetFromCaffe = readNetFromCaffe
    cv2.dnn.readNet = _reading_caffe_too(cv2.dnn.readNet)
    cv2.dnn_registerLayer = _both(custom.registerLayer, cv2.dnn_registerLayer)
    cv2.dnn_unregisterLayer = _both(custom.unregisterLayer, cv2.dnn_unregisterLayer)
    for wrapper in (wrapper for wrapper in WRAPPERS if hasattr(cv2.dnn, wrapper.__name__)):
        either = _wrapping_caffe_too(wrapper, getattr(cv2.dnn, wrapper.__name__))
        setattr(cv2.dnn, wrapper.__name__, either)
        setattr(cv2, f"dnn_{wrapper.__name__}", either)
    for name, value in vars(constants).items():
        if name.startswith("DNN_") and not hasattr(cv2.dnn, name):
            setattr(cv2.dnn, name, value)
    return True


def _reading_caffe_too(original: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(original)
    def readNet(*args: Any, **kwargs: Any) -> Any:
        files = caffe_files(*args, **kwargs)
        return original(*args, **kwargs) if files is None else readNetFromCaffe(*files)

    return readNet


def _wrapping_caffe_too(ours: type, original: type) -> type:
    """Not a subclass of OpenCV's, whose instances would crash when they are freed."""

    class Either(abc.ABC):  # noqa: B024  (abstract only so that both classes count as its own)
        def __new__(cls, *args: Any, **kwargs: Any) -> Any:
            return (ours if is_for_caffe(*args, **kwargs) else original)(*args, **kwargs)

    Either.register(ours)
    Either.register(original)
    return Either


def _both(ours: Callable[..., None], original: Callable[..., None]) -> Callable[..., None]:
    """OpenCV's own nets, from other formats, still need their custom layers."""

    @functools.wraps(original)
    def call(*args: Any, **kwargs: Any) -> None:
        original(*args, **kwargs)
        ours(*args, **kwargs)

    return call
