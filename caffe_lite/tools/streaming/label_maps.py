"""Where the class numbers go: a PNG beside a picture, or a folder of them beside a video."""

import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from caffe_lite.formats.video import Moment
from caffe_lite.tools.pictures import save_label_map
from caffe_lite.tools.streaming.files import BadTarget, File


def check_room(files: Sequence[File]) -> None:
    taken = {os.path.realpath(path) for file in files for path in (file.path, file.target) if path}
    for file in files:
        if file.target and os.path.realpath(path := file.target.with_suffix(".labels.png")) in taken:
            raise BadTarget(f"the labels of {file.path} would overwrite {path}")


def save_beside(target: Path, labels: np.ndarray, moment: Moment | None) -> None:
    if moment is None:
        return save_label_map(labels, target.with_suffix(".labels.png"))
    folder = target.with_suffix(".labels")
    if moment.number == 0:
        folder.mkdir(exist_ok=True)
        for earlier in folder.glob("[0-9]" * 6 + ".png"):  # those of a longer video would pass for this one's
            earlier.unlink()
    save_label_map(labels, folder / f"{moment.number:06d}.png")
