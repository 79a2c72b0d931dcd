"""Filling the kernel cache ahead of time."""

import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from caffe_lite.errors import CaffeError
from caffe_lite.formats.planes import planes_of
from caffe_lite.formats.streams import head_of, reading
from caffe_lite.formats.text import is_prototxt
from caffe_lite.net import Net
from caffe_lite.support import cache
from caffe_lite.support.files import PathLike
from caffe_lite.support.looking import only_looking
from caffe_lite.support.shapes import Shape
from caffe_lite.tools.answers.feeding import noise_for
from caffe_lite.tools.cards import card_of
from caffe_lite.tools.running import input_name


def cache_entries() -> set[Path]:
    """Raises if there is no cache that this process can add to."""
    folder = cache.folder()
    if folder is None:
        raise CaffeError("there is no cache to fill: set CAFFE_LITE_CACHE to a folder that only you can write")
    if not os.access(folder, os.W_OK):
        raise CaffeError(f"the cache in {folder} is read-only")
    # To a pass, an entry that cannot be written is only a miss. Here it is a failure.
    if reason := cache.store_failures.pop(folder, None):
        raise CaffeError(f"cannot write to the cache in {folder}: {reason}")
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


@only_looking()
def warm_up(net: Net, sizes: Sequence[Sequence[int]] = (), batches: Sequence[int] = ()) -> None:
    """Run the net at each size and batch of its first input, which compiles all that those need.

    Without sizes, it is run at that of its card, or else as it is.
    """
    if not sizes and (size := card_of(net).input_size):
        sizes = [size]
    for shapes in _shapes(net, sizes, batches) if sizes or batches else [{}]:
        net.infer(None, **noise_for(net, shapes))


def _shapes(net: Net, sizes: Sequence[Sequence[int]], batches: Sequence[int]) -> list[dict[str, Shape]]:
    name = input_name(net)
    shape = net.blobs[name].shape
    if not shape or (sizes and len(shape) != 4):
        raise CaffeError(f"sizes and batches need a first input of N x C x H x W, found the shape {shape}")
    return [{name: (batch, *shape[1:2], *size)} for batch in batches or shape[:1] for size in sizes or [shape[2:]]]


def warm_up_resizing() -> None:
    """Images are brought to a net's size by a kernel too."""
    planes_of(np.zeros((2, 2, 1), np.uint8), "gray", (1, 1))
