"""For tests that make the same calls on caffe_lite.dnn and on OpenCV 4."""

import numpy as np
import pytest
from support import assert_close

from caffe_lite import dnn
from caffe_lite.proto.caffe_pb2 import NetParameter

cv2 = pytest.importorskip("cv2")
needs_opencv_4 = pytest.mark.skipif(not cv2.__version__.startswith("4."), reason="needs OpenCV 4's Caffe loader")


def caffemodel(**layers):
    blobs = {k: [{"shape": {"dim": a.shape}, "data": a.ravel()} for a in arrays] for k, arrays in layers.items()}
    return NetParameter(layer=[{"name": name, "blobs": blobs[name]} for name in blobs]).SerializeToString()


def both(text, weights=b""):
    theirs = cv2.dnn.readNetFromCaffe(bytearray(text), bytearray(weights))
    return dnn.readNetFromCaffe(bytearray(text), bytearray(weights)), theirs


def assert_same(ours, theirs):
    assert type(ours) is type(theirs)
    if isinstance(theirs, tuple):
        assert len(ours) == len(theirs)
        for pair in zip(ours, theirs):
            assert_same(*pair)
    elif isinstance(theirs, np.ndarray):
        assert ours.dtype == theirs.dtype
        assert_close(ours, theirs, 1e-4)
    else:
        assert ours == theirs
