"""The frame rate and memory of `caffe-lite detect` over a video, beside the bare net's passes.

python benchmarks/video.py deploy.prototxt weights.caffemodel photo.jpg --mean 104,117,123

The video pans over the photo. Further flags go to `detect`. It needs the video extra, and Linux.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from fractions import Fraction
from pathlib import Path

import numpy as np

RATE = 25


def write_video(photo: str, path: Path, frames: int, size: tuple[int, int]) -> None:
    from caffe_lite.formats.images import read_image, resize_bilinear
    from caffe_lite.formats.video_writing import writing_video

    pixels = resize_bilinear(read_image(photo), *size)
    with writing_video(path, size, Fraction(RATE)) as add_frame:
        for number in range(frames):
            add_frame(np.roll(pixels, 2 * number, axis=1), number / RATE)


def bare_rate(model: list[str], video: Path, passes: int) -> float:
    """Passes a second over the first frame, with nothing else to do."""
    import caffe_lite as caffe
    from caffe_lite.formats.video import read_video
    from caffe_lite.tools.preprocessing import Preprocessing

    net = caffe.Net(model[0], caffe.TEST, weights=model[1])
    source = net.blobs[net.inputs[0]]
    values = Preprocessing(mean=127).for_input(source.shape).of_pixels(next(read_video(video))[0])
    source.reshape(1, *values.shape)
    source.data[...] = values
    net.forward()
    start = time.perf_counter()
    for _ in range(passes):
        source.data[...] = values
        net.forward()
    return passes / (time.perf_counter() - start)


def detect(arguments: list[str]) -> tuple[float, float]:
    """Frames a second from the first result to the last, and the peak memory in MB."""
    command = [sys.executable, "-m", "caffe_lite", "detect", *arguments, "--jsonl"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        assert process.stdout
        times, peak = [], ""
        for _ in process.stdout:
            times.append(time.perf_counter())
            if len(times) % RATE == RATE - 5:  # getrusage would count this process's memory too
                peak = Path(f"/proc/{process.pid}/status").read_text().partition("VmHWM:")[2] or peak
    if process.returncode:
        sys.exit(process.returncode)
    return (len(times) - 1) / (times[-1] - times[0]), int(peak.split()[0]) / 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model", nargs=2, metavar="FILE", help="the prototxt and the caffemodel")
    parser.add_argument("photo")
    parser.add_argument(
        "--frames", type=int, default=150, help="of the short video; the long one has ten times as many"
    )
    parser.add_argument("--frame-size", type=int, nargs=2, default=(480, 640), metavar=("HEIGHT", "WIDTH"))
    parser.add_argument("--rounds", type=int, default=7)
    args, flags = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as folder:
        short, long = Path(folder, "short.mp4"), Path(folder, "long.mp4")
        write_video(args.photo, short, args.frames, args.frame_size)
        write_video(args.photo, long, 10 * args.frames, args.frame_size)
        _, short_memory = [detect([*args.model, os.fspath(short), *flags]) for _ in range(2)][-1]  # once warm
        rounds = [
            (bare_rate(args.model, short, 10 * args.frames), *detect([*args.model, os.fspath(long), *flags]))
            for _ in range(args.rounds)
        ]
    bare, rate, long_memory = map(statistics.median, zip(*rounds))
    ratio = statistics.median(rate / bare for bare, rate, _ in rounds)  # within each round, as machines drift
    figures = {"bare net, a second": bare, "detect, a second": rate, "ratio": ratio}
    figures |= {"MB, short video": short_memory, "MB, long video": long_memory}
    print(json.dumps({name: round(value, 2) for name, value in figures.items()}))


if __name__ == "__main__":
    main()
