"""A network: pycaffe's Net."""

import operator
import os
import sys
import warnings
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, TextIO

import numpy as np

from caffe_lite import formats
from caffe_lite.acl.catalogue import is_made_by_us, layer_creator
from caffe_lite.acl.log import log_lines
from caffe_lite.acl.placement_file import SavedPlacement, placement_from_variable, read_placement, write_placement
from caffe_lite.acl.placer import Placer
from caffe_lite.assembly import batches, checkpoint
from caffe_lite.assembly.batches import Arrays
from caffe_lite.assembly.pickling import NetState
from caffe_lite.assembly.wiring import Wiring
from caffe_lite.blob import Blob, BlobVec
from caffe_lite.compat.dictionaries import ByName
from caffe_lite.core.calibration import Calibration
from caffe_lite.core.dtypes import INT8
from caffe_lite.core.registry import Creator
from caffe_lite.errors import CaffeError, CaffeWarning
from caffe_lite.layer import Layer, Placement
from caffe_lite.plan.executor import Executor
from caffe_lite.plan.placements import Placements, placements
from caffe_lite.plan.precisions import chosen_precisions
from caffe_lite.plan.scales import first_edited
from caffe_lite.plan.times import PassTimes
from caffe_lite.proto.caffe_pb2 import TEST, TRAIN, NetParameter
from caffe_lite.support.files import PathLike

if TYPE_CHECKING:
    from caffe_lite.plan.profile import Profile
    from caffe_lite.quantization.report import Quantization

Source = PathLike | bytes
Callback = Callable[[int], object]


class Internals(NamedTuple):
    """`net.internals`: what caffe_lite's own tools use. Unlike the rest of Net, it may change between releases."""

    wiring: Wiring
    executor: Executor
    placer: Placer
    allow_python_layers: bool
    callbacks: dict[str, list[Callback]]

    def notify(self, event: str, position: int) -> None:
        for callback in self.callbacks.get(event, ()):
            callback(position)

    def forward(self, first: int, last: int, wanted: Iterable[int]) -> None:
        """Run the layers at these positions, with any callbacks and log. `wanted` are blobs about to be read."""
        if "before_forward" not in self.callbacks and "after_forward" not in self.callbacks:
            return self._forward_and_log(first, last, wanted)
        with self.executor.lock:
            for position in range(first, last + 1):
                self.notify("before_forward", position)
                self._forward_and_log(position, position, self.wiring.links[position].tops)
                self.notify("after_forward", position)

    def _forward_and_log(self, first: int, last: int, wanted: Iterable[int]) -> None:
        if not self.placer.flags.scope.options.log:
            return self.executor.forward(first, last, wanted)
        self._log(first, last, self.executor.timed_forward(first, last, wanted))

    def infer(self, inputs: Mapping[int, np.ndarray], wanted: Collection[int], last: int) -> dict[int, np.ndarray]:
        """`Net.infer` with blobs by number, up to the layer at `last`."""
        from caffe_lite.plan.serving import Inference

        times = PassTimes() if self.placer.flags.scope.options.log else None
        results = Inference(self.executor, wanted, last, times).run(inputs)
        if times:
            times.finish()
            self._log(0, last, times)
        return results

    def _log(self, first: int, last: int, times: PassTimes) -> None:
        mask = self.placer.flags.scope.options.log
        sys.stdout.writelines(log_lines(mask, dict(enumerate(self.wiring.layers[first : last + 1], first)), times))
        sys.stdout.flush()


class Net:
    """`Net(prototxt, phase, weights=caffemodel)`, or the older `Net(prototxt, caffemodel, phase)`.

    Either file may be given as its content in bytes, and the definition as a NetParameter.
    With `allow_python_layers=False` a definition that would import a module is refused.

    As in pycaffe, `blobs` and `blob_loss_weights` go by a blob's name, and `params`, `top_names` and `bottom_names` by
    a layer's. `inputs` and `outputs` list names. `acl` has the functions of `caffe_lite.acl`, for this net alone.
    """

    def __init__(
        self,
        network_file: Source | NetParameter,
        phase: int | Source | None = TEST,
        level: int | None = None,
        stages: Sequence[str] | None = None,
        weights: Source | None = None,
        *,
        allow_python_layers: bool = True,
    ) -> None:
        if not hasattr(phase, "__index__"):
            phase, level, weights = TEST if level is None else level, None, phase  # type: ignore[assignment]
        if phase not in (TRAIN, TEST):
            raise ValueError(f"the phase must be TRAIN or TEST, found {phase!r}")
        stored = None if weights is None else formats.read_weights(weights)  # first, since it can tell swapped files
        phase = int(phase)  # type: ignore[arg-type]
        definition = formats.select_layers(formats.read_definition(network_file, phase), phase, level or 0, stages)
        formats.settle_readings(definition)
        self._build(formats.insert_splits(definition), allow_python_layers)
        align_crops(self.internals.wiring)
        if weights is not None and stored is not None:
            self._load(stored, weights)

    def _build(
        self, definition: NetParameter, allow_python_layers: bool, creators: dict[str, Creator] | None = None
    ) -> None:
        """Every attribute of Net's own is set here, so that unpickling makes it anew."""
        earlier = set(vars(self))
        wiring = Wiring.of(definition, layer_creator(allow_python_layers, creators))
        placer = Placer(wiring.layers)
        self.internals = Internals(wiring, Executor(wiring, placer), placer, allow_python_layers, {})
        self.internals.executor.edits.are_all_noted = all(map(is_made_by_us, wiring.layers))
        self.acl = placer.flags
        self.name: str = definition.name
        self.params = wiring.params

        # These are pycaffe's, and scripts use them.
        self._layer_names = [layer.name for layer in wiring.layers]
        self._blob_names = wiring.blob_names
        self._blobs = BlobVec(wiring.blobs)
        self._inputs = wiring.inputs
        self._outputs = [wiring.numbers[name] for name in sorted(wiring.unread)]
        self._blob_loss_weights = [wiring.loss_weights[number] for number in range(len(wiring.blobs))]

        self.blobs: ByName[Blob] = ByName(zip(self._blob_names, self._blobs))
        self.blob_loss_weights = ByName(zip(self._blob_names, self._blob_loss_weights))
        self.inputs = [self._blob_names[number] for number in self._inputs]
        self.outputs = [self._blob_names[number] for number in self._outputs]
        self.top_names, self.bottom_names = (
            ByName((name, [self._blob_names[n] for n in ids(i)]) for i, name in enumerate(self._layer_names))
            for ids in (self._top_ids, self._bottom_ids)
        )
        self._built_attributes = vars(self).keys() - earlier | {"_built_attributes", "layers", "layer_dict"}
        if placement := placement_from_variable(self._layer_names):
            self.acl.use_placement(placement)

    @cached_property
    def layers(self) -> list[Layer]:
        """In the order that they run. A Python layer is the user's own object."""
        self.internals.executor.edits.are_all_noted = False
        return [layer.exposed() for layer in self.internals.wiring.layers]

    @cached_property
    def layer_dict(self) -> ByName[Layer]:
        """The layers by name."""
        return ByName(zip(self._layer_names, self.layers))

    def __getstate__(self) -> NetState:
        wiring, executor, _, allow_python_layers, _ = self.internals
        added = {name: value for name, value in vars(self).items() if name not in self._built_attributes}
        with executor.lock:
            return NetState.of(wiring, allow_python_layers, added, self.acl.own(), self.blobs)

    def __setstate__(self, state: NetState) -> None:
        self._build(NetParameter.FromString(state.definition), state.allow_python_layers)
        self.acl.adopt(state.flags)
        vars(self).update(state.restore(self.internals.wiring, self.blobs))

    def _repr_html_(self) -> str:
        from caffe_lite.plan.printing import layers_as_html

        return layers_as_html(self.internals.wiring)

    def _top_ids(self, layer: int) -> list[int]:
        return list(self.internals.wiring.links[layer].tops)

    def _bottom_ids(self, layer: int) -> list[int]:
        return list(self.internals.wiring.links[layer].bottoms)

    def _position(self, name: str) -> int:
        if name not in self.top_names:
            raise ValueError(f'there is no layer "{name}"')
        return self._layer_names.index(name)

    def forward(
        self, blobs: Sequence[str] | None = None, start: str | None = None, end: str | None = None, **inputs: Any
    ) -> Arrays:
        """Run the layers from `start` to `end`, after copying any keyword arrays into the input blobs.

        Return views of the outputs, or of `end`'s tops, and of the named `blobs`. The next pass overwrites them,
        whichever thread runs it: threads that share a net should call `infer`.
        """
        first = 0 if start is None else self._position(start)
        last = len(self._layer_names) - 1 if end is None else self._position(end)
        names = self.outputs if end is None else self.top_names[end]
        wanted = self._numbers(*names, *(blobs or ()))
        with self.internals.executor.lock:
            if inputs:
                self._feed(inputs)
            self.internals.forward(first, last, wanted.values())
            return self._views(wanted)

    def _views(self, numbers: dict[str, int]) -> Arrays:
        return {name: self._blobs[number].data for name, number in numbers.items()}

    def infer(self, blobs: Sequence[str] | None = None, **inputs: Any) -> Arrays:
        """Run the net on arrays of any shapes that it can take, and return new arrays: the outputs and named `blobs`.

        `net.blobs` is left alone, and calls from several threads run at the same time, on the same weights.
        """
        self._require_inputs(inputs)
        arrays = {number: np.asarray(inputs[name]) for name, number in zip(self.inputs, self._inputs)}
        for name, values in zip(self.inputs, arrays.values()):
            if values.dtype.kind not in "biuf":
                raise CaffeError(f'Input "{name}" must be an array of numbers, found {values.dtype}')
        wanted = self._numbers(*self.outputs, *(blobs or ()))
        results = self.internals.infer(arrays, wanted.values(), self.internals.executor.last)
        return {name: results[number] for name, number in wanted.items()}

    def _numbers(self, *names: str) -> dict[str, int]:
        return {name: self.internals.wiring.numbers[name] for name in names if name != "(automatic)"}

    def _require_inputs(self, inputs: dict[str, Any]) -> None:
        if inputs.keys() != set(self.inputs):
            raise CaffeError(f"Input blob arguments do not match the net's inputs: {list(inputs)} for {self.inputs}")

    def _feed(self, inputs: dict[str, Any]) -> None:
        self._require_inputs(inputs)
        for name, values in inputs.items():
            blob, values = self.blobs[name], np.asarray(values)
            shape = blob.shape
            if values.shape[:1] != shape[:1]:
                raise CaffeError(f'Input "{name}" is not batch sized: its shape is {values.shape}, not {shape}')
            blob.storage.fill(shape, values)

    def _forward(self, start: int, end: int) -> None:
        if operator.index(start) < 0 or operator.index(end) >= len(self._layer_names):
            raise CaffeError(f"layers {start} to {end} are not all among the net's {len(self._layer_names)}")
        self.internals.forward(start, end, self._outputs)

    def before_forward(self, callback: Callback) -> None:
        """Call `callback(position of the layer)` before each layer. The layers then run one at a time, unfused."""
        self.internals.callbacks.setdefault("before_forward", []).append(callback)

    def after_forward(self, callback: Callback) -> None:
        """Like `before_forward`, but after each layer."""
        self.internals.callbacks.setdefault("after_forward", []).append(callback)

    def before_backward(self, callback: Callback) -> None:
        """Call `callback(position of the layer)` before each layer of `backward`."""
        self.internals.callbacks.setdefault("before_backward", []).append(callback)

    def after_backward(self, callback: Callback) -> None:
        """Like `before_backward`, but after each layer."""
        self.internals.callbacks.setdefault("after_backward", []).append(callback)

    def forward_all(self, blobs: Sequence[str] | None = None, **inputs: Any) -> Arrays:
        """Run any number of samples, a batch at a time, and return copies."""
        if not inputs:
            raise CaffeError("forward_all needs an array for each input")
        with self.internals.executor.lock:
            results = [batches.copied(self.forward(blobs, None, None, **batch)) for batch in self._batch(inputs)]
            return batches.join(results, inputs, self._batch_size(inputs), self._detections())

    def backward(
        self, diffs: Sequence[str] | None = None, start: str | None = None, end: str | None = None, **outputs: Any
    ) -> Arrays:
        """Carry diffs from the layer `start` down to `end`, after copying any keyword arrays into the outputs' diffs.

        Return views of the diffs of the inputs, or of `end`'s bottoms, and of the blobs named in `diffs`.
        """
        first = len(self._layer_names) - 1 if start is None else self._position(start)
        last = 0 if end is None else self._position(end)
        names = self.inputs if end is None else self.bottom_names[end]
        wanted = {name: self.blobs[name] for name in (*names, *(diffs or ()))}
        with self.internals.executor.lock:
            if outputs:
                from caffe_lite.gradients.walk import set_output_diffs

                set_output_diffs({name: self.blobs[name] for name in self.outputs}, outputs)
            self._backward(first, last)
            return {name: blob.diff for name, blob in wanted.items()}

    def _backward(self, start: int, end: int) -> None:
        from caffe_lite.gradients.walk import backward

        backward(self.internals.executor, start, end, self.internals.notify)

    def forward_backward_all(
        self, blobs: Sequence[str] | None = None, diffs: Sequence[str] | None = None, **arrays: Any
    ) -> tuple[Arrays, Arrays]:
        """Run any number of samples both ways, and return copies of the blobs and of the diffs.

        Keywords give the inputs' values and the outputs' diffs. A side that is left out keeps what it holds.
        """
        if not arrays or arrays.keys() - {*self.inputs, *self.outputs} or len(set(map(len, arrays.values()))) > 1:
            found = {name: np.shape(values) for name, values in arrays.items()}
            raise CaffeError(f"expected equally many samples for {self.inputs} or {self.outputs}, found {found}")
        values, gradients = [], []
        with self.internals.executor.lock:
            for batch in self._batch(arrays):
                inputs, outputs = _among(batch, self.inputs), _among(batch, self.outputs)
                values.append(batches.copied(self.forward(blobs, None, None, **inputs)))
                gradients.append(batches.copied(self.backward(diffs, None, None, **outputs)))
            size = self._batch_size(arrays)
        return batches.join(values, arrays, size, self._detections()), batches.join(gradients, arrays, size)

    def clear_param_diffs(self) -> None:
        """Set the diffs of all parameters to zero."""
        with self.internals.executor.lock:
            for blob in (blob for layer in self.internals.wiring.layers for blob in layer.blobs):
                blob.clear_diff()

    def _detections(self) -> set[str]:
        layers = self.internals.wiring.layers
        return {top for layer in layers if layer.lists_detections for top in layer.layer_param.top}

    def _batch_size(self, arrays: dict[str, Any]) -> int:
        return self.blobs[next(iter(arrays))].shape[0]

    def _batch(self, arrays: dict[str, Any]) -> Iterator[Arrays]:
        return batches.split(arrays, self._batch_size(arrays))

    def set_input_arrays(self, data: Any, labels: Any) -> None:
        """Give the first MemoryData layer its samples and their labels: a whole number of batches."""
        from caffe_lite.layers.memory_data import MemoryDataLayer

        sources = [layer for layer in self.internals.wiring.layers if isinstance(layer, MemoryDataLayer)]
        if not sources:
            raise CaffeError("set_input_arrays needs a net with a MemoryData layer")
        with self.internals.executor.lock:
            sources[0].Reset(data, labels)

    _set_input_arrays = set_input_arrays

    def reshape(self) -> None:
        """Carry the inputs' shapes through the net. `forward` does this too."""
        self.internals.executor.reshape()

    def placement(self) -> dict[str, Placement]:
        """Each layer's `.backend`, the `.precision` that it really runs in and the `.reason`, as things stand."""
        return Placements(zip(self._layer_names, placements(self.internals.executor)))

    def print_plan(self, file: TextIO | None = None) -> None:
        """Print what a pass would run, for the current flags and shapes: each node, its layers and its kernels."""
        from caffe_lite.plan.printing import describe_plan

        print(describe_plan(self.internals.executor), file=file)

    def quantize(self, samples: Iterable[Mapping[str, Any]], tolerance: float = 0.05) -> "Quantization":
        """Run in int8 the layers that gain time by it, as far as `tolerance` allows, and return what was measured.

        Each sample is a dict of inputs, as `infer` takes them. `tolerance` bounds each output's relative L2 error.
        """
        from caffe_lite.quantization.job import quantize

        precisions, calibration, report = quantize(self.internals.executor, samples, tolerance)
        self.acl.use_precisions(precisions, calibration)
        return report

    def save_placement(self, path: PathLike) -> None:
        """Write each layer's side as JSON, its precision if one was asked for, and the scales that `quantize` found."""
        layers, options = self.internals.wiring.layers, self.acl.scope.options
        placed = placements(self.internals.executor)
        sides = {name: each.backend for name, each in zip(self._layer_names, placed)}
        precisions = {
            self._layer_names[position]: dtype if dtype == INT8 else placed[position].precision
            for position, dtype in chosen_precisions(dict(enumerate(layers)), options).items()
        }
        if options.calibration:
            _require_same_weights(layers, options.calibration, "call quantize again before saving")
        write_placement(path, self.name, SavedPlacement(sides, precisions, options.calibration))

    def load_placement(self, path: PathLike) -> None:
        """Place the layers as a saved file says. It takes the place of a schedule; the bypass flags still win."""
        placement, wiring = read_placement(path, self._layer_names), self.internals.wiring
        if placement.calibration and wiring.loaded:  # else the weights may be yet to come
            _require_same_weights(wiring.layers, placement.calibration, f"{os.fspath(path)} was made for others")
        self.acl.use_placement(placement)

    def profile(self, repeats: int = 1) -> "Profile":
        """Time each layer on the present inputs: one pass to warm up, then the median of `repeats` more."""
        from caffe_lite.plan.profile import profile

        return profile(self.internals.executor, self._outputs, repeats)

    def copy_from(self, weights: Source) -> None:
        """Load a caffemodel or an HDF5 file into the layers of the same names."""
        self._load(formats.read_weights(weights), weights)

    def _load(self, stored: list[formats.StoredLayer], weights: Source) -> None:
        wiring = self.internals.wiring
        path = os.fspath(weights) if isinstance(weights, str | os.PathLike) else None
        try:
            matched = checkpoint.match(wiring.layers, stored)
        except CaffeError as error:
            if path is not None:
                raise CaffeError(f"{path}: {error}") from None
            raise
        remembered = formats.TrainingInputs.among(path or "the weights", (entry.as_data_layer for entry in stored))
        is_whole_model = all(layer in matched for layer in wiring.layers if layer.blobs)
        with self.internals.executor.lock:
            wiring.set_weights(matched)
            if remembered.layers or is_whole_model:
                wiring.training_inputs = remembered
                wiring.card_file = None if path is None else formats.CardFile.beside(path)
        if missing := checkpoint.still_unloaded(wiring.layers, wiring.loaded):
            message = f"the weights have nothing for these layers, which keep their fillers: {', '.join(missing)}"
            warnings.warn(message, CaffeWarning, stacklevel=3)

    load_hdf5 = copy_from

    def share_with(self, other: "Net") -> None:
        """Use the other net's parameters, in the layers of the same names, so that edits reach both."""
        with self.internals.executor.lock:
            self.internals.wiring.share_weights(other.internals.wiring)

    def save(self, path: PathLike) -> None:
        """Write a caffemodel. The file is either whole or untouched."""
        formats.write_weights(path, self.internals.wiring.definition, self.internals.wiring.weights())

    def save_hdf5(self, path: PathLike) -> None:
        """Write the weights in Caffe's HDF5 format, which needs h5py. The file is either whole or untouched."""
        wiring = self.internals.wiring
        formats.write_hdf5_weights(path, checkpoint.by_owner(wiring.layers, wiring.weights()))


def align_crops(wiring: Wiring) -> None:
    if any("crop_param" in layer.parameters for layer in wiring.layers):
        from caffe_lite.layers import crop_offsets

        crop_offsets.align_crops(wiring)


def _require_same_weights(layers: Sequence[Layer], calibration: Calibration, advice: str) -> None:
    if edited := first_edited(layers, calibration):
        raise edited.error(f"its weights or settings are not those that int8 was measured with: {advice}")


def _among(arrays: Arrays, names: Sequence[str]) -> Arrays:
    return {name: arrays[name] for name in names if name in arrays}


def net_of_layers(definition: NetParameter, creators: dict[str, Creator]) -> Net:
    """From layers that are already selected, with other creators for some by name. Python layers are refused."""
    net = Net.__new__(Net)
    net._build(formats.insert_splits(definition), False, creators)
    align_crops(net.internals.wiring)
    return net
