"""The caffe_lite.Net behind a dnn net. It is built for the first pass, when inputs, weights and classes are known."""

import warnings
from collections.abc import Mapping, Sequence

import numpy as np

from caffe_lite.dnn.building import BIASED, build
from caffe_lite.dnn.custom import CustomLayer
from caffe_lite.dnn.matrices import as_matrix
from caffe_lite.dnn.model import Entry
from caffe_lite.errors import CaffeWarning
from caffe_lite.layers.detection_output import DetectionOutputLayer
from caffe_lite.layers.normalize import NormalizeLayer
from caffe_lite.support.shapes import Shape


class Engine:
    def __init__(self, entries: Sequence[Entry], inputs: Mapping[str, np.ndarray]) -> None:
        shapes = {name: values.shape for name, values in inputs.items()}
        self.net, ignored = build(entries, shapes, lambda entry: entry.weights)
        self.wiring = self.net.internals.wiring
        self.positions = {layer.name: position for position, layer in enumerate(self.wiring.layers)}
        self.layers = {entry: self.wiring.layers[self.positions[entry.param.name]] for entry in entries}
        built_in = {entry: layer for entry, layer in self.layers.items() if not isinstance(layer, CustomLayer)}
        for entry, layer in built_in.items():
            if layer.blobs and (entry.weights or isinstance(layer, NormalizeLayer)):
                self.set_weights(entry, entry.weights)
        for entry in built_in:  # only now that nothing can fail
            entry.weights = []
        for name, values in inputs.items():
            self.set_input(name, values)
        if ignored:
            names = dict.fromkeys(f'{".".join(field.path)} in "{field.layer}"' for field in ignored)
            message = f"these fields are unknown, and are ignored as in OpenCV: {', '.join(names)}"
            warnings.warn(message, CaffeWarning, stacklevel=6)

    def set_input(self, name: str, values: np.ndarray) -> None:
        blob = self.net.blobs[name]
        if blob.shape != values.shape:
            blob.reshape(*values.shape)
        blob.data[...] = values

    def input_shapes(self) -> dict[str, Shape]:
        return {name: self.net.blobs[name].shape for name in self.net.inputs}

    def weights(self, entry: Entry) -> list[np.ndarray]:
        layer = self.layers[entry]
        return [blob.read() for blob in layer.blobs] if layer in self.wiring.loaded else entry.weights

    def set_weights(self, entry: Entry, arrays: Sequence[np.ndarray]) -> None:
        """Take over the arrays. As in OpenCV their axes of size 1 do not matter, and some may be left out."""
        layer = self.layers[entry]
        if isinstance(layer, CustomLayer):
            raise layer.error("a custom layer takes its blobs when it is made: set them before the first forward")
        shapes = layer.shapes_to_load([array.shape for array in arrays])
        if layer.type in BIASED and (len(arrays), len(shapes)) == (1, 2):
            arrays = [*arrays, np.zeros(shapes[1], np.float32)]
        if layer.type == "InnerProduct" and (len(arrays), len(shapes)) == (2, 1):  # it says that it has no bias
            arrays = arrays[:1]
        if layer.type == "BatchNorm" and (len(arrays), len(shapes)) == (2, 3):
            arrays = [*arrays, np.ones(shapes[2], np.float32)]
        if [_outline(array.shape) for array in arrays] != [_outline(shape) for shape in shapes]:
            raise layer.error(f"expected weights of shapes {shapes}, found {[array.shape for array in arrays]}")
        self.wiring.set_weights({layer: [array.reshape(shape) for array, shape in zip(arrays, shapes)]})

    def require_weights(self, last: int) -> None:
        for layer in self.wiring.layers[: last + 1]:
            if layer.blobs and layer not in self.wiring.loaded:
                raise layer.error("it has no weights: give a caffemodel that has them, or set getLayer(...).blobs")

    def time_shares(self, entries: Sequence[Entry], last: int, wanted: Sequence[int]) -> np.ndarray:
        """The part of a pass that each layer takes, measured on a pass of its own. A fused layer takes none."""
        spans = self.net.internals.executor.timed_forward(0, last, wanted).by_layer()
        seconds = np.array([sum(s.seconds for s in spans[self.positions[e.param.name]]) for e in entries], float)
        return seconds / (seconds.sum() or 1)

    def result(self, entry: Entry, blob_name: str) -> np.ndarray:
        """A new array."""
        values = self.net.blobs[blob_name].read()
        layer = self.layers[entry]
        if isinstance(layer, DetectionOutputLayer):
            return _padded_detections(values, layer, images=self.net.blobs[entry.param.bottom[0]].shape[0])
        return as_matrix(values)


def _outline(shape: Shape) -> tuple[int, int]:
    """The count, and the first size above 1: enough to tell weights that are transposed."""
    return int(np.prod(shape)), next((size for size in shape if size != 1), 1)


def detection_rows(layer: DetectionOutputLayer, images: int) -> int:
    return max(images * layer.layer_param.detection_output_param.keep_top_k, 1)


def _padded_detections(values: np.ndarray, layer: DetectionOutputLayer, images: int) -> np.ndarray:
    """Each image's rows by falling score, whatever their class; then zeros, up to keep_top_k rows an image."""
    rows = values[0, 0]
    rows = rows[rows[:, 1] >= 0]  # SSD marks "nothing found" with rows of -1
    size = max(detection_rows(layer, images), len(rows))
    padded = np.zeros((1, 1, size, 7), np.float32)
    padded[0, 0, : len(rows)] = rows[np.lexsort((-rows[:, 2], rows[:, 0]))]
    return padded
