"""When a video's frames are shown, and whether it ends where its header says."""

from fractions import Fraction
from typing import Any

from caffe_lite.formats.images import ImageError

_USUAL_RATE = 25
_UNKNOWN_LENGTH = 1 << 30  # frames, in the header of an AVI whose writer could not go back to it
_ONLY_DECODING_TIMES = "avi", "asf"  # FFmpeg guesses their times of presentation, and B-frames mislead it
_LONGEST_PAUSE = 10  # seconds, in a stream whose times may jump. FFmpeg's own tool draws the line there too
# How much sooner than its header says a whole file may end. Headers count the silence that sound is encoded behind.
_SLACK_FRAMES = 2.5
_SLACK_SOUND_PACKETS = 3


def rate_of(stream: Any) -> Fraction:
    """Frames a second."""
    rate = stream.guessed_rate or _USUAL_RATE
    return Fraction(rate.numerator, rate.denominator)


def frames_promised(stream: Any) -> int | None:
    return stream.frames if 0 < stream.frames < _UNKNOWN_LENGTH else None


class Clock:
    """Gives each frame in turn its seconds since the first. They never go back."""

    def __init__(self, av: Any, container: Any, stream: Any) -> None:
        self._tick = float(stream.time_base)
        self._period = float(1 / rate_of(stream))
        self._may_be_joined = bool(container.format.flags & av.format.Flags.ts_discont.value)
        self._trusts_presentation = container.format.name not in _ONLY_DECODING_TIMES
        self._latest = -self._period
        self._origin: float | None = None  # the file's time for our 0

    def seconds_of(self, frame: Any) -> float:
        stamp = frame.pts if self._trusts_presentation else frame.dts
        expected = self._latest + self._period
        if stamp is None:
            self._latest = expected
            return expected
        time = stamp * self._tick
        if self._origin is None:
            self._origin = time - expected
        seconds = time - self._origin
        goes_back = seconds < self._latest
        if goes_back and self._trusts_presentation and not self._may_be_joined:  # as in a copy made from an AVI
            self._trusts_presentation, self._origin = False, None
            return self.seconds_of(frame)
        if goes_back or (self._may_be_joined and seconds > expected + _LONGEST_PAUSE):
            self._origin = time - expected
        self._latest = time - self._origin
        return self._latest


class Ending:
    """Is shown every packet, and then tells whether some are missing."""

    def __init__(self, av: Any, container: Any, stream: Any) -> None:
        self._promised = _seconds_promised(av, container, stream)
        self._only_stream = stream if container.format.name == "avi" else None  # whose header has the video's length
        self._period = float(1 / rate_of(stream))
        self._longest_sound = 0.0
        self._end = 0.0

    def add(self, packet: Any) -> None:
        stamp = packet.dts if packet.pts is None else packet.pts
        if stamp is None or self._only_stream not in (None, packet.stream):
            return
        tick, duration = float(packet.time_base), packet.duration or 0
        self._end = max(self._end, (stamp + duration) * tick)
        if packet.stream.type == "audio":
            self._longest_sound = max(self._longest_sound, duration * tick)

    def check(self) -> None:
        slack = _SLACK_FRAMES * self._period + _SLACK_SOUND_PACKETS * self._longest_sound
        if self._end + slack < self._promised:
            raise ImageError(
                f"the video is cut short: it ends after {self._end:.2f} of its {self._promised:.2f} seconds"
            )


def _seconds_promised(av: Any, container: Any, stream: Any) -> float:
    """As the header has it, or 0. For other containers FFmpeg only estimates the length."""
    kind = container.format.name.split(",")[0]
    if kind == "avi":
        return (frames_promised(stream) or 0) * float(stream.time_base)
    # Matroska stores no length for a stream, so one that has a length got it from the bit rate.
    is_stored = kind == "mov" or (kind == "matroska" and stream.duration is None)
    return (container.duration or 0) / av.time_base if is_stored else 0
