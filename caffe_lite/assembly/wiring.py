"""From a definition to layers and blobs that are connected and set up."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from caffe_lite import formats
from caffe_lite.assembly import checkpoint
from caffe_lite.blob import Blob, BlobVec
from caffe_lite.compat.dictionaries import ByName
from caffe_lite.core.moments import noting
from caffe_lite.core.registry import Creator
from caffe_lite.errors import CaffeError, CaffeWarning, LayerError
from caffe_lite.layer import Layer
from caffe_lite.proto.caffe_pb2 import LayerParameter, NetParameter, ParamSpec
from caffe_lite.support import interrupts
from caffe_lite.support.interrupts import Change
from caffe_lite.support.locks import new_lock

NumberedBlobs = Sequence[Blob] | Mapping[int, Blob]


class Link(NamedTuple):
    """A layer of the net, with its blobs by number."""

    layer: Layer
    bottoms: tuple[int, ...]
    tops: tuple[int, ...]

    def among(self, blobs: NumberedBlobs) -> tuple[BlobVec, BlobVec]:
        """Its bottoms and tops."""
        return BlobVec(map(blobs.__getitem__, self.bottoms)), BlobVec(map(blobs.__getitem__, self.tops))


class Wiring:
    """A net's layers and blobs. A layer is known by its position, and a blob by its number."""

    def __init__(self, definition: NetParameter, create: Creator) -> None:
        self.definition = definition
        self.links: list[Link] = []
        self.layers: list[Layer] = []
        self.blobs: list[Blob] = []
        self.blob_names: list[str] = []
        self.numbers: dict[str, int] = {}
        self.inputs: list[int] = []
        self.unread: set[str] = set()
        self.loss_weights: dict[int, float] = {}
        self.params: ByName[BlobVec] = ByName()
        self.loaded: dict[Layer, bool] = {}  # the layers that were given weights, and do not rely on their fillers
        self.chosen_from: list[int] = []  # the blobs among whose pixels a layer chooses
        self.training_inputs = formats.TrainingInputs()  # as the weights tell them
        self.card_file: formats.CardFile | None = None  # beside the weights, if they came from a file
        self.lock = new_lock()  # held while weights are replaced, and while a stage is planned or run
        self._create = create
        self._owners: dict[str, Blob] = {}

    @classmethod
    def of(cls, definition: NetParameter, create: Creator) -> "Wiring":
        """The definition has had its layers selected and its splits inserted."""
        other = formats.other_reading(definition)
        try:
            return cls._as_written(definition, create)
        except LayerError as error:
            if other is None:
                raise
            definition.CopyFrom(other[0])
            try:
                wiring = cls._as_written(definition, create)
            except CaffeError:
                raise error from None
            warnings.warn(f"the net's shapes fit only if {other[1]}", CaffeWarning, stacklevel=4)
            return wiring

    @classmethod
    def _as_written(cls, definition: NetParameter, create: Creator) -> "Wiring":
        wiring = cls(definition, create)
        for param in definition.layer:
            wiring.add(param)
        return wiring

    def add(self, param: LayerParameter) -> None:
        """Append a layer. If it cannot be set up, its tops exist all the same, without a shape."""
        if not param.HasField("phase"):
            param.phase = self.definition.state.phase
        layer = self._create(param)
        if problems := formats.unsupported_fields(param):
            raise layer.error("; ".join(problems))
        link = self._connect(layer, param)
        try:
            self._set_up(link)
            self._share_parameters(layer, param)
        except CaffeError as error:
            raise layer.named(error) from None
        for number in filter(self.loss_weights.get, link.tops):  # where a backward pass starts from
            self.blobs[number].diff[...] = self.loss_weights[number]
        if param.blobs:
            stored = formats.StoredLayer(param.name, [formats.blob_from_proto(blob) for blob in param.blobs])
            self.set_weights(checkpoint.match([layer], [stored]))
            param.ClearField("blobs")
        if param.type == "Input":
            self.inputs += link.tops
        if layer.blobs:
            self.params[layer.name] = layer.blobs
        self.links.append(link)
        self.layers.append(layer)

    def blobs_of(self, position: int) -> tuple[BlobVec, BlobVec]:
        """A layer's bottoms and tops."""
        return self.links[position].among(self.blobs)

    def upstream(self, numbers: Iterable[int]) -> list[int]:
        """The positions of the layers that these blobs depend on, if only through shared memory. In order."""
        needed = {self.blobs[number].storage for number in numbers}
        positions = []
        for position in reversed(range(len(self.links)) if needed else ()):
            _, bottoms, tops = self.links[position]
            if any(self.blobs[number].storage in needed for number in tops):
                needed.update(self.blobs[number].storage for number in bottoms)
                positions.append(position)
        return positions[::-1]

    def weights(self) -> list[list[np.ndarray]]:
        """Each layer's, to look at and not to write."""
        with self.lock:
            return [[blob.read() for blob in layer.blobs] for layer in self.layers]

    def set_weights(self, weights: Mapping[Layer, checkpoint.Arrays]) -> None:
        """Have these layers take over the arrays, all in one step. Every way of loading a net ends here."""
        with self.lock:
            self._set_weights(weights)

    def _set_weights(self, weights: Mapping[Layer, checkpoint.Arrays]) -> None:
        blobs = {layer: _blobs_for(layer, arrays) for layer, arrays in weights.items()}
        changes: list[Change] = []
        for layer, arrays in weights.items():
            for blob, array in zip(blobs[layer], arrays):
                changes += [] if array is None else blob.storage.loading(array)
        self._publish(blobs, changes)

    def share_weights(self, other: "Wiring") -> None:
        """Have the layers of the same names use the other's parameters: all of them, or none."""
        targets = checkpoint.by_name(self.layers)
        sources = {targets[source.name]: source.blobs for source in other.layers if source.name in targets}
        blobs: dict[Layer, Sequence[Blob]] = {}
        changes: list[Change] = []
        for layer, originals in sources.items():
            shapes = [blob.shape for blob in originals]
            if layer.shapes_to_load(shapes) != shapes:
                raise layer.error(f"cannot share weights of shapes {shapes}: it has {[b.shape for b in layer.blobs]}")
            blobs[layer] = _blobs_for(layer, originals)
            for blob, original in zip(blobs[layer], originals):
                changes += blob.sharing(original)
        with self.lock:
            self._publish(blobs, changes)
            if other.training_inputs.layers:
                self.training_inputs = other.training_inputs
            self.card_file = self.card_file or other.card_file

    def _publish(self, blobs: Mapping[Layer, Sequence[Blob]], changes: list[Change]) -> None:
        replaced = [layer for layer in blobs if blobs[layer] is not layer.blobs]
        for layer in replaced:
            changes += layer.taking_blobs(blobs[layer])
        if any(not blobs[layer] or not layer.blobs for layer in replaced):
            params = {layer.name: layer.blobs for layer in self.layers if blobs.get(layer, layer.blobs)}
            changes += interrupts.contents(self.params, params)
        nets_edits = {blob.storage.edits for layer in blobs for blob in layer.blobs}
        changes += [noting(edits, "latest_load") for edits in nets_edits]
        interrupts.publish([*changes, *(interrupts.item(self.loaded, layer, True) for layer in blobs)])

    def _connect(self, layer: Layer, param: LayerParameter) -> Link:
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
        return Link(layer, bottoms, tuple(tops))

    def _new_blob(self, name: str) -> int:
        self.blobs.append(Blob())
        self.blob_names.append(name)
        return len(self.blobs) - 1

    def _set_up(self, link: Link) -> None:
        layer = link.layer
        bottom, top = link.among(self.blobs)
        before = [blob.shape for blob in bottom]
        layer.SetUp(bottom, top)
        if layer.chooses_among_pixels(bottom, top):
            self.chosen_from += link.bottoms
        for blob, shape in zip(bottom, before):
            if blob.shape != shape and _derives_from_built_in(layer):
                raise CaffeError(f"it cannot work in place, since it changes the shape {shape} to {blob.shape}")

    def _share_parameters(self, layer: Layer, param: LayerParameter) -> None:
        for spec, blob in zip(param.param, layer.blobs):
            owner = self._owners.setdefault(spec.name, blob) if spec.name else blob
            if owner.shape != blob.shape and (spec.share_mode == ParamSpec.STRICT or owner.count != blob.count):
                raise CaffeError(f'the shared parameter "{spec.name}" has the shape {owner.shape}, not {blob.shape}')
            blob.ShareData(owner)


def _derives_from_built_in(layer: Layer) -> bool:
    return any(base.__module__.startswith("caffe_lite.layers.") for base in type(layer.exposed()).__mro__)


def _blobs_for(layer: Layer, weights: Sequence[np.ndarray | Blob | None]) -> Sequence[Blob]:
    """The layer's own blobs, unless the weights are a fork's with other shapes."""
    own = [blob.shape for blob in layer.blobs]
    shapes = [own[index] if values is None else values.shape for index, values in enumerate(weights)]
    return layer.blobs if shapes == own else [Blob(shape) for shape in shapes]
