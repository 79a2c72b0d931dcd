"""The caffe_lite.Net behind a dnn net. It is built for the first pass, when inputs, weights and classes are known."""

import functools
import warnings
from collections.abc import Mapping, Sequence

import numpy as np

from caffe_lite import formats
from caffe_lite.core.registry import Creator
from caffe_lite.dnn import custom
from caffe_lite.dnn.model import INPUT_LAYER, Entry
from caffe_lite.errors import CaffeWarning
from caffe_lite.layer import Layer
from caffe_lite.net import net_of_layers
from caffe_lite.proto.caffe_pb2 import TEST, LayerParameter, NetParameter
from caffe_lite.support.shapes import Shape

_BIASED = {
    "Convolution": "convolution_param",
    "Deconvolution": "convolution_param",
    "InnerProduct": "inner_product_param",
}


class Engine:
    def __init__(self, entries: Sequence[Entry], inputs: Mapping[str, np.ndarray]) -> None:
        definition = NetParameter(state={"phase": TEST})
        shapes = [{"dim": inputs[name].shape} for name in entries[0].outputs]
        definition.layer.add(name=INPUT_LAYER, type="Input", top=entries[0].outputs, input_param={"shape": shapes})
        creators: dict[str, Creator] = {}
        for entry in entries[1:]:
            param = entry.param
            if maker := custom.maker_for(param.type):
                user = maker(custom.settings_of(param, entry.unknown_fields), tuple(map(as_matrix, entry.weights)))
                creators[param.name] = functools.partial(custom.CustomLayer, user=user)
                definition.layer.add(name=param.name, type=param.type, bottom=param.bottom, top=param.top)
            else:
                definition.layer.append(param)
                _follow_opencv(definition.layer[-1], entry)
        self.net = net_of_layers(definition, creators)
        self.wiring = self.net.internals.wiring
        self.positions = {layer.name: position for position, layer in enumerate(self.wiring.layers)}
        self.layers = {entry: self.wiring.layers[self.positions[entry.param.name]] for entry in entries}
        built_in = [entry for entry in entries if entry.param.name not in creators]
        for entry in built_in:
            if entry.weights and self.layers[entry].blobs:
                self.set_weights(entry, entry.weights)
        for entry in built_in:  # only now that nothing can fail
            entry.weights = []
        for name, values in inputs.items():
            self.set_input(name, values)
        if ignored := [f'{".".join(f.path)} in "{f.layer}"' for entry in built_in for f in entry.unknown_fields]:
            message = f"these fields are unknown, and are ignored as in OpenCV: {', '.join(dict.fromkeys(ignored))}"
            warnings.warn(message, CaffeWarning, stacklevel=5)

    def set_input(self, name: str, values: np.ndarray) -> None:
        blob = self.net.blobs[name]
        if blob.shape != values.shape:
            blob.reshape(*values.shape)
        blob.data[...] = values

    def input_shapes(self) -> list[Shape]:
        return [self.net.blobs[name].shape for name in self.net.inputs]

    def weights(self, entry: Entry) -> list[np.ndarray]:
        layer = self.layers[entry]
        return [blob.read() for blob in layer.blobs] if layer in self.wiring.loaded else entry.weights

    def set_weights(self, entry: Entry, arrays: Sequence[np.ndarray]) -> None:
        """Take over the arrays. As in OpenCV their axes of size 1 do not matter, and a bias may be left out."""
        layer = self.layers[entry]
        if isinstance(layer, custom.CustomLayer):
            raise layer.error("a custom layer takes its blobs when it is made: set them before the first forward")
        shapes = layer.shapes_to_load([array.shape for array in arrays])
        if layer.type in _BIASED and (len(arrays), len(shapes)) == (1, 2):
            arrays = [*arrays, np.zeros(shapes[1], np.float32)]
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
        if layer.type == "DetectionOutput" and not isinstance(layer, custom.CustomLayer):
            return _padded_detections(values, layer, images=self.net.blobs[entry.param.bottom[0]].shape[0])
        return as_matrix(values)


def as_matrix(values: np.ndarray) -> np.ndarray:
    """A copy with two axes or more, as every cv::Mat has."""
    return values.copy() if values.ndim >= 2 else values.reshape(-1, 1).copy()


def _outline(shape: Shape) -> tuple[int, int]:
    """The count, and the first size above 1: enough to tell weights that are transposed."""
    return int(np.prod(shape)), next((size for size in shape if size != 1), 1)


def _follow_opencv(param: LayerParameter, entry: Entry) -> None:
    """Where OpenCV reads the same file otherwise than Caffe does."""
    if param.type == "PriorBox" and not param.prior_box_param.HasField("clip"):
        param.prior_box_param.clip = True
    if param.type in _BIASED and len(entry.weights) == 2:
        getattr(param, _BIASED[param.type]).bias_term = True
    for spec in param.param:  # every layer has weights of its own
        spec.ClearField("name")
    if not entry.weights and param.blobs:
        entry.weights = [formats.blob_from_proto(blob).values for blob in param.blobs]
    param.ClearField("blobs")
    param.ClearField("loss_weight")


def _padded_detections(values: np.ndarray, layer: Layer, images: int) -> np.ndarray:
    """Each image's rows by falling score, whatever their class; then zeros, up to keep_top_k rows an image."""
    rows = values[0, 0]
    rows = rows[rows[:, 1] >= 0]  # SSD marks "nothing found" with rows of -1
    size = max(images * layer.layer_param.detection_output_param.keep_top_k, len(rows), 1)
    padded = np.zeros((1, 1, size, 7), np.float32)
    padded[0, 0, : len(rows)] = rows[np.lexsort((-rows[:, 2], rows[:, 0]))]
    return padded
