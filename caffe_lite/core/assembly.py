"""From a definition to layers and blobs that are connected and set up."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field

from caffe_lite import formats
from caffe_lite.acl.catalogue import create_layer
from caffe_lite.blob import Blob, BlobVec
from caffe_lite.core import checkpoint
from caffe_lite.core.recordable import RecordableLayer
from caffe_lite.core.registry import Creator
from caffe_lite.errors import CaffeError, CaffeWarning
from caffe_lite.layer import Layer, LayerError
from caffe_lite.layers import python
from caffe_lite.plan.graph import Node
from caffe_lite.proto.caffe_pb2 import LayerParameter, NetParameter, ParamSpec


@dataclass
class Assembly:
    phase: int
    allow_python_layers: bool = True
    creators: Mapping[str, Creator] = field(default_factory=dict)  # by a layer's name, in place of the registry's
    nodes: list[Node] = field(default_factory=list)
    blobs: list[Blob] = field(default_factory=list)
    blob_names: list[str] = field(default_factory=list)
    numbers: dict[str, int] = field(default_factory=dict)
    inputs: list[int] = field(default_factory=list)
    unread: set[str] = field(default_factory=set)
    loss_weights: dict[int, float] = field(default_factory=dict)
    loaded: set[Layer] = field(default_factory=set)  # layers whose weights came from a file
    _owners: dict[str, Blob] = field(default_factory=dict)

    @classmethod
    def of(
        cls, definition: NetParameter, allow_python_layers: bool = True, creators: Mapping[str, Creator] | None = None
    ) -> "Assembly":
        """The definition has had its layers selected and its splits inserted."""
        other = formats.other_reading(definition)
        try:
            return cls._as_written(definition, allow_python_layers, creators or {})
        except LayerError as error:
            if other is None:
                raise
            definition.CopyFrom(other[0])
            try:
                assembly = cls._as_written(definition, allow_python_layers, creators or {})
            except CaffeError:
                raise error from None
            warnings.warn(f"the net's shapes fit only if {other[1]}", CaffeWarning, stacklevel=4)
            return assembly

    @classmethod
    def _as_written(
        cls, definition: NetParameter, allow_python_layers: bool, creators: Mapping[str, Creator]
    ) -> "Assembly":
        assembly = cls(definition.state.phase, allow_python_layers, creators)
        for param in definition.layer:
            assembly.add(param)
        return assembly

    def add(self, param: LayerParameter) -> None:
        """Append a layer. If it cannot be set up, its tops exist all the same, without a shape."""
        if not param.HasField("phase"):
            param.phase = self.phase
        may_create = self.allow_python_layers or param.type != "Python"
        layer = self.creators.get(param.name, create_layer if may_create else python.without_importing)(param)
        if problems := formats.unsupported_fields(param):
            raise layer.error("; ".join(problems))
        node = self._connect(layer, param)
        try:
            self._set_up(node)
            self._share_parameters(layer, param)
        except CaffeError as error:
            raise layer.named(error) from None
        for number in filter(self.loss_weights.get, node.tops):  # where a backward pass starts from
            self.blobs[number].diff[...] = self.loss_weights[number]
        if param.blobs:
            checkpoint.load(
                [layer], [formats.StoredLayer(param.name, [formats.blob_from_proto(b) for b in param.blobs])]
            )
            self.loaded.add(layer)
            param.ClearField("blobs")
        if param.type == "Input":
            self.inputs += node.tops
        self.nodes.append(node)

    def _connect(self, layer: Layer, param: LayerParameter) -> Node:
        bottoms = tuple(self.numbers[name] for name in param.bottom)
        self.unread.difference_update(param.bottom)
        tops = []
        for index, name in enumerate(param.top):
            if name not in param.bottom[index : index + 1]:
                if name in self.numbers:
                    rule = "only its sole reader may write it in place"
                    raise layer.error(f'the blob "{name}" is already made by another layer, and {rule}')
                self.numbers[name] = self._new_blob(name)
            tops.append(self.numbers[name])
        self.unread.update(param.top)
        if layer.is_loss and not tops:
            tops.append(self._new_blob("(automatic)"))
        if param.loss_weight and len(param.loss_weight) != len(tops):
            raise layer.error(f"expected one loss_weight for each of {len(tops)} tops, found {len(param.loss_weight)}")
        self.loss_weights.update(zip(tops, param.loss_weight or [float(layer.is_loss)] + [0.0] * len(tops)))
        return Node(layer, bottoms, tuple(tops))

    def _new_blob(self, name: str) -> int:
        self.blobs.append(Blob())
        self.blob_names.append(name)
        return len(self.blobs) - 1

    def _set_up(self, node: Node) -> None:
        bottom, top = (BlobVec(self.blobs[number] for number in side) for side in (node.bottoms, node.tops))
        before = [blob.shape for blob in bottom]
        node.layer.SetUp(bottom, top)
        is_ours = type(node.layer).__module__.startswith("caffe_lite.layers.") and node.layer.exposed() is node.layer
        for blob, shape in zip(bottom, before):
            if blob.shape != shape and (is_ours or isinstance(node.layer, RecordableLayer)):
                raise CaffeError(f"it cannot work in place, since it changes the shape {shape} to {blob.shape}")

    def _share_parameters(self, layer: Layer, param: LayerParameter) -> None:
        for spec, blob in zip(param.param, layer.blobs):
            owner = self._owners.setdefault(spec.name, blob) if spec.name else blob
            if owner.shape != blob.shape and (spec.share_mode == ParamSpec.STRICT or owner.count != blob.count):
                raise CaffeError(f'the shared parameter "{spec.name}" has the shape {owner.shape}, not {blob.shape}')
            blob.ShareData(owner)
