"""Operations with a kernel of their own, in cpu/kernels/ and in acl/kernels/. Each is followed by its launch."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from caffe_lite.errors import CaffeError
from caffe_lite.ops.backend import CHANNELS_LAST, Backend
from caffe_lite.ops.functions import require_map
from caffe_lite.ops.nodes import NamedKernel
from caffe_lite.ops.tensor import Tensor
from caffe_lite.ops.value import Value, record
from caffe_lite.ops.window import Window
from caffe_lite.support.memory import LINE
from caffe_lite.support.shapes import Shape, ceil_div, with_size

_TYPICAL_BIN = 8  # pixels in a bin of a region, for the estimate of the work


def call_kernel(
    launch: Callable[..., Tensor], shape: Sequence[int], inputs: tuple[Value, ...], *settings: Any, terms: int = 0
) -> Value:
    return record(NamedKernel(launch, settings, terms), inputs, Value(tuple(shape)))


def normalise_across_channels(x: Value, reach: int, k: float, alpha: float, beta: float) -> Value:
    """x / (k + alpha * the sum of x² over the channels within `reach`) ** beta"""
    require_map(x)
    return call_kernel(launch_lrn, x.shape, (x,), min(max(reach, 0), x.shape[1] - 1), k, alpha, beta)


def launch_lrn(backend: Backend, shape: Shape, x: Tensor, reach: int, k: float, alpha: float, beta: float) -> Tensor:
    return backend.normalise_across_channels(x, reach, k, alpha, beta)


def top_k(x: Value, axis: int, k: int) -> Value:
    """The k largest along an axis. A new first axis holds their indices, then their values. The last wins a tie."""
    axis = x.axis(axis)
    if not 0 < k <= x.shape[axis]:
        raise CaffeError(f"cannot take the {k} largest along axis {axis} of the shape {x.shape}")
    return call_kernel(launch_top_k, (2, *with_size(x.shape, axis, k)), (x,), axis, k)


def launch_top_k(backend: Backend, shape: Shape, x: Tensor, axis: int, k: int) -> Tensor:
    others = [other for other in x.order if other != axis]  # in the order in which they lie, which may save a copy
    length = x.shape[axis]
    ranking = backend.empty(shape, [*(other + 1 for other in others), 0, axis + 1])
    rows = backend.contiguous(x.permute(*others, axis))
    backend.launch("top_k", x.count // length, length * k.bit_length(), x=rows, y=ranking, length=length, k=k)
    return ranking


def interpolate(x: Value, size: Sequence[int]) -> Value:
    """Bilinear resizing, with the corners aligned."""
    require_map(x)
    return call_kernel(launch_interpolate, (*x.shape[:2], *size), (x,))


def launch_interpolate(backend: Backend, shape: Shape, x: Tensor) -> Tensor:
    x = x if x.strides[1] == 1 else backend.channels_last(x)
    n, channels, out_height, out_width = shape
    height, width = x.shape[2:]
    out = backend.empty(shape, CHANNELS_LAST)
    backend.launch(
        "interpolate", n * out_height * out_width, channels,
        x=x, image_stride=x.strides[0], row_stride=x.strides[2], pitch=x.strides[3], height=height, width=width,
        row_step=_step(height, out_height), column_step=_step(width, out_width),
        y=out, channels=channels, out_height=out_height, out_width=out_width,
    )  # fmt: skip
    return out


def _step(size: int, out_size: int) -> float:
    return (size - 1) / (out_size - 1) if out_size > 1 else 0.0


def connect_locally(x: Value, weights: Value, bias: Value, window: Window, size: Sequence[int]) -> Value:
    """A square convolution whose weights (outputs, inputs, taps, positions) and bias (outputs, positions) vary."""
    require_map(x, window)
    outputs, positions = bias.shape
    expected = outputs, x.shape[1], window.kernel[0] ** 2, math.prod(size)
    if weights.shape != expected or positions != expected[-1] or any(rows != columns for rows, columns in window):
        raise CaffeError(f"expected a square window and weights of shape {expected}, found {window}, {weights.shape}")
    by_position = weights.rearranged(np.transpose), bias.rearranged(np.transpose)
    terms = math.prod(weights.shape[1:3])
    return call_kernel(launch_local_connect, (x.shape[0], outputs, *size), (x, *by_position), window, terms=terms)


def launch_local_connect(
    backend: Backend, shape: Shape, x: Tensor, weights: Tensor, bias: Tensor, window: Window
) -> Tensor:
    x = backend.channels_last(x)
    n, outputs, out_height, out_width = shape
    out = backend.empty(shape, CHANNELS_LAST)
    backend.launch(
        "local_connect", n * out_height * out_width, math.prod(weights.shape[1:]),
        x=x, pitch=x.pitch, inputs=x.shape[1], height=x.shape[2], width=x.shape[3],
        weights=weights, bias=bias, side=window.kernel[0], stride=window.stride[0], pad=window.pad[0],
        y=out, outputs=outputs, out_height=out_height, out_width=out_width,
    )  # fmt: skip
    return out


def positions_of_maxima(x: Value, window: Window, size: Sequence[int]) -> Value:
    """Where in its plane each result of a maximum pooling lies. Of equal values, the first wins."""
    require_map(x, window)
    return call_kernel(launch_pooling_mask, (*x.shape[:2], *size), (x,), window)


def launch_pooling_mask(backend: Backend, shape: Shape, x: Tensor, window: Window) -> Tensor:
    x = backend.channels_last(x)
    mask = backend.empty(shape, CHANNELS_LAST)
    backend.launch(
        "pooling_mask", mask.count, math.prod(map(min, window.kernel, x.shape[2:])),
        x=x, pitch=x.pitch, height=x.shape[2], width=x.shape[3], channels=shape[1],
        y=mask, out_height=shape[2], out_width=shape[3],
        kernel_height=window.kernel[0], kernel_width=window.kernel[1],
        row_stride=window.stride[0], column_stride=window.stride[1], pad_top=window.pad[0], pad_left=window.pad[1],
    )  # fmt: skip
    return mask


def unpool(x: Value, positions: Value, size: Sequence[int]) -> Value:
    """Each value at its position in a plane of this size, among zeros. A position outside it fails the pass."""
    require_map(x)
    return call_kernel(launch_unpool, (*x.shape[:2], *size), (x, positions.reshape(x.shape)))


def launch_unpool(backend: Backend, shape: Shape, x: Tensor, mask: Tensor) -> Tensor:
    x, mask = backend.channels_last(x), backend.channels_last(mask)
    out = backend.empty(shape, CHANNELS_LAST)
    strays = (_unpool_in_order if backend.name == "cpu" else _unpool_by_claims)(backend, x, mask, out)
    backend.refuse_if(strays, f"the mask points outside the size {shape[2:]}: give the pooled map's size")
    return out


def _unpool_in_order(backend: Backend, x: Tensor, mask: Tensor, out: Tensor) -> Tensor:
    n, channels, height, width = x.shape
    strays = backend.empty((n * ceil_div(channels, LINE),))
    backend.launch(
        "unpool", strays.count, height * width * LINE,
        x=x, pitch=x.pitch, mask=mask, mask_pitch=mask.pitch, pixels=height * width, channels=channels, block=LINE,
        y=backend.fill(out, 0), out_pixels=math.prod(out.shape[2:]), strays=strays,
    )  # fmt: skip
    return strays


def _unpool_by_claims(backend: Backend, x: Tensor, mask: Tensor, out: Tensor) -> Tensor:
    """A device's items run in no order, and yet the last value that names a place must win it."""
    claims, strays = backend.fill(backend.empty((out.count,)), 0), backend.empty((x.count,))
    backend.launch(
        "unpool_claims", x.count, 1,
        mask=mask, pitch=mask.pitch, pixels=math.prod(x.shape[2:]), channels=x.shape[1],
        claims=claims, out_pixels=math.prod(out.shape[2:]), strays=strays,
    )  # fmt: skip
    backend.launch("unpool", out.count, 1, x=x, pitch=x.pitch, claims=claims, channels=x.shape[1], y=out)
    return strays


def pool_regions(
    x: Value, regions: Value, scale: float, bins: Sequence[int], position_sensitive: bool = False
) -> Value:
    """ROIPooling, or PSROIPooling. Each region is a row of image, x1, y1, x2, y2."""
    require_map(x)
    channels, spare = divmod(x.shape[1], math.prod(bins) if position_sensitive else 1)
    if spare or regions.shape[1:] != (5,):
        raise CaffeError(f"regions of shape {regions.shape} and {tuple(bins)} bins do not fit the shape {x.shape}")
    return call_kernel(_roi_pooling, (regions.shape[0], channels, *bins), (x, regions), scale, position_sensitive)


def _roi_pooling(backend: Backend, shape: Shape, x: Tensor, regions: Tensor, scale: float, sensitive: bool) -> Tensor:
    x = backend.channels_last(x)
    images, _, height, width = x.shape
    rows, channels, out_height, out_width = shape
    out = backend.empty(shape, CHANNELS_LAST)
    backend.launch_rows(
        "roi_pooling", rows * out_height * out_width, channels, _TYPICAL_BIN,
        x=x, pitch=x.pitch, images=images, height=height, width=width,
        regions=backend.contiguous(regions), scale=scale, sensitive=int(sensitive),
        y=out, channels=channels, out_height=out_height, out_width=out_width,
    )  # fmt: skip
    return out
