"""Videos as frames of RGB pixels, through PyAV."""

import os
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import contextmanager
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from caffe_lite.errors import CaffeError
from caffe_lite.formats.images import ImageError, with_colour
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
VIDEO_SUFFIXES = (*_WRITTEN, ".3gp", ".flv", ".m2ts", ".mpeg", ".mpg", ".mts", ".ogv", ".ts", ".wmv", ".y4m")
# Whatever a file's name, FFmpeg would follow a playlist in it to other files and to the network.
_CONTAINERS = "mov,matroska,avi,flv,mpeg,mpegts,mpegvideo,m4v,h264,hevc,ogg,asf,yuv4mpegpipe"
_USUAL_RATE = Fraction(25)
_TICK = Fraction(1, 90_000)  # seconds; the frames of all usual rates fall on it
_BT601 = 6  # FFmpeg's number for the colour space that it converts RGB to
_SLACK_FRAMES = 2.5  # by which a whole file's packets may end before its header says

AddFrame = Callable[[np.ndarray, float], None]  # takes pixels, and their time in seconds


class Moment(NamedTuple):
    """Where a frame stands in its video."""

    number: int
    seconds: float  # since the first frame
    rate: Fraction  # frames a second
    frames: int | None  # in all, if the file says


def is_video(path: PathLike) -> bool:
    return os.fspath(path).lower().endswith(VIDEO_SUFFIXES)


def read_video(path: PathLike) -> Generator[tuple[np.ndarray, Moment], None, None]:
    """Each frame, upright. A damaged file gives the frames that it can, and then raises ImageError."""
    av = import_extra("av", "video")
    name = os.fspath(path)
    if not os.path.isfile(path):
        raise ImageError(f"{name}: {'not a regular file' if os.path.exists(path) else 'no such video file'}")
    try:
        options = {"format_whitelist": _CONTAINERS}
        with av.open(f"file:{name}", container_options=options, metadata_errors="ignore") as container:
            stream = container.streams.best("video")
            if stream is None:
                raise ImageError("there is no video in it")
            stream.thread_count = 1  # the net needs the other cores
            yield from _upright_frames(av, container, stream)
    except ImageError as error:
        raise ImageError(f"{name}: {error}") from None
    except av.FFmpegError as error:
        raise ImageError(f"{name}: not a video, or a damaged one: {error.strerror}") from None


def _upright_frames(av: Any, container: Any, stream: Any) -> Iterator[tuple[np.ndarray, Moment]]:
    rate = stream.guessed_rate or _USUAL_RATE
    to_rgb = av.video.reformatter.VideoReformatter()
    start = None
    for number, frame in enumerate(_decode(av, container, stream, rate)):
        time = float(number / rate) if frame.time is None else frame.time
        start = time if start is None else start
        pixels = to_rgb.reformat(frame, format="rgb24", threads=1).to_ndarray()
        yield np.rot90(pixels, round(frame.rotation / 90)), Moment(number, time - start, rate, stream.frames or None)


def _decode(av: Any, container: Any, stream: Any, rate: Fraction) -> Iterator[Any]:
    """FFmpeg passes over damage and a missing end in silence, so both are looked for."""
    frames, damaged, end = 0, 0, 0.0
    for packet in container.demux():
        if packet.dts is not None or packet.pts is not None:
            stamp = packet.dts if packet.pts is None else packet.pts
            end = max(end, float((stamp + (packet.duration or 0)) * packet.time_base))
        if packet.stream is not stream:
            continue
        try:
            decoded = packet.decode()
        except av.InvalidDataError:
            decoded, damaged = [], damaged + 1
        frames += len(decoded)
        damaged += sum(frame.is_corrupt for frame in decoded)
        yield from decoded
    promised = _promised_seconds(av, container, stream)
    if end + _SLACK_FRAMES / rate < promised:
        raise ImageError(f"the video is cut short: it ends after {end:.2f} of its {promised:.2f} seconds")
    if damaged or not frames:
        raise ImageError(f"{damaged:,} of its frames are damaged" if damaged else "the video has no frames")


def _promised_seconds(av: Any, container: Any, stream: Any) -> float:
    """As the header has it. For other containers FFmpeg only estimates the length."""
    kind = container.format.name.split(",")[0]
    if kind == "avi":
        return float(stream.frames * stream.time_base)
    return (container.duration or 0) / av.time_base if kind in ("mov", "matroska") else 0


@contextmanager
def writing_video(path: PathLike, size: Sequence[int], rate: Fraction) -> Iterator[AddFrame]:
    """Yield a function that adds a frame. The file appears if the block succeeds. `size` is height and width."""
    av = import_extra("av", "video")
    suffix = os.path.splitext(path)[1].lower()
    if suffix not in _WRITTEN:
        raise CaffeError(f"{os.fspath(path)}: a video can be written as {', '.join(_WRITTEN)}")
    kind, encoder = _WRITTEN[suffix]
    try:
        with writing(path) as file, av.open(file, "w", format=kind) as container:
            stream = container.add_stream(encoder, rate.limit_denominator(1001), _ENCODER_OPTIONS[encoder])
            stream.height, stream.width = (side + side % 2 for side in size)  # colour is stored for 2 x 2 pixels
            stream.pix_fmt = "yuv420p"
            stream.thread_type = "FRAME"  # sharing each frame among threads costs half as much again
            stream.codec_context.colorspace = _BT601
            if kind != "avi":  # which has one frame a tick
                stream.codec_context.time_base = _TICK
            yield _frame_adder(av, container, stream)
            container.mux(stream.encode())
    except (av.FFmpegError, av.codec.codec.UnknownCodecError) as error:
        raise CaffeError(f"{os.fspath(path)}: cannot write the video with {encoder}: {error}") from error


def _frame_adder(av: Any, container: Any, stream: Any) -> AddFrame:
    tick = stream.codec_context.time_base or 1 / stream.codec_context.framerate
    to_yuv = av.video.reformatter.VideoReformatter()
    last = -1

    def add_frame(pixels: np.ndarray, seconds: float) -> None:
        nonlocal last
        height, width = pixels.shape[:2]
        if height % 2 or width % 2:
            pixels = np.pad(pixels, [(0, height % 2), (0, width % 2), (0, 0)], "edge")
        frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(with_colour(pixels, True)), "rgb24")
        frame = to_yuv.reformat(frame, stream.width, stream.height, stream.pix_fmt, threads=1)
        last = max(round(seconds / tick), last + 1)
        frame.pts, frame.time_base = last, tick
        container.mux(stream.encode(frame))

    return add_frame
