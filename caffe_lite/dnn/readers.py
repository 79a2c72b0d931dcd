"""`readNetFromCaffe` and `readNet`."""

import os
from typing import Any

from caffe_lite.dnn.errors import raises_as_opencv
from caffe_lite.dnn.model import read_entries
from caffe_lite.dnn.net import Net
from caffe_lite.errors import CaffeError

_LONGEST_PATH = 4096


@raises_as_opencv
def readNetFromCaffe(
    prototxt: Any = None, caffeModel: Any = None, *, bufferProto: Any = None, bufferModel: Any = None
) -> Net:
    """Each file is a path, or its content as bytes, a bytearray or a uint8 array. The weights are optional."""
    definition = _source(prototxt if bufferProto is None else bufferProto)
    if definition is None:
        raise CaffeError("a prototxt is needed: a caffemodel alone does not define the net")
    return Net(read_entries(definition, _source(caffeModel if bufferModel is None else bufferModel)))


@raises_as_opencv
def readNet(*args: Any, **kwargs: Any) -> Net:
    """`readNet(model, config, framework)` with the two paths in either order, or `readNet("caffe", model, config)`."""
    files = caffe_files(*args, **kwargs)
    if files is None:
        raise CaffeError("expected a .prototxt and a .caffemodel; cv2.dnn reads other formats")
    return readNetFromCaffe(*files)


def caffe_files(
    model: Any = None, config: Any = None, framework: Any = None, *_: Any,
    bufferModel: Any = None, bufferConfig: Any = None, **__: Any,
) -> tuple[Any, Any] | None:  # fmt: skip
    """The definition and the weights among readNet's arguments, or None if they are for another framework."""
    if _is_caffe(model):  # the form with buffers puts the framework first
        model, config, framework = config, framework, model
    model, config = model if bufferModel is None else bufferModel, config if bufferConfig is None else bufferConfig
    if _suffix(model) == ".prototxt" or _suffix(config) == ".caffemodel":
        return model, config
    if _suffix(model) == ".caffemodel" or _suffix(config) == ".prototxt" or _is_caffe(framework):
        return config, model
    return None


def _is_caffe(framework: Any) -> bool:
    return isinstance(framework, str) and framework.lower() == "caffe"


def _suffix(file: Any) -> str:
    file = _source(file)
    return os.path.splitext(file)[1].lower() if isinstance(file, str) else ""


def _source(file: Any) -> Any:
    """None for what is empty. OpenCV takes `bytes` as a path, so bytes that name a file are one here too."""
    is_short = isinstance(file, bytes) and len(file) < _LONGEST_PATH
    if isinstance(file, os.PathLike) or (is_short and b"\0" not in file and os.path.isfile(file)):
        return os.fsdecode(file)
    return None if file is None or (hasattr(file, "__len__") and not len(file)) else file
