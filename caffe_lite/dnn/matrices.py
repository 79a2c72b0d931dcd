"""Arrays as OpenCV takes and gives them."""

from typing import Any

import numpy as np

from caffe_lite.support.shapes import Shape


def as_array(blob: Any) -> np.ndarray:
    """Also of a cv2.UMat."""
    return np.asarray(blob.get() if type(blob).__name__ == "UMat" else blob)


def as_matrix(values: np.ndarray) -> np.ndarray:
    """A copy with two axes or more, as every cv::Mat has."""
    return values.copy() if values.ndim >= 2 else values.reshape(-1, 1).copy()


def as_shapes(given: Any) -> list[Shape]:
    """From one shape, or a list of them."""
    shapes = given if len(given) and np.ndim(given[0]) else [given]
    return [tuple(map(int, np.ravel(shape))) for shape in shapes]
