"""An image's pixels as the planes of a net's input."""

import functools
from collections.abc import Callable, Sequence
from typing import Literal

import numpy as np

from caffe_lite.errors import CaffeError
from caffe_lite.formats.images import fixed_point, neighbours, resize_nearest, with_colour
from caffe_lite.support.shapes import Shape

Channels = Literal["bgr", "rgb", "gray"]
Interpolation = Literal["bilinear", "area", "bicubic", "nearest"]

_MIXES = {
    "rgb": np.array([1 << 16, 1 << 8, 1, 0], np.float32),
    "bgr": np.array([1, 1 << 8, 1 << 16, 0], np.float32),
    "gray": np.array([19595, 38470, 7471, 1 << 15], np.float32),  # the luminance that `with_colour` gives
}


def planes_of(pixels: np.ndarray, channels: str, size: Sequence[int], interpolation: str = "bilinear") -> np.ndarray:
    """Float32 planes in the order "bgr" or "rgb", or one of "gray", from uint8 pixels of one channel or RGB."""
    if min(size) < 1:
        raise CaffeError(f"cannot resize an image of shape {pixels.shape} to {size[0]} x {size[1]}")
    is_resized = pixels.shape[:2] != tuple(size)
    if is_resized and interpolation == "bilinear":
        return _resized(np.ascontiguousarray(pixels), channels, *size)
    pixels = with_colour(pixels, channels != "gray")
    if is_resized:
        pixels = _RESIZERS[interpolation](pixels, *size)
    return pixels.transpose(2, 0, 1)[:: -1 if channels == "bgr" else 1].astype(np.float32, order="C")


def _resize_by_area(pixels: np.ndarray, height: int, width: int) -> np.ndarray:
    """Each pixel is the mean of the area that it covers, as with OpenCV's INTER_AREA."""
    rows = _averaged_rows(pixels, height)
    return np.rint(_averaged_rows(rows.swapaxes(0, 1), width).swapaxes(0, 1))


def _averaged_rows(pixels: np.ndarray, count: int) -> np.ndarray:
    edges = np.linspace(0, len(pixels), count + 1)
    rows = np.empty((count, *pixels.shape[1:]), np.float32)
    for row, start, stop in zip(rows, edges, edges[1:]):
        covered = np.arange(int(start), np.ceil(stop), dtype=int)
        shares = (np.minimum(covered + 1, stop) - np.maximum(covered, start)) / (stop - start)
        row[...] = np.einsum("r,rwc->wc", shares.astype(np.float32), pixels[covered])
    return rows


def _resize_bicubic(pixels: np.ndarray, height: int, width: int) -> np.ndarray:
    """Pillow's, which smooths as it shrinks."""
    from PIL import Image

    picture = Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)
    return np.atleast_3d(np.asarray(picture.resize((width, height), Image.Resampling.BICUBIC)))


_RESIZERS: dict[str, Callable[[np.ndarray, int, int], np.ndarray]] = {
    "area": _resize_by_area,
    "bicubic": _resize_bicubic,
    "nearest": resize_nearest,
}


def _resized(pixels: np.ndarray, channels: str, height: int, width: int) -> np.ndarray:
    """What `resize_bilinear` gives, but from a kernel: NumPy takes longer over a frame than a small detector does."""
    from caffe_lite.cpu.loader import kernel
    from caffe_lite.cpu.replay import Launch, run_now

    planes = np.empty((1 if channels == "gray" else 3, height, width), np.float32)
    arguments = {"x": pixels, "width": pixels.shape[1], "channels": pixels.shape[2], "mix": _MIXES[channels]}
    arguments |= {"y": planes, "planes": len(planes), "out_height": height, "out_width": width}
    arguments |= _tables(pixels.shape[:2], (height, width))
    scratch = pixels.shape[1] + 4 * width
    run_now(Launch(kernel("resize_to_planes"), height, 8 * scratch, arguments, scratch), alone=True)
    return planes


@functools.lru_cache(maxsize=8)
def _tables(old: Shape, new: Shape) -> dict[str, np.ndarray]:
    above, below, down = neighbours(old[0], new[0])
    left, right, across = neighbours(old[1], new[1])
    return {
        "rows": np.column_stack([above, below, fixed_point(1 - down), fixed_point(down)]).astype(np.int64, order="C"),
        "columns": np.concatenate([left, right]).astype(np.int64),
        "weights": fixed_point(np.concatenate([1 - across, across])).astype(np.float32),
    }
