"""Batches from arrays in memory."""

import warnings

import numpy as np
from numpy.typing import ArrayLike

from caffe_lite.core.registry import register_layer
from caffe_lite.errors import CaffeWarning
from caffe_lite.layer import Blobs, Layer


@register_layer("MemoryData")
class MemoryDataLayer(Layer):
    """Each pass gives the next batch of the arrays from `Net.set_input_arrays`, starting again after the last."""

    bottoms, tops = 0, 2
    parameters = ("memory_data_param",)
    _arrays: tuple[np.ndarray, np.ndarray] | None = None

    def LayerSetUp(self, bottom: Blobs, top: Blobs) -> None:
        param = self.layer_param.memory_data_param
        sizes = {field: getattr(param, field) for field in ("batch_size", "channels", "height", "width")}
        self.require_positive(**sizes)
        self.shape = tuple(sizes.values())
        top[0].reshape(*self.shape)
        top[1].reshape(param.batch_size)

    def Reset(self, data: ArrayLike, labels: ArrayLike) -> None:
        """Start on new arrays. As in Caffe they are not copied, so later edits of them count."""
        data, labels, batch = np.asarray(data), np.asarray(labels), self.shape[0]
        if data.dtype.kind not in "biuf" or labels.dtype.kind not in "biuf":
            raise self.error(f"expected arrays of numbers, found {data.dtype} and {labels.dtype}")
        if data.shape[1:] != self.shape[1:]:
            raise self.error(f"expected samples of shape {self.shape[1:]}, found the array shape {data.shape}")
        if labels.shape[:1] != data.shape[:1] or labels.size != len(data):
            raise self.error(f"expected one label for each of {len(data)} samples, found the shape {labels.shape}")
        if not len(data) or len(data) % batch:
            raise self.error(f"the number of samples must be a multiple of the batch size {batch}, found {len(data)}")
        if self.layer_param.transform_param.ListFields():
            message = f'layer "{self.name}": as in Caffe, transform_param does not apply to arrays in memory'
            warnings.warn(message, CaffeWarning, stacklevel=3)
        self._arrays, self._position = (data, labels.reshape(-1, 1, 1, 1)), 0

    def Forward_cpu(self, bottom: Blobs, top: Blobs) -> None:
        if self._arrays is None:
            raise self.error("it has no data yet; call net.set_input_arrays(data, labels) first")
        stop = self._position + self.shape[0]
        for blob, array in zip(top, self._arrays):
            blob.reshape(self.shape[0], *array.shape[1:])
            blob.data[...] = array[self._position : stop]
        self._position = stop % len(self._arrays[0])
