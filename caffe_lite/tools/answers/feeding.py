"""Values for a net's inputs, from images and files or as stand-ins."""

import functools
import math
from collections.abc import Mapping, Sequence

import numpy as np

from caffe_lite.errors import CaffeError
from caffe_lite.formats.images import ImageSource, name_of
from caffe_lite.net import Arrays, Net
from caffe_lite.support.files import PathLike
from caffe_lite.support.shapes import Shape
from caffe_lite.tools.answers.stored_preprocessing import preprocessing_for
from caffe_lite.tools.preprocessing import Preprocessing, is_npy, read_npy
from caffe_lite.tools.running import input_name

Sources = Mapping[str | None, Sequence[ImageSource]]  # by input; None stands for the first


def read_inputs(net: Net, inputs: Sources, preprocessing: Preprocessing | None) -> Arrays:
    """One batch for each input that is named. Images are preprocessed; a .npy holds a sample or a batch as it is."""
    named = {input_name(net, name): sources for name, sources in inputs.items()}
    return {name: _read_batch(net, name, sources, preprocessing) for name, sources in named.items()}


def _read_batch(net: Net, name: str, sources: Sequence[ImageSource], preprocessing: Preprocessing | None) -> np.ndarray:
    if isinstance(sources, str | bytes) or not isinstance(sources, Sequence) or not sources:
        raise CaffeError(f'expected a list of images or .npy files for the input "{name}"')
    for_images = functools.cache(lambda: preprocessing_for(net, name, preprocessing))  # a .npy needs none
    parts = [
        batch_of_npy(source, net.blobs[name].shape) if is_npy(source) else for_images()(source)[None]
        for source in sources
    ]
    for source, part in zip(sources, parts):
        if part.shape[1:] != parts[0].shape[1:]:
            expected, found = parts[0].shape[1:], part.shape[1:]
            raise CaffeError(f"{name_of(source)}: expected samples of the shape {expected}, found {found}")
    return np.concatenate(parts)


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


def feed(net: Net, inputs: Mapping[str, np.ndarray]) -> None:
    for name, values in inputs.items():
        net.blobs[name].reshape(values.shape)
        net.blobs[name].data[...] = values


def feed_noise(net: Net) -> None:
    feed(net, noise_for(net))


def noise_for(net: Net, shapes: Mapping[str, Shape] | None = None) -> Arrays:
    """Repeatable inputs for a pass whose answer does not matter. They have the net's shapes, or those given.

    Maps get noise, and Faster R-CNN's `im_info` the first map's size. The rest, which may be indices, stay the same.
    """
    rng, size, inputs = np.random.default_rng(0), None, {}
    for name in net.inputs:
        shape = (shapes or {}).get(name, net.blobs[name].shape)
        if not shape:
            raise CaffeError(f'the input "{name}" has no shape; give it one')
        if name == "im_info" and size and math.prod(shape) == 3:
            inputs[name] = np.reshape((*size, 1), shape)
        elif len(shape) >= 4 or not _holds_indices(net, name):
            inputs[name] = rng.standard_normal(shape, np.float32)
            size = size or (shape[2:] if len(shape) == 4 else None)
        else:
            inputs[name] = np.resize(net.blobs[name].read(), shape)
    return inputs


def _holds_indices(net: Net, name: str) -> bool:
    """Anything but the first input may; so may the first, in a net that looks values up."""
    return name != net.inputs[0] or any(layer.type == "Embed" for layer in net.internals.wiring.layers)
