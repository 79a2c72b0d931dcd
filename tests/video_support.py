"""Videos that PyAV writes and reads by itself."""

import av
import numpy as np


def frame_of(number, size=(48, 64)):
    """Flat and grey, so that it survives compression."""
    return np.full((*size, 3), 20 + 5 * number % 220, np.uint8)


def write_video(path, frames, codec="mpeg4", rate=10, **options):
    with av.open(str(path), "w", options=options) as container:
        stream = container.add_stream(codec, rate, {"qmin": "1", "qmax": "2"} if codec == "mpeg4" else {})
        stream.height, stream.width = frames[0].shape[:2]
        for pixels in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, "rgb24")))
        container.mux(stream.encode())


def frames_of(path):
    """Times and pixels."""
    with av.open(str(path)) as container:
        return [(frame.time, frame.to_ndarray(format="rgb24")) for frame in container.decode(video=0)]
