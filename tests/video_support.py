"""Videos that PyAV writes and reads by itself."""

import av
import numpy as np


def frame_of(number, size=(48, 64)):
    """Flat and grey, so that it survives compression."""
    return np.full((*size, 3), 20 + 5 * number % 220, np.uint8)


def write_video(path, frames, codec="mpeg4", rate=10, kind=None, settings=None, **options):
    """`path` may be a file. `settings` are the encoder's, and `options` the container's."""
    with av.open(path if hasattr(path, "write") else str(path), "w", kind, options) as container:
        stream = container.add_stream(codec, rate, {"qmin": "1", "qmax": "2"} if codec == "mpeg4" else {})
        stream.codec_context.height, stream.codec_context.width = frames[0].shape[:2]
        for name, value in (settings or {}).items():
            setattr(stream.codec_context, name, value)
        for pixels in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, "rgb24")))
        container.mux(stream.encode())


class Pipe:
    """A file that cannot be gone back in."""

    def __init__(self, file):
        self.write = file.write


def frames_of(path):
    """Times and pixels."""
    with av.open(str(path)) as container:
        return [(frame.time, frame.to_ndarray(format="rgb24")) for frame in container.decode(video=0)]
