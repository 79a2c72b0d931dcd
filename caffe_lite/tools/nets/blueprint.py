"""A net as plain data, from which more of it can be built, here or in another process."""

import hashlib
from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

import numpy as np

from caffe_lite.blob import Blob
from caffe_lite.core.calibration import Calibration
from caffe_lite.core.dtypes import FLOAT32, INT8, DType
from caffe_lite.core.fillers import untouched_filling
from caffe_lite.net import Net
from caffe_lite.proto.caffe_pb2 import NetParameter
from caffe_lite.support.shapes import Shape

INPUT_TYPES = "Input", "MemoryData"  # the caller fills their tops, so a blueprint has an Input for either


class Blueprint(NamedTuple):
    definition: bytes  # a NetParameter whose inputs have the shapes that the net's had
    weights: list[list[np.ndarray]]  # for each layer but the Splits. They may be the net's own arrays: do not write
    precisions: Mapping[str, DType]  # by name, for the layers that ask for another than float32
    calibration: Calibration | None

    @classmethod
    def of(
        cls, net: Net, positions: Iterable[int] | None = None, shapes: Mapping[str, Shape] | None = None
    ) -> "Blueprint":
        """Of the whole net, or of the layers at some positions in it; with other shapes for some inputs."""
        wiring = net.internals.wiring
        definition, weights, values = NetParameter(name=net.name), [], wiring.weights()
        definition.state.phase = wiring.definition.state.phase
        for position in range(len(wiring.layers)) if positions is None else positions:
            layer = definition.layer.add()
            layer.CopyFrom(wiring.definition.layer[position])
            for field in "include", "exclude", "loss_weight":  # they have had their effect on the graph
                layer.ClearField(field)  # type: ignore[arg-type]
            if layer.type in INPUT_TYPES:
                layer.type = "Input"
                layer.ClearField("memory_data_param")
                layer.input_param.Clear()
                for top in layer.top:
                    layer.input_param.shape.add(dim=(shapes or {}).get(top, net.blobs[top].shape))
            if layer.type != "Split":
                weights.append(list(map(_unless_random, wiring.layers[position].blobs, values[position])))
        asked = net.internals.executor.asked_precisions()
        precisions = {wiring.layers[position].name: dtype for position, dtype in asked.items()}
        calibration = net.acl.scope.options.calibration if INT8 in precisions.values() else None
        return cls(definition.SerializeToString(deterministic=True), weights, precisions, calibration)

    def in_float32(self) -> "Blueprint":
        return self._replace(precisions={}, calibration=None)

    def build(self, load: Callable[..., Net] = Net) -> Net:
        definition = NetParameter.FromString(self.definition)
        net = load(definition, phase=definition.state.phase)
        wiring = net.internals.wiring
        weights = dict(zip((layer for layer in wiring.layers if layer.type != "Split"), self.weights))
        for built, arrays in weights.items():
            found = [array.shape for array in arrays]
            if built.shapes_to_load(found) != found:
                raise built.error(f"its weights of shapes {found} do not fit the inputs' present shapes")
        wiring.set_weights(weights)
        net.acl.use_precisions({}, self.calibration)
        for built in wiring.layers:
            if not built.is_host:
                built.precision = self.precisions.get(built.name, FLOAT32)
        return net

    def describe_precisions(self) -> str | dict[str, DType]:
        """One word, if all its layers ask for the same."""
        names = [layer.name for layer in NetParameter.FromString(self.definition).layer]
        asked = {self.precisions.get(name, FLOAT32) for name in names}
        return asked.pop() if len(asked) == 1 else dict(self.precisions)

    def digest(self) -> str:
        """The same for nets that have the same layers, weights and scales, whatever files they came from."""
        digest = hashlib.sha256(self.definition)
        for arrays in self.weights:
            for array in arrays:
                digest.update(array.reshape(-1).data)
        for encoding in self.calibration.distinct_encodings() if self.calibration else ():
            digest.update(encoding.packed)
        return digest.hexdigest()


def _unless_random(blob: Blob, values: np.ndarray) -> np.ndarray:
    """No answer depends on a random filler, so the digest must not: it would differ from run to run."""
    filling = untouched_filling(blob.storage, blob.count)
    return np.zeros_like(values) if filling and filling.is_random else values
