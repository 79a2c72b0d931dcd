"""Walks a net's layers and writes the ONNX model."""

from typing import Any

from caffe_lite._version import __version__
from caffe_lite.core.storage import Storage
from caffe_lite.errors import CaffeError
from caffe_lite.tools.export.batch import Probes
from caffe_lite.tools.export.converters import Site, converter
from caffe_lite.tools.export.graph import Graph, NeedsFixedBatch, Value, onnx

OPSET, _IR_VERSION = 17, 8
_LARGEST_FILE = (1 << 31) - (1 << 24)  # protobuf's limit, less room for the nodes


class Translation:
    """Caffe's blobs are memory that layers overwrite and share; ONNX's values are written once.

    So each storage stands for the value that was last put in it, and a blob is that value in the blob's own shape.
    """

    def __init__(self, probes: Probes) -> None:
        self.probes, self.net = probes, probes.nets[0]
        self.wiring = self.net.internals.wiring
        self.graph = Graph(reserved=self.net.blobs)
        self._held: dict[Storage, Value] = {}
        self._reshaped: dict[object, Value] = {}
        for name, number in zip(self.net.inputs, self.wiring.inputs):
            self._held[self.net.blobs[name].storage] = Value(self.graph, name, probes.dims(number), name)
        for (layer, bottoms, tops), weights in zip(self.wiring.links, self.wiring.weights()):
            self.graph.scope = layer.name or layer.type
            try:
                if layer.type == "Input" or layer.aliases_bottom:
                    for number in tops:
                        self._read(number)  # now, so that a Reshape has this layer's name
                    continue
                blobs, dims = [self.wiring.blobs[number] for number in bottoms], list(map(probes.dims, tops))
                made = converter(layer, Site(self.graph, list(map(self._read, bottoms)), dims, weights, blobs))
            except NeedsFixedBatch:
                raise NeedsFixedBatch(f'layer "{layer.name}" ({layer.type}) needs sizes that do not change') from None
            for number, value in zip(tops, [made] if isinstance(made, Value) else made):
                self._held[self.wiring.blobs[number].storage] = value.known_as(probes.dims(number))

    def _read(self, number: int) -> Value:
        value, dims = self._held[self.wiring.blobs[number].storage], self.probes.dims(number)
        if (value.name, dims) not in self._reshaped:
            self._reshaped[value.name, dims] = value.reshape(*dims)
        return self._reshaped[value.name, dims]

    def model(self, outputs: list[str], kept_inputs: list[str]) -> tuple[Any, dict[str, str]]:
        """The ModelProto, and the name in it of each output: the blob's, unless an input has that.

        An input that nothing uses is left out, unless it is among `kept_inputs`.
        """
        graph, helper = self.graph, onnx.helper
        names, renames = self._name_values(outputs)
        nodes, used = [], set(names.values())
        for node in reversed(graph.nodes):
            for side in node.input, node.output:
                side[:] = [renames.get(name, name) for name in side]
            if used.intersection(node.output):
                nodes.append(node)
                used.update(node.input, *(inner.input for attribute in node.attribute for inner in attribute.g.node))
        constants = {name: array for name, array in graph.constants.items() if name in used}
        if (size := sum(array.nbytes for array in constants.values())) > _LARGEST_FILE:
            raise CaffeError(f"an ONNX file holds up to 2 GB, but the weights take {size / 1e9:.2f} GB")

        def described(name: str, blob: str) -> Any:
            return helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, self.probes.labelled(blob))

        inputs = [described(name, name) for name in self.net.inputs if name in kept_inputs or name in used]
        results = [described(name, blob) for blob, name in names.items()]
        model = helper.make_model(
            helper.make_graph(nodes[::-1], self.net.name or "net", inputs, results),
            opset_imports=[helper.make_opsetid("", OPSET)],
            ir_version=_IR_VERSION,
            producer_name="caffe_lite",
            producer_version=__version__,
        )
        for name, array in constants.items():  # one by one, to hold fewer copies of the weights
            model.graph.initializer.append(onnx.numpy_helper.from_array(array, name))
        return model, names

    def _name_values(self, outputs: list[str]) -> tuple[dict[str, str], dict[str, str]]:
        """Each output's name, and new names for the values that blobs are left with."""
        graph, net = self.graph, self.net
        computed = {name for node in graph.nodes for name in node.output}
        names: dict[str, str] = {}
        renames: dict[str, str] = {}
        for blob in outputs:
            graph.scope = blob
            value = self._read(self.wiring.numbers[blob])
            names[blob] = graph.name(f"{blob}_out") if blob in net.inputs and value.name != blob else blob
            if value.name != names[blob]:
                is_free = value.name in computed and value.name not in renames
                renames[(value if is_free else value.op("Identity")).name] = names[blob]
        for blob, number in self.wiring.numbers.items():
            value = self._held[self.wiring.blobs[number].storage]
            is_its_own = value.name in computed and value.dims == self.probes.dims(number)
            if is_its_own and blob and blob not in names and blob not in net.inputs:
                renames.setdefault(value.name, blob)
        return names, renames
