"""An export from start to finish: cut, size, translate, check, and only then publish."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field

from caffe_lite.assembly.checkpoint import require_weights
from caffe_lite.errors import CaffeError
from caffe_lite.formats.targets import ONNX, check_target
from caffe_lite.net import Net
from caffe_lite.support.files import PathLike, atomic_path, naming_the_file
from caffe_lite.tools.export import batch, check, cutting
from caffe_lite.tools.export.graph import NeedsFixedSizes
from caffe_lite.tools.export.planes import Planes, find_planes, input_shapes
from caffe_lite.tools.export.probes import Labels, Probes
from caffe_lite.tools.export.translation import OPSET, Translation
from caffe_lite.tools.nets.blueprint import Blueprint

_TOLERANCE = 1e-3


class Inexpressible(CaffeError):
    """The net has layers that ONNX cannot express."""

    def __init__(self, layers: str, option: str = "cut_unsupported=True") -> None:
        super().__init__(f"cannot export {layers}. With {option}, the net ends before such layers")
        self.layers = layers


@dataclass
class Export:
    """What was written, and how near ONNX Runtime came to the net's results."""

    path: str
    opset: int
    inputs: dict[str, Labels]
    outputs: dict[str, Labels]
    free_batch: bool
    checked_batches: list[int]
    largest_error: float  # against ONNX Runtime, as a share of an output's largest value
    left_out: list[str]  # layers
    notes: list[str]
    checked_sizes: list[tuple[int, int]] = field(default_factory=list)  # heights and widths, if those are free


def export_onnx(
    net: Net,
    path: PathLike,
    *,
    cut_before: str | None = None,
    cut_unsupported: bool = False,
    free_batch: bool = True,
    free_size: bool = False,
    free_reshapes: bool = False,
    tolerance: float | None = None,
    on_step: Callable[[], None] = lambda: None,
) -> Export:
    """Write the net, with its current weights and input shapes, as an ONNX file. The net itself is not changed.

    The file appears only once ONNX Runtime has given the net's results from it. The batch size is left free if the net
    takes more than one, and with `free_size` so are the height and the width of a fully convolutional net.
    `cut_before` ends the net before a layer; `cut_unsupported` leaves out the layers that ONNX cannot express, those
    that list detections, and those that depend on either.
    With `free_reshapes`, a Reshape that spells out the batch size follows the batch instead, unlike in Caffe.
    `on_step` is called after translating, writing and checking.
    """
    check_target(path, ONNX)
    check.onnxruntime()  # before any work, in case it is missing
    tolerance = _TOLERANCE if tolerance is None else tolerance
    cut = cutting.cut(net, cut_before, cut_unsupported)
    if cut.obstacles:
        raise Inexpressible("; ".join(cut.obstacles))
    if not cut.outputs:
        first = "".join(f': it ends before layer "{layer.name}" ({layer.type})' for layer in cut.left_out[:1])
        raise CaffeError(f"the net has no output to export{first}")
    require_weights(net.internals.wiring.layers[position] for position in cut.positions)
    blueprint = Blueprint.of(net, cut.positions).in_float32()
    copy = (batch.with_free_reshapes(blueprint) if free_reshapes else blueprint).build()
    translation, notes = _translate(copy, free_batch, free_size)
    probes = translation.probes
    model, names = translation.model(cut.outputs, kept_inputs=[] if cut.left_out else net.inputs)
    inputs = {entry.name: probes.labelled(entry.name) for entry in model.graph.input}
    on_step()
    with naming_the_file(path), atomic_path(path) as scratch:
        scratch.write_bytes(model.SerializeToString())
        del model  # ONNX Runtime is about to make copies of its own
        on_step()
        error = check.check(scratch, translation, names, tolerance)
        on_step()
    outputs = {name: probes.labelled(blob) for blob, name in names.items()}
    return Export(
        os.fspath(path),
        OPSET,
        inputs,
        outputs,
        free_batch=probes.growth is not None,
        checked_batches=probes.checked_batches,
        largest_error=error,
        left_out=[layer.name for layer in cut.left_out],
        notes=notes,
        checked_sizes=probes.checked_planes,
    )


def _translate(net: Net, free_batch: bool, free_size: bool) -> tuple[Translation, list[str]]:
    """With what the user should know about it."""
    if unsized := [name for name in net.inputs if not net.blobs[name].shape and not net.blobs[name].count]:
        raise CaffeError(f'the input "{unsized[0]}" has no shape: give it one first')
    if not free_size:
        return _with_freest_batch(net, free_batch, None)
    try:
        return _with_freest_batch(net, free_batch, find_planes(net))
    except (CaffeError, NeedsFixedSizes) as error:
        raise CaffeError(f"cannot free the height and the width: {error}") from None


def _with_freest_batch(net: Net, free_batch: bool, planes: Planes | None) -> tuple[Translation, list[str]]:
    notes = []
    sequences = any(layer.carried_state() or "recurrent_param" in layer.parameters for layer in net.layers)
    if any(layer.carried_state() for layer in net.layers):
        notes.append("Each run starts from a zero state, where the net carries its state over from the last pass.")
    refusal = None
    for growth in batch.candidates(input_shapes(net), sequences) if free_batch else ():
        try:
            probes = Probes(net, growth, planes)
            translation = Translation(probes)
        except (CaffeError, NeedsFixedSizes) as error:
            refusal = error
            continue
        for name in probes.merging_layers()[:1]:
            notes.append(
                f'Layer "{name}" spells out its first size, so the samples of a larger batch run together, as in Caffe.'
                " With dim: 0 there, or with --free-reshapes, they stay apart."
            )
        return translation, notes
    if refusal is not None:
        notes.append(f"The batch size is fixed, since the net takes no other: {refusal}")
    return Translation(Probes(net, None, planes)), notes
