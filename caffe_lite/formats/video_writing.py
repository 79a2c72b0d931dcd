"""Frames of RGB pixels as a video, through PyAV."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from fractions import Fraction
from typing import Any

import numpy as np

from caffe_lite.errors import CaffeError
from caffe_lite.formats.images import with_colour
from caffe_lite.support.files import PathLike, writing
from caffe_lite.support.imports import import_extra

# FFmpeg's container and encoder for each name that is written.
_WRITTEN = {
    ".mp4": ("mp4", "libx264"),
    ".m4v": ("mp4", "libx264"),
    ".mov": ("mov", "libx264"),
    ".mkv": ("matroska", "libx264"),
    ".avi": ("avi", "mpeg4"),
    ".webm": ("webm", "libvpx-vp9"),
}
_ENCODER_OPTIONS = {
    "libx264": {"crf": "20", "preset": "veryfast"},
    "mpeg4": {"flags": "+qscale", "global_quality": "354"},  # a quantiser of 3
    "libvpx-vp9": {"crf": "28", "b": "0", "deadline": "realtime", "cpu-used": "6"},
}
_TICK = Fraction(1, 90_000)  # seconds; the frames of all usual rates fall on it
_MOST_MPEG4_TICKS = 65_535  # in a second
_BT601 = 6  # FFmpeg's number for the colour space that it converts RGB to

AddFrame = Callable[[np.ndarray, float], None]  # takes pixels, and their time in seconds


@contextmanager
def writing_video(
    path: PathLike, size: Sequence[int], rate: Fraction, pixel_aspect: Fraction = Fraction(1)
) -> Iterator[AddFrame]:
    """Yield a function that adds a frame. The file appears if the block succeeds. `size` is height and width."""
    av = import_extra("av", "video")
    suffix = os.path.splitext(path)[1].lower()
    if suffix not in _WRITTEN:
        raise CaffeError(f"{os.fspath(path)}: a video can be written as {', '.join(_WRITTEN)}")
    kind, encoder = _WRITTEN[suffix]
    period = (1 / rate).limit_denominator(_MOST_MPEG4_TICKS)
    tick = period if kind == "avi" else _TICK  # AVI has one frame a tick
    try:
        with writing(path) as file, av.open(file, "w", format=kind) as container:
            stream = container.add_stream(encoder, 1 / period, _ENCODER_OPTIONS[encoder])
            context = stream.codec_context
            context.height, context.width = _stored_size(size, pixel_aspect)
            context.pix_fmt = "yuv420p"
            context.thread_type = "FRAME"  # sharing each frame among threads costs half as much again
            context.colorspace = _BT601
            context.time_base = tick
            yield _frame_adder(av, container, stream, tick)
            container.mux(stream.encode())
    except (av.FFmpegError, av.codec.codec.UnknownCodecError) as error:
        raise CaffeError(f"{os.fspath(path)}: cannot write the video with {encoder}: {error}") from error


def _stored_size(size: Sequence[int], pixel_aspect: Fraction) -> tuple[int, int]:
    """In square pixels, which every container can hold, and even, since colour is stored for 2 x 2 of them."""
    height, width = size
    if pixel_aspect > 1:
        width = round(width * pixel_aspect)
    else:
        height = round(height / pixel_aspect)
    return height + height % 2, width + width % 2


def _frame_adder(av: Any, container: Any, stream: Any, tick: Fraction) -> AddFrame:
    context = stream.codec_context
    to_yuv = av.video.reformatter.VideoReformatter()
    last = -1

    def add_frame(pixels: np.ndarray, seconds: float) -> None:
        nonlocal last
        height, width = pixels.shape[:2]
        if height % 2 or width % 2:
            pixels = np.pad(pixels, [(0, height % 2), (0, width % 2), (0, 0)], "edge")
        frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(with_colour(pixels, True)), "rgb24")
        frame = to_yuv.reformat(frame, context.width, context.height, context.pix_fmt, threads=1)
        last = max(round(seconds / tick), last + 1)
        frame.pts, frame.time_base = last, tick
        container.mux(stream.encode(frame))

    return add_frame
