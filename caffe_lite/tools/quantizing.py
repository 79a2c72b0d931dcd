"""Quantises a net on image files, and sees how often its answers stay the same."""

import os
import warnings
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from caffe_lite.errors import CaffeError, CaffeWarning
from caffe_lite.formats.images import ImageError, is_named_as_image
from caffe_lite.net import Arrays, Net
from caffe_lite.quantization.report import Quantization
from caffe_lite.quantization.samples import evenly
from caffe_lite.support.files import PathLike
from caffe_lite.support.progress import progress
from caffe_lite.tools.answers.agreement import Agreement, Tally
from caffe_lite.tools.answers.feeding import read_inputs
from caffe_lite.tools.answers.query import Query
from caffe_lite.tools.answers.stored_preprocessing import preprocessing_for
from caffe_lite.tools.nets.blueprint import Blueprint
from caffe_lite.tools.preprocessing import Preprocessing, is_npy
from caffe_lite.tools.running import input_name
from caffe_lite.tools.streaming.files import search


class Quantized(NamedTuple):
    """What `net.quantize` reports, and for each output how often its answers on the samples are float32's."""

    report: Quantization
    agreements: list[Agreement]


def quantize(
    net: Net,
    inputs: PathLike | Iterable[PathLike],
    preprocessing: Preprocessing | None = None,
    *,
    tolerance: float = 0.05,
    most_files: int = 200,
) -> Quantized:
    """Call `net.quantize` on images, .npy files and folders of them. Of more than `most_files`, an even few are used.

    They feed the first input. Any others keep the values that they hold.
    """
    query = Query(net, net.outputs, [input_name(net)])
    files = _files_of([inputs] if isinstance(inputs, str | os.PathLike) else inputs)
    samples = _Samples(net, evenly(files, most_files), preprocessing)
    report = net.quantize(samples.each("Measuring the samples"), tolerance)
    return Quantized(report, _agreements(query, samples) if report.int8_layers else [])


def _agreements(query: Query, samples: "_Samples") -> list[Agreement]:
    net, tally = query.net, Tally(query.net)
    exact = Query(Blueprint.of(net).in_float32().build(), net.outputs, net.inputs)
    for sample in samples.each("Comparing the answers"):
        tally.add(exact(sample), query(sample))
    return tally.agreements()


class _File(NamedTuple):
    path: str
    is_from_folder: bool


def _files_of(inputs: Iterable[PathLike]) -> list[_File]:
    files = []
    for path in (os.fspath(each) for each in inputs):
        if not os.path.isdir(path):
            files.append(_File(path, is_from_folder=False))
        elif found := sorted(search(path, lambda file: is_named_as_image(file) or is_npy(file))):
            files += [_File(file, is_from_folder=True) for file in found]
        else:
            raise CaffeError(f"there are no samples: found no images or .npy files in {path}")
    return files


class _Samples:
    """Read anew each time, so that they never fill the memory."""

    def __init__(self, net: Net, files: Sequence[_File], preprocessing: Preprocessing | None) -> None:
        self._net = net
        self._files = list(files)
        self._name = input_name(net)
        has_images = not all(is_npy(file.path) for file in files)
        self._preprocessing = preprocessing_for(net, self._name, preprocessing) if has_images else None

    def each(self, description: str) -> Iterator[Arrays]:
        others = {name: self._net.blobs[name].read() for name in self._net.inputs if name != self._name}
        with progress(description, len(self._files)) as advance:
            for file in list(self._files):
                for values in self._read(file):
                    yield others | {self._name: values[None]}
                advance()

    def _read(self, file: _File) -> Iterable[np.ndarray]:
        """A folder may hold a damaged picture among many."""
        try:
            batch = read_inputs(self._net, {self._name: [file.path]}, self._preprocessing)[self._name]
        except ImageError as error:
            if not file.is_from_folder:
                raise
            warnings.warn(f"{error}; it is left out", CaffeWarning, stacklevel=1)
            self._files.remove(file)
            return []
        if not np.isfinite(batch).all():
            raise CaffeError(f"{file.path}: the sample holds a NaN or an infinity")
        return batch
