"""Runs a task over files."""

from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from typing import Any, NamedTuple

from caffe_lite.core import options
from caffe_lite.errors import CaffeError
from caffe_lite.formats.images import ImageError
from caffe_lite.formats.video import Moment, read_video
from caffe_lite.plan.costs import flops_of
from caffe_lite.plan.private_blobs import may_overlap
from caffe_lite.support.memory import keep_freed_memory
from caffe_lite.tools.preprocessing import is_npy
from caffe_lite.tools.streaming.decoding import Failure, decoded, drawn_ahead, mapped_ahead, regular
from caffe_lite.tools.streaming.files import File
from caffe_lite.tools.streaming.task import Frame, Task
from caffe_lite.tools.streaming.writing import Outcome, Writer, check_targets

_VIDEO_LEAD = 2  # frames
_FILES_A_THREAD = 8  # fewer are over too soon for their order of work to matter
_LIGHT_FLOPS = 10e9  # of a pass. Beside a heavier one decoding is a small cost, and a pass a thread takes much memory


class Result(NamedTuple):
    path: str
    moment: Moment | None
    finding: Any


def run_over(task: Task[Any], files: Sequence[File]) -> Generator[Result | Failure, None, None]:
    """A result for each image and each frame, in order, once its picture is drawn. Memory does not grow with them."""
    check_targets(task, files)
    keep_freed_memory()
    threads = min(options.get_num_threads(), task.most_threads)
    with ExitStack() as stack:
        sources = stack.enter_context(closing(_sources(files)))
        outcomes: Iterable[Outcome]
        if threads > 1 and _suits_side_by_side(task, files, threads):
            stack.enter_context(_a_thread_a_pass())
            whole = decoded(sources, lambda source: _run(task, task.read(source)), threads, lead=2 * threads)
            outcomes = stack.enter_context(closing(whole))
        else:
            frames = stack.enter_context(closing(decoded(sources, task.read, threads, lead=threads)))
            outcomes = (_run(task, frame) for frame in frames)
        if any(file.target for file in files):
            writer = stack.enter_context(Writer(task, files))
            outcomes = stack.enter_context(closing(mapped_ahead(writer.write, outcomes, threads=1, lead=1)))
        for outcome in outcomes:
            yield outcome if isinstance(outcome, Failure) else Result(outcome[0].path, outcome[0].moment, outcome[1])


def _suits_side_by_side(task: Task[Any], files: Sequence[File], threads: int) -> bool:
    """A light net shares a pass among threads poorly, and those that wait would take the cores from decoding."""
    is_long = len(files) >= _FILES_A_THREAD * threads or any(file.is_video for file in files)
    if not is_long or any(is_npy(file.path) for file in files):
        return False
    internals = task.net.internals
    if internals.placer.conditions().device is not None or not all(map(may_overlap, internals.wiring.layers)):
        return False
    recorded = task.query.rehearse({task.input_name: task.image_shape}).nodes
    return sum(map(flops_of, recorded.values())) <= _LIGHT_FLOPS


@contextmanager
def _a_thread_a_pass() -> Iterator[None]:
    restore = options.restorer(["threads"])
    try:
        options.set_num_threads(1)
        yield
    finally:
        restore()


def _sources(files: Iterable[File]) -> Generator[str | Frame | Failure, None, None]:
    """Images are left for any thread to decode, but a video's frames come only one after another."""
    for file in files:
        try:
            if not file.is_video:
                yield regular(file.path) if file.is_from_folder else file.path
                continue
            with closing(read_video(file.path)) as video, closing(drawn_ahead(video, _VIDEO_LEAD)) as frames:
                for pixels, moment in frames:
                    yield Frame(file.path, pixels, moment)
        except ImageError as error:
            yield Failure.of(file.path, error)


def _run(task: Task[Any], frame: Frame | Failure) -> Outcome:
    if isinstance(frame, Failure):
        return frame
    try:
        return frame, task.run(frame)
    except CaffeError as error:
        if frame.pixels is not None:  # the fault is the net's or the flags', and the next image would fare no better
            raise
        return Failure.of(frame.path, error)
