"""Copies that turn rows into columns: of weights, and of maps between planes and channels-last."""

from typing import Any, NamedTuple

import numpy as np

from caffe_lite.backend.tensor import Tensor, merge_axes
from caffe_lite.core.dtypes import FLOAT32, INT8, DType
from caffe_lite.cpu.loader import Kernel, kernel
from caffe_lite.cpu.replay import Launch, run_now
from caffe_lite.cpu.target import target
from caffe_lite.support.shapes import ceil_div

_BAND = 64  # rows in an item
_WIDEST = 8  # lanes


class _Axis(NamedTuple):
    size: int = 1
    x_stride: int = 0
    y_stride: int = 0


def transposer(dtype: DType = FLOAT32) -> Kernel:
    return kernel("transpose", lanes=min(target().lanes, _WIDEST), band=_BAND, dtype=dtype)


def _launch(dtype: DType, x: Any, y: Any, rows: _Axis, columns: _Axis, matrices: _Axis) -> Launch:
    arguments = {
        "x": x, "x_pitch": rows.x_stride, "x_step": matrices.x_stride, "rows": rows.size,
        "y": y, "y_pitch": columns.y_stride, "y_step": matrices.y_stride, "columns": columns.size,
    }  # fmt: skip
    items = matrices.size * ceil_div(rows.size, _BAND)
    return Launch(transposer(dtype), items, 16 * _BAND * columns.size, arguments, label="copy")


def transpose(source: np.ndarray, into: np.ndarray) -> np.ndarray:
    """For matrices with dense rows, and at least a vector each way."""
    rows = _Axis(source.shape[0], source.strides[0] // source.itemsize, 1)
    columns = _Axis(source.shape[1], 1, into.strides[0] // source.itemsize)
    run_now(_launch(INT8 if source.itemsize == 1 else FLOAT32, source, into, rows, columns, _Axis()))
    return into


def transposing_copy(x: Tensor, out: Tensor) -> Launch | None:
    """None unless the copy is one of matrices that each fill a vector both ways."""
    if not x.dtype == out.dtype == FLOAT32:
        return None
    sizes, strides = merge_axes(out.shape, [x.strides, out.strides], out.order)
    axes = list(map(_Axis, sizes, *strides))
    if not 2 <= len(axes) <= 3:
        return None
    rows = axes.pop()
    columns, matrices, *_ = *sorted(axes, key=lambda axis: axis.x_stride != 1), _Axis()
    is_turned = rows.y_stride == 1 and columns.x_stride == 1 and min(rows.size, columns.size) >= _WIDEST
    return _launch(FLOAT32, x, out, rows, columns, matrices) if is_turned else None
