"""Runs a task over files."""

from collections.abc import Generator, Iterable, Sequence
from contextlib import ExitStack, closing
from typing import Any, NamedTuple

from caffe_lite.core.options import get_num_threads
from caffe_lite.errors import CaffeError
from caffe_lite.formats.images import ImageError
from caffe_lite.formats.video import Moment, is_video, read_video
from caffe_lite.tools.streaming.decoding import Failure, decoded, drawn_ahead, mapped_ahead, regular
from caffe_lite.tools.streaming.files import File
from caffe_lite.tools.streaming.task import Frame, Task
from caffe_lite.tools.streaming.writing import Writer, check_targets

_VIDEO_LEAD = 2  # frames


class Result(NamedTuple):
    path: str
    moment: Moment | None
    finding: Any


def run_over(task: Task[Any], files: Sequence[File]) -> Generator[Result | Failure, None, None]:
    """A result for each image and each frame, in order, once its picture is drawn. Memory does not grow with them."""
    check_targets(files)
    decoders = min(get_num_threads(), task.most_decoders)
    with ExitStack() as stack:
        sources = stack.enter_context(closing(_sources(files)))
        frames = stack.enter_context(closing(decoded(sources, task.read, decoders, lead=decoders)))
        outcomes: Iterable[tuple[Frame, Any] | Failure] = (_run(task, frame) for frame in frames)
        if any(file.target for file in files):
            writer = stack.enter_context(Writer(task, files))
            outcomes = stack.enter_context(closing(mapped_ahead(writer.write, outcomes, threads=1, lead=1)))
        for outcome in outcomes:
            yield outcome if isinstance(outcome, Failure) else Result(outcome[0].path, outcome[0].moment, outcome[1])


def _sources(files: Iterable[File]) -> Generator[str | Frame | Failure, None, None]:
    """Images are left for any thread to decode, but a video's frames come only one after another."""
    for file in files:
        try:
            if not is_video(file.path):
                yield regular(file.path) if file.is_from_folder else file.path
                continue
            with closing(read_video(file.path)) as video, closing(drawn_ahead(video, _VIDEO_LEAD)) as frames:
                for pixels, moment in frames:
                    yield Frame(file.path, pixels, moment)
        except ImageError as error:
            yield Failure.of(file.path, error)


def _run(task: Task[Any], frame: Frame | Failure) -> tuple[Frame, Any] | Failure:
    if isinstance(frame, Failure):
        return frame
    try:
        return frame, task.run(frame)
    except CaffeError as error:
        if frame.pixels is not None:  # the fault is the net's or the flags', and the next image would fare no better
            raise
        return Failure.of(frame.path, error)
