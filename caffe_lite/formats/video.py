"""Videos as frames of RGB pixels, through PyAV."""

import io
import os
import struct
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from caffe_lite.errors import CaffeError
from caffe_lite.formats.images import ImageError
from caffe_lite.formats.video_times import Clock, Ending, frames_promised, rate_of
from caffe_lite.support.files import PathLike
from caffe_lite.support.imports import import_extra

# A file so named is meant as a video, so it is an error if it cannot be read as one.
VIDEO_SUFFIXES = (
    ".mp4", ".3gp", ".asf", ".avi", ".flv", ".m2ts", ".m4v", ".mjpeg", ".mjpg", ".mkv", ".mov", ".mpeg", ".mpg", ".mts",
    ".ogv", ".ts", ".vob", ".webm", ".wmv", ".y4m",
)  # fmt: skip
# FFmpeg also plays pictures, and text as a terminal would show it. These are the ends of those readers' names.
_NO_VIDEOS = "_pipe", "image2", "gif", "apng", "ico", "tty", "bin", "adf", "idf"
_NO_OTHER_FILES = {"protocol_whitelist": "none"}  # or a playlist would lead to them, and to the network


class Moment(NamedTuple):
    """Where a frame stands in its video."""

    number: int
    seconds: float  # since the first frame
    rate: Fraction  # frames a second
    frames: int | None  # in all, if the file says
    pixel_aspect: Fraction  # a pixel's width over its height, on a screen


class _Turn(NamedTuple):
    """What a player does to the stored pixels, in this order."""

    transposes: bool = False
    row_step: int = 1
    column_step: int = 1

    def of(self, pixels: np.ndarray) -> np.ndarray:
        turned = pixels.swapaxes(0, 1) if self.transposes else pixels
        return turned[:: self.row_step, :: self.column_step]


class _File(io.FileIO):
    """FFmpeg tries seeks that may fail. It expects -1 then, and PyAV would print the exception."""

    def seek(self, offset: int, whence: int = os.SEEK_SET, /) -> int:
        try:
            return super().seek(offset, whence)
        except OSError:
            return -1


def is_named_as_video(path: PathLike) -> bool:
    return os.fspath(path).lower().endswith(VIDEO_SUFFIXES)


def holds_video(path: PathLike) -> bool:
    """Whether FFmpeg finds more than one frame in it. Without PyAV, nothing does."""
    try:
        with _opened(path) as (_, container, stream):
            if container.format.name.endswith(_NO_VIDEOS) or not stream.codec_context.width:
                return False
            packets = (packet for packet in container.demux(stream) if packet.size)
            return len(list(zip(range(2), packets))) == 2
    except CaffeError:
        return False


def read_video(path: PathLike) -> Generator[tuple[np.ndarray, Moment], None, None]:
    """Each frame, upright. A damaged file gives the frames that it can, and then raises ImageError."""
    with _opened(path) as (av, container, stream):
        stream.codec_context.thread_count = 1  # the net needs the other cores
        to_rgb = av.video.reformatter.VideoReformatter()
        clock = Clock(av, container, stream)
        rate, frames = rate_of(stream), frames_promised(stream)
        for number, frame in enumerate(_decode(av, container, stream)):
            if number == 0:
                turn = _turn_of(frame)
                aspect = _pixel_aspect(stream, turn)
            pixels = to_rgb.reformat(frame, format="rgb24", threads=1).to_ndarray()
            yield turn.of(pixels), Moment(number, clock.seconds_of(frame), rate, frames, aspect)


@contextmanager
def _opened(path: PathLike) -> Iterator[tuple[Any, Any, Any]]:
    """PyAV, the container, and its video. What goes wrong in the block becomes an ImageError that names the file."""
    av = import_extra("av", "video")
    name = os.fspath(path)
    if not os.path.isfile(path):
        raise ImageError(f"{name}: {'not a regular file' if os.path.exists(path) else 'no such video file'}")
    # Before 19, PyAV refuses a file whose title is not UTF-8, unless it is told otherwise.
    any_title = {"metadata_errors": "ignore"} if int(av.__version__.partition(".")[0]) < 19 else {}
    try:
        with _File(name) as file, av.open(file, container_options=_NO_OTHER_FILES, **any_title) as container:
            stream = container.streams.best("video")
            if stream is None or stream.disposition & av.stream.Disposition.attached_pic:
                raise ImageError("there is no video in it")
            if stream.codec_context is None:
                raise ImageError("PyAV has no decoder for its video")
            yield av, container, stream
    except ImageError as error:
        raise ImageError(f"{name}: {error}") from None
    except av.FFmpegError as error:
        raise ImageError(f"{name}: not a video, or a damaged one: {error.strerror}") from None
    except OSError as error:
        raise ImageError(f"{name}: cannot read the video: {error.strerror}") from None


def _decode(av: Any, container: Any, stream: Any) -> Iterator[Any]:
    """FFmpeg passes over damage and a missing end in silence, so both are looked for."""
    frames, damaged = 0, 0
    ending = Ending(av, container, stream)
    for packet in container.demux():
        ending.add(packet)
        if packet.stream is not stream:
            continue
        try:
            decoded = packet.decode()
        except av.InvalidDataError:
            decoded, damaged = [], damaged + 1
        frames += len(decoded)
        damaged += sum(frame.is_corrupt for frame in decoded)
        yield from decoded
    ending.check()
    if damaged or not frames:
        raise ImageError(f"{damaged:,} of its frames are damaged" if damaged else "the video has no frames")


def _turn_of(frame: Any) -> _Turn:
    """The display matrix shows the pixel (x, y) at (a x + c y, b x + d y)."""
    matrix = frame.side_data.get("DISPLAYMATRIX")
    if matrix is None:
        return _Turn()
    a, b, _, c, d = struct.unpack_from("5i", matrix)
    transposes = abs(b) > abs(a)
    down, across = (b, c) if transposes else (d, a)
    return _Turn(transposes, -1 if down < 0 else 1, -1 if across < 0 else 1)


def _pixel_aspect(stream: Any, turn: _Turn) -> Fraction:
    stored = stream.sample_aspect_ratio or 1
    aspect = Fraction(stored.numerator, stored.denominator)
    return 1 / aspect if turn.transposes else aspect
