"""Filling the kernel cache ahead of time."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from caffe_lite.errors import CaffeError
from caffe_lite.formats.streams import head_of, reading
from caffe_lite.formats.text import is_prototxt
from caffe_lite.net import Net
from caffe_lite.support import cache
from caffe_lite.support.files import PathLike
from caffe_lite.tools.feeding import feed_noise
from caffe_lite.tools.planes import planes_of
from caffe_lite.tools.running import input_name


def cache_entries() -> set[Path]:
    folder = cache.folder()
    if folder is None:
        raise CaffeError("there is no cache to fill: set CAFFE_LITE_CACHE to a folder that only you can write")
    return set(folder.iterdir())


def pair_files(files: Sequence[PathLike]) -> list[tuple[PathLike, PathLike | None]]:
    """Each definition, with the weights that follow it if any do."""
    models: list[tuple[PathLike, PathLike | None]] = []
    for file in files:
        with reading(file, "model") as stream:
            is_weights = not is_prototxt(head_of(stream))
        if is_weights and models and models[-1][1] is None:
            models[-1] = models[-1][0], file
        else:
            models.append((file, None))
    return models


def warm_up(net: Net, sizes: Sequence[Sequence[int]] = (), batches: Sequence[int] = ()) -> None:
    """Run the net at each size and batch of its first input, or as it is, which compiles all that those need."""
    if not sizes and not batches:
        feed_noise(net)
        net.forward()
        return
    blob = net.blobs[input_name(net)]
    shape = blob.shape
    if not shape or (sizes and len(shape) != 4):
        raise CaffeError(f"sizes and batches need a first input of N x C x H x W, found the shape {shape}")
    for batch in batches or shape[:1]:
        for size in sizes or [shape[2:]]:
            blob.reshape(batch, *shape[1:2], *size)
            warm_up(net)


def warm_up_resizing() -> None:
    """Images are brought to a net's size by a kernel too."""
    planes_of(np.zeros((2, 2, 1), np.uint8), "gray", (1, 1))
