"""Batches from HDF5 files, and to one."""

import numpy as np

from caffe_lite.core import randomness
from caffe_lite.core.registry import register_layer
from caffe_lite.formats import datasets
from caffe_lite.layer import MANY, Blobs, Layer
from caffe_lite.layers.writer import WriterLayer
from caffe_lite.support.files import native_path


@register_layer("HDF5Data")
class HDF5DataLayer(Layer):
    """Each top gives rows of the dataset of its name, from the files that `source` lists. One file is held at a time.

    `shuffle` mixes the files, and the rows within each.
    """

    bottoms, tops = 0, (1, MANY)
    parameters = ("hdf5_data_param",)

    def LayerSetUp(self, bottom: Blobs, top: Blobs) -> None:
        self.param = param = self.layer_param.hdf5_data_param
        self.require_positive(batch_size=param.batch_size)
        if not param.source:
            raise self.error("hdf5_data_param needs a source")
        if self.layer_param.transform_param.ListFields():
            raise self.error("as in Caffe, it takes no transform_param")
        self.files = datasets.read_hdf5_list(native_path(param.source))
        self._queue: list[tuple[int, str]] = []  # the files that this epoch has yet to read, last first
        self._arrays: list[np.ndarray] = []
        self._next_file()

    def _order(self, count: int) -> np.ndarray:
        return randomness.generator().permutation(count) if self.param.shuffle else np.arange(count)

    def _next_file(self) -> None:
        if len(self.files) > 1 or not self._arrays:
            self._queue = self._queue or [self.files[index] for index in self._order(len(self.files))[::-1]]
            line, path = self._queue.pop()
            origin = f"{self.param.source}, line {line}"
            with datasets.unnamed(path, origin):
                arrays = datasets.read_hdf5_rows(path, self.layer_param.top)
            for name, new, old in zip(self.layer_param.top, arrays, self._arrays):
                if new.shape[1:] != old.shape[1:]:
                    raise self.error(f'{origin}: expected "{name}" in rows of {old.shape[1:]}, found {new.shape[1:]}')
            self._arrays = arrays
        self._rows = self._order(len(self._arrays[0]))  # those not yet given

    def Reshape(self, bottom: Blobs, top: Blobs) -> None:
        for blob, array in zip(top, self._arrays):
            blob.reshape(self.param.batch_size, *array.shape[1:])

    def Forward_cpu(self, bottom: Blobs, top: Blobs) -> None:
        filled, batches = 0, [blob.data for blob in top]
        while filled < self.param.batch_size:
            if not len(self._rows):
                self._next_file()
            rows, self._rows = np.split(self._rows, [self.param.batch_size - filled])
            for batch, array in zip(batches, self._arrays):
                batch[filled : filled + len(rows)] = array[rows]
            filled += len(rows)


@register_layer("HDF5Output")
class HDF5OutputLayer(WriterLayer):
    """Writes its bottoms, with four axes or more, as "data" and "label". The first pass replaces the file.

    Later passes, which Caffe refuses, append their rows.
    """

    bottoms = 2
    parameters = ("hdf5_output_param",)
    _started = False

    def LayerSetUp(self, bottom: Blobs, top: Blobs) -> None:
        self.path = native_path(self.layer_param.hdf5_output_param.file_name)
        if not self.path:
            raise self.error("hdf5_output_param needs a file_name")

    def Reshape(self, bottom: Blobs, top: Blobs) -> None:
        if bottom[0].shape[:1] != bottom[1].shape[:1]:
            raise self.error(f"the bottoms must have one batch size, found {bottom[0].shape} and {bottom[1].shape}")

    def write(self, bottom: Blobs) -> None:
        data, label = (blob.data.reshape(*blob.shape, *[1] * (4 - blob.num_axes)) for blob in bottom)
        write = datasets.append_hdf5_rows if self._started else datasets.write_hdf5_rows
        write(self.path, {"data": data, "label": label})
        self._started = True
