"""Filling a net's inputs, from files or with stand-in values."""

import warnings
from collections.abc import Collection, Mapping, Sequence

import numpy as np

from caffe_lite.errors import CaffeError, CaffeWarning
from caffe_lite.net import Net
from caffe_lite.support.files import PathLike
from caffe_lite.tools.preprocessing import Preprocessing, is_npy, read_npy
from caffe_lite.tools.running import input_name

Inputs = Mapping[str | None, Sequence[PathLike]]  # files by input; None stands for the first


def feed(net: Net, inputs: Inputs, preprocessing: Preprocessing | None = None) -> None:
    """Give each input its files as one batch. Images are preprocessed; a .npy holds a sample or a batch as it is."""
    named = {input_name(net, name): files for name, files in inputs.items()}
    warn_of_unfed(net, named)
    for name, files in named.items():
        blob = net.blobs[name]
        parts = [_batch_of(file, blob.shape, preprocessing or Preprocessing()) for file in files]
        for file, part in zip(files, parts):
            if part.shape[1:] != parts[0].shape[1:]:
                raise CaffeError(f"{file}: expected samples of the shape {parts[0].shape[1:]}, found {part.shape[1:]}")
        values = np.concatenate(parts)
        blob.reshape(*values.shape)
        blob.data[...] = values


def warn_of_unfed(net: Net, fed: Collection[str]) -> None:
    layers = net.internals.wiring.layers
    read = {name for layer in layers if layer.type != "Silence" for name in layer.layer_param.bottom}
    if unfed := [name for name in net.inputs if name in read and name not in fed]:
        warnings.warn(f"nothing was given for the input(s) {', '.join(unfed)}", CaffeWarning, stacklevel=3)


def _batch_of(file: PathLike, shape: Sequence[int], preprocessing: Preprocessing) -> np.ndarray:
    return batch_of_npy(file, shape) if is_npy(file) else preprocessing.for_input(shape)(file)[None]


def batch_of_npy(file: PathLike, shape: Sequence[int]) -> np.ndarray:
    """The sample or the batch in a file, for an input of about this shape."""
    values = np.atleast_1d(read_npy(file))
    if len(shape) == 4 and shape[1] == 1 and values.ndim == 2:
        values = values[None]
    if values.ndim == len(shape) - 1:
        values = values[None]
    if shape and (values.ndim != len(shape) or (len(shape) > 3 and values.shape[1] != shape[1])):
        raise CaffeError(f"{file}: expected an array like the input's {tuple(shape)}, found {values.shape}")
    return values


def feed_noise(net: Net) -> None:
    """Repeatable values for a pass whose answer does not matter.

    Maps get noise, and Faster R-CNN's `im_info` the first map's size. The rest, which may be indices, stay as they are.
    """
    rng, size = np.random.default_rng(0), None
    for name in net.inputs:
        blob = net.blobs[name]
        if not blob.shape:
            raise CaffeError(f'the input "{name}" has no shape; give it one')
        if name == "im_info" and size and blob.count == 3:
            blob.data.flat[:] = (*size, 1)
        elif blob.num_axes >= 4 or not _holds_indices(net, name):
            blob.data[...] = rng.standard_normal(blob.shape, np.float32)
            size = size or (blob.shape[2:] if blob.num_axes == 4 else None)


def _holds_indices(net: Net, name: str) -> bool:
    """Anything but the first input may; so may the first, in a net that looks values up."""
    return name != net.inputs[0] or any(layer.type == "Embed" for layer in net.internals.wiring.layers)
