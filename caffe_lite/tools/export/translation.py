"""Walks a net's layers and writes the ONNX model."""

from collections.abc import Sequence
from typing import Any

from caffe_lite._version import __version__
from caffe_lite.core.storage import Storage
from caffe_lite.errors import CaffeError
from caffe_lite.support.shapes import Shape
from caffe_lite.tools.export.converters import by_nodes
from caffe_lite.tools.export.graph import NeedsFixedSizes, OnnxGraph, Wire, nodes_for, onnx
from caffe_lite.tools.export.probes import Probes
from caffe_lite.tools.export.recordings import sketches_of
from caffe_lite.tools.export.sizes import Sizes, dims_of
from caffe_lite.tools.export.whole_layers import LayerSite, whole_layer

OPSET, _IR_VERSION = 17, 8
_LARGEST_FILE = (1 << 31) - (1 << 24)  # protobuf's limit, less room for the nodes


class Translation:
    """Caffe's blobs are memory that layers overwrite and share; ONNX's values are written once.

    So each storage stands for the value that was last put in it, and a blob is that value in the blob's own shape.
    """

    def __init__(self, probes: Probes) -> None:
        self.probes = probes
        self.net = probes.net
        self.wiring = self.net.internals.wiring
        self.graph = OnnxGraph(reserved=self.net.blobs)
        self._held: dict[Storage, tuple[Wire, list[Shape]]] = {}  # with its shape in each probe
        self._reshaped: dict[object, Wire] = {}
        self._renames: dict[str, str] = {}
        for name, number in zip(self.net.inputs, self.wiring.inputs):
            self._hold(number, Wire(self.graph, name, source=name))
        for position, (layer, _, tops) in enumerate(self.wiring.links):
            self.graph.scope = layer.name or layer.type
            try:
                if layer.type == "Input" or layer.aliases_bottom:
                    for number in tops:
                        self._read(number)  # now, so that a Reshape has this layer's name
                else:
                    for number, wire in zip(tops, self._translate(position)):
                        self._hold(number, wire)
            except NeedsFixedSizes:
                raise NeedsFixedSizes(f"{layer.message_title()} needs sizes that do not change") from None
            except CaffeError as error:
                raise layer.named(error) from None

    def _translate(self, position: int) -> Sequence[Wire]:
        layer, bottoms, tops = self.wiring.links[position]
        bottom = list(map(self._read, bottoms))
        if not layer.has_users_forward():
            weights = [blob.read() for blob in layer.blobs]
            blobs, _ = self.wiring.blobs_of(position)
            made = whole_layer(layer, LayerSite(self.graph, bottom, list(map(self.probes.dims, tops)), weights, blobs))
            if made is not None:
                return [made] if isinstance(made, Wire) else made
        return by_nodes(sketches_of(self.probes, position), bottom, self.graph)

    def _hold(self, number: int, wire: Wire) -> None:
        shapes = self.probes.shapes(number)
        self._held[self.wiring.blobs[number].storage] = wire.known_as(dims_of(shapes)), shapes

    def _read(self, number: int) -> Wire:
        (wire, held_shapes), shapes = self._held[self.wiring.blobs[number].storage], self.probes.shapes(number)
        key = wire.name, *shapes
        if shapes != held_shapes and key not in self._reshaped:
            sizes = Sizes(self.graph)
            self._reshaped[key] = sizes.reshaped(sizes.noted(wire, held_shapes), shapes)
        return wire if shapes == held_shapes else self._reshaped[key]

    def model(self, outputs: list[str], kept_inputs: list[str]) -> tuple[Any, dict[str, str]]:
        """The ModelProto, and the name in it of each output: the blob's, unless an input has that.

        An input that nothing uses is left out, unless it is among `kept_inputs`.
        """
        graph, helper = self.graph, onnx.helper
        names, self._renames = self._name_values(self._results(outputs, kept_inputs))
        for node in graph.nodes:
            for side in node.input, node.output:
                side[:] = [self._renames.get(name, name) for name in side]
        nodes, used = nodes_for(graph.nodes, names.values())
        constants = {name: array for name, array in graph.constants.items() if name in used}
        if (size := sum(array.nbytes for array in constants.values())) > _LARGEST_FILE:
            raise CaffeError(f"an ONNX file holds up to 2 GB, but the weights take {size / 1e9:.2f} GB")

        def described(name: str, blob: str) -> Any:
            return helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, self.probes.labelled(blob))

        inputs = [described(name, name) for name in self.net.inputs if name in kept_inputs or name in used]
        results = [described(name, blob) for blob, name in names.items()]
        model = helper.make_model(
            helper.make_graph(nodes, self.net.name or "net", inputs, results),
            opset_imports=[helper.make_opsetid("", OPSET)],
            ir_version=_IR_VERSION,
            producer_name="caffe_lite",
            producer_version=__version__,
        )
        for name, array in constants.items():  # one by one, to hold fewer copies of the weights
            model.graph.initializer.append(onnx.numpy_helper.from_array(array, name))
        return model, names

    def name_in_model(self, blob: str) -> str:
        """Of the value that a blob is left with, once `model` has named it."""
        name = self._read(self.wiring.numbers[blob]).name
        return self._renames.get(name, name)

    def _results(self, outputs: list[str], kept_inputs: list[str]) -> dict[str, Wire]:
        """Each output's value. OpenCV 4 gives no output that is a constant, so to those an input adds a 0."""
        nodes, results = self.graph.nodes, {blob: self._read(self.wiring.numbers[blob]) for blob in outputs}
        _, used = nodes_for(nodes, [value.name for value in results.values()])
        inputs = [name for name in self.net.inputs if name in kept_inputs or name in used]
        for blob, value in results.items():
            if inputs and nodes_for(nodes, [value.name])[1].isdisjoint(inputs):
                self.graph.scope, rank = blob, self.net.blobs[inputs[0]].num_axes
                first = Wire(self.graph, inputs[0]).slice(dict.fromkeys(range(rank), (0, 1)))
                results[blob] = value + first.op("Less", first).to_float().total()
        return results

    def _name_values(self, outputs: dict[str, Wire]) -> tuple[dict[str, str], dict[str, str]]:
        """Each output's name, and new names for the values that blobs are left with."""
        graph, net = self.graph, self.net
        computed = {name for node in graph.nodes for name in node.output}
        names: dict[str, str] = {}
        renames: dict[str, str] = {}
        for blob, value in outputs.items():
            graph.scope = blob
            names[blob] = graph.name(f"{blob}_out") if blob in net.inputs and value.name != blob else blob
            if value.name != names[blob]:
                is_free = value.name in computed and value.name not in renames
                renames[(value if is_free else value.op("Identity")).name] = names[blob]
        for blob, number in self.wiring.numbers.items():
            value, shapes = self._held[self.wiring.blobs[number].storage]
            is_its_own = value.name in computed and shapes == self.probes.shapes(number)
            if is_its_own and blob and blob not in names and blob not in net.inputs:
                renames.setdefault(value.name, blob)
        return names, renames
