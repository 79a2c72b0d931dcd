"""An image's pixels as the planes of a net's input."""

import functools
from collections.abc import Sequence

import numpy as np

from caffe_lite.errors import CaffeError
from caffe_lite.formats.images import fixed_point, neighbours, with_colour
from caffe_lite.support.shapes import Shape

_MIXES = {
    "rgb": np.array([1 << 16, 1 << 8, 1, 0], np.float32),
    "bgr": np.array([1, 1 << 8, 1 << 16, 0], np.float32),
    "gray": np.array([19595, 38470, 7471, 1 << 15], np.float32),  # the luminance that `with_colour` gives
}


def planes_of(pixels: np.ndarray, channels: str, size: Sequence[int]) -> np.ndarray:
    """Float32 planes in the order "bgr" or "rgb", or one of "gray", from uint8 pixels of one channel or RGB."""
    if pixels.shape[:2] != tuple(size):
        return _resized(np.ascontiguousarray(pixels), channels, *size)
    planes = with_colour(pixels, channels != "gray").transpose(2, 0, 1)
    return planes[:: -1 if channels == "bgr" else 1].astype(np.float32, order="C")


def _resized(pixels: np.ndarray, channels: str, height: int, width: int) -> np.ndarray:
    """What `resize_bilinear` gives, but from a kernel: NumPy takes longer over a frame than a small detector does."""
    from caffe_lite.cpu.loader import kernel
    from caffe_lite.cpu.replay import Launch, run_now

    if min(height, width) < 1:
        raise CaffeError(f"cannot resize an image of shape {pixels.shape} to {height} x {width}")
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
