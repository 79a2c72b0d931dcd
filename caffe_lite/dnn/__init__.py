"""OpenCV 4's way to run Caffe models: `readNetFromCaffe`, `setInput`, `forward`.

Names that are not here, such as `blobFromImage` and `NMSBoxes`, are taken from `cv2.dnn`.
"""

from typing import Any

from caffe_lite.dnn.constants import *  # noqa: F403
from caffe_lite.dnn.custom import registerLayer as registerLayer
from caffe_lite.dnn.custom import unregisterLayer as unregisterLayer
from caffe_lite.dnn.net import Layer as Layer
from caffe_lite.dnn.net import Net as Net
from caffe_lite.dnn.patch import patch_cv2 as patch_cv2
from caffe_lite.dnn.readers import readNet as readNet
from caffe_lite.dnn.readers import readNetFromCaffe as readNetFromCaffe
from caffe_lite.dnn.wrappers import ClassificationModel as ClassificationModel
from caffe_lite.dnn.wrappers import DetectionModel as DetectionModel
from caffe_lite.dnn.wrappers import KeypointsModel as KeypointsModel
from caffe_lite.dnn.wrappers import Model as Model
from caffe_lite.dnn.wrappers import SegmentationModel as SegmentationModel


def __getattr__(name: str) -> Any:
    missing = f"module {__name__!r} has no attribute {name!r}"
    if name.startswith("_"):
        raise AttributeError(missing)
    try:
        import cv2
    except ImportError:
        raise AttributeError(f"{missing}; OpenCV's array functions need pip install opencv-python-headless") from None
    return getattr(cv2.dnn, name)
