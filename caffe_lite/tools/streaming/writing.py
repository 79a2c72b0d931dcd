"""Saves a task's pictures: an image for an image, and a video for a video."""

from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np

from caffe_lite.errors import CaffeError
from caffe_lite.formats.targets import PICTURE, VIDEO, check_target
from caffe_lite.formats.video import Moment, is_named_as_video
from caffe_lite.formats.video_writing import AddFrame, writing_video
from caffe_lite.tools.answers.pictures import holds_transparency, picture_format, save_picture
from caffe_lite.tools.preprocessing import is_npy
from caffe_lite.tools.streaming import label_maps
from caffe_lite.tools.streaming.decoding import Failure
from caffe_lite.tools.streaming.files import File
from caffe_lite.tools.streaming.task import Frame, Task

Outcome = tuple[Frame, Any] | Failure  # a frame with its finding


def check_targets(task: Task[Any], files: Sequence[File]) -> None:
    """Before any work is done."""
    if task.label_map:
        label_maps.check_room(files)
    for file in files:
        path, target = file.path, file.target
        if target is None:
            continue
        if is_npy(path):
            raise CaffeError(f"{path}: a .npy gives no picture")
        if not file.is_video:
            picture_format(target)
        elif not is_named_as_video(target):
            raise CaffeError(f"{target}: expected the name of a video, such as out.mp4, for {path}")
        check_target(target, VIDEO if file.is_video else PICTURE)


class Writer(ExitStack):
    """Holds the video that is being written. It gets its name when its frames end, and is dropped after an error."""

    _add_frame: AddFrame
    _add_label_map: label_maps.AddMap

    def __init__(self, task: Task[Any], files: Sequence[File]) -> None:
        super().__init__()
        self._task = task
        self._targets = {file.path: file.target for file in files if file.target}

    def write(self, outcome: Outcome) -> Outcome:
        if isinstance(outcome, Failure):
            return outcome
        frame, finding = outcome
        target = self._targets[frame.path]
        try:
            picture = self._task.draw(frame, finding)
            labels = self._task.label_map(finding) if self._task.label_map else None
            if frame.moment is None or frame.moment.number == 0:
                self.close()
                target.parent.mkdir(parents=True, exist_ok=True)
            if frame.moment is None:
                _save_still(frame, picture, labels, target)
            else:
                self._add_to_video(frame.moment, picture, labels, target)
        except OSError as error:
            raise CaffeError(f"cannot write {error.filename or target}: {error.strerror or error}") from error
        return outcome

    def _add_to_video(self, moment: Moment, picture: np.ndarray, labels: np.ndarray | None, target: Path) -> None:
        if moment.number == 0:
            if labels is not None:  # first, so that the maps are kept only once the video is
                self._add_label_map = self.enter_context(label_maps.saving_beside(target))
            video = writing_video(target, picture.shape[:2], moment.rate, moment.pixel_aspect)
            self._add_frame = self.enter_context(video)
        self._add_frame(picture, moment.seconds)
        if labels is not None:
            self._add_label_map(labels, moment.number)


def _save_still(frame: Frame, picture: np.ndarray, labels: np.ndarray | None, target: Path) -> None:
    if frame.alpha is not None and not holds_transparency(target):
        raise CaffeError(f"{frame.path} has transparency, which {target} cannot hold: write a .png, .webp or .tif")
    save_picture(picture, target, frame.profile)
    if labels is not None:
        label_maps.save_beside(target, labels)
