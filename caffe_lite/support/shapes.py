"""Arithmetic on sizes."""

import math

from caffe_lite.errors import CaffeError
from caffe_lite.support.limits import MAX_AXES, MAX_BLOB_COUNT

Shape = tuple[int, ...]
Size = tuple[Shape, int]  # a shape with its count, which is 0 for a blob that has never been given one


def checked_count(shape: Shape) -> int:
    """The number of values in a shape that is within the limits."""
    if len(shape) > MAX_AXES:
        raise CaffeError(f"a blob may have {MAX_AXES} axes at most, found {len(shape)}")
    count = math.prod(shape)
    if shape and min(shape) < 0:
        raise CaffeError(f"a blob's sizes cannot be negative, found {shape}")
    if (count or math.prod(filter(None, shape))) > MAX_BLOB_COUNT:
        raise CaffeError(f"a blob may hold {MAX_BLOB_COUNT:,} values at most, found the shape {shape}")
    return count


def ceil_div(size: int, divisor: int) -> int:
    return -(-size // divisor)


def with_size(shape: Shape, axis: int, size: int) -> Shape:
    return *shape[:axis], size, *shape[axis + 1 :]


def round_up(count: int, multiple: int) -> int:
    return ceil_div(count, multiple) * multiple
