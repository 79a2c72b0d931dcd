"""What is in a model, and every reason why it would not load."""

import copy
from collections.abc import Sequence

import numpy as np

from caffe_lite import formats
from caffe_lite.acl.catalogue import creator_for, layer_creator
from caffe_lite.acl.placement_file import placement_from_variable, read_placement
from caffe_lite.acl.placer import Placer
from caffe_lite.assembly import checkpoint
from caffe_lite.assembly.wiring import Wiring
from caffe_lite.blob import Blob
from caffe_lite.core.options import PYTHON_LAYERS_VARIABLE, allows_python_layers
from caffe_lite.errors import CaffeError, did_you_mean
from caffe_lite.formats.definition import read_as_written
from caffe_lite.formats.graph import without_layers
from caffe_lite.layer import Layer
from caffe_lite.layers import python
from caffe_lite.net import align_crops
from caffe_lite.plan.costs import flops_of
from caffe_lite.plan.executor import Executor
from caffe_lite.plan.placements import placements, transfers
from caffe_lite.plan.sketch import sketch_on
from caffe_lite.proto.caffe_pb2 import TEST, LayerParameter, NetParameter
from caffe_lite.support.files import PathLike
from caffe_lite.support.shapes import Shape
from caffe_lite.tools.cards.reading import card_in
from caffe_lite.tools.inventory.lone_weights import holds_weights, inspect_weights
from caffe_lite.tools.inventory.provenance import forks_of, format_of
from caffe_lite.tools.inventory.summaries import VALUE_BYTES, CopySummary, Inspection, LayerSummary
from caffe_lite.tools.running import RunOptions, Shapes, by_input


def inspect_model(
    definition: formats.Source,
    weights: formats.Source | None = None,
    *,
    phase: int = TEST,
    shapes: Shapes | None = None,
    allow_python_layers: bool = False,
    run: RunOptions | None = None,
) -> Inspection:
    """Set up every layer that can be, and go on past those that cannot. Nothing is run or timed.

    If all can be, each is also given the side and the precision that it would have under the flags in `run`.
    `definition` may also be a lone file of weights. Unless that loads as a net, its layers and weights are only listed.
    """
    run = run or RunOptions()
    card, card_file, card_problems = None, None, []
    try:
        card_file = run.card_file(weights)
        card = card_file and card_in(card_file)
    except CaffeError as error:
        card_problems.append(str(error))
    size = card.input_size if card else None
    with run.applied():
        report = _inspect_definition(definition, weights, phase, shapes, size, allow_python_layers, run.placement)
    report.card = card_file.path if card_file and card is not None else None
    report.problems += card_problems
    if report.problems and weights is None and not shapes:
        try:
            if holds_weights(definition) and (alone := inspect_weights(definition)).parameters:
                return alone
        except CaffeError as error:
            report.problems = [str(error)]
    return report


def _inspect_definition(
    definition: formats.Source,
    weights: formats.Source | None,
    phase: int,
    shapes: Shapes | None,
    card_size: tuple[int, int] | None,
    allow_python_layers: bool,
    placement: PathLike | None,
) -> Inspection:
    report, stored = Inspection(), None
    try:
        stored = None if weights is None else formats.read_weights(weights)
    except CaffeError as error:
        report.problems.append(str(error))
    try:
        written = read_as_written(definition, report.problems)
        report.name, report.format = written.name, format_of(written)
        current = formats.read_definition(written)
        selected = formats.select_layers(current, phase)
        formats.settle_readings(selected)
    except CaffeError as error:
        report.problems.append(str(error))
        return report
    report.forks = forks_of(current)
    _give_size(selected, card_size)
    _give_shapes(selected, shapes or {})
    untouched = copy.deepcopy(report)
    _Survey(report, phase, allow_python_layers, current).walk(selected, stored, placement)
    if report.problems and (other := formats.other_reading(selected)):  # which a Net tries too
        _Survey(untouched, phase, allow_python_layers, current).walk(other[0], stored, placement)
        if len(untouched.problems) < len(report.problems):
            untouched.notes.append(f"the net's shapes fit only if {other[1]}")
            return untouched
    return report


def _give_size(definition: NetParameter, size: tuple[int, int] | None) -> None:
    first = next((shape for layer in definition.layer for shape in layer.input_param.shape), None)
    if size and first and len(first.dim) == 4:
        _give_shapes(definition, {None: [*first.dim[:2], *size]})


def _give_shapes(definition: NetParameter, shapes: Shapes) -> None:
    places = {top: (layer, i) for layer in definition.layer if layer.type == "Input" for i, top in enumerate(layer.top)}
    for name, shape in by_input(shapes, list(places)).items():
        layer, index = places[name]
        declared = layer.input_param.shape
        while len(declared) < len(layer.top):
            declared.add(dim=declared[0].dim if declared else shape)
        declared[index].dim[:] = shape


class _Survey:
    def __init__(self, report: Inspection, phase: int, allow_python_layers: bool, all_phases: NetParameter) -> None:
        self.report = report
        self.allow_python_layers = allow_python_layers and allows_python_layers()
        self.wiring = Wiring(NetParameter(state={"phase": phase}), layer_creator(allow_python_layers))
        self.makers = {top: p.name for p in reversed(all_phases.layer) for top in p.top if top not in p.bottom}
        self.shapeless: set[str] = set()  # blobs that no layer could size
        self.can_run = True
        self.built: list[tuple[LayerSummary, Layer]] = []

    def walk(
        self, definition: NetParameter, stored: list[formats.StoredLayer] | None, placement: PathLike | None
    ) -> None:
        report, unread = self.report, set[str]()
        report.layers = [LayerSummary(p.name, p.type, list(p.bottom), list(p.top)) for p in definition.layer]
        waiting = report.layers[::-1]
        for param in formats.insert_splits(self.with_every_bottom(definition)).layer[1:]:
            is_ours = waiting and (waiting[-1].name, waiting[-1].tops) == (param.name, list(param.top))
            summary = waiting.pop() if is_ours else LayerSummary(param.name, param.type, [], [])  # else a Split
            self.add(param, summary)
            unread = unread.difference(param.bottom).union(param.top)
        try:
            align_crops(self.wiring)
        except CaffeError as error:
            report.problems.append(str(error))
        if stored is not None:
            self.check_weights(stored)
        if self.can_run and not self.shapeless and not report.problems:
            self.place(placement)
        inputs = [top for layer in report.layers if layer.type == "Input" for top in layer.tops]
        report.inputs, report.outputs = ({n: self.shape_of(n) for n in names} for names in (inputs, sorted(unread)))
        for summary, layer in self.built:
            summary.parameter_shapes = [blob.shape for blob in layer.blobs]
            summary.parameters = sum(blob.count for blob in layer.blobs)
        report.parameters = _distinct_count([blob for _, layer in self.built for blob in layer.blobs])
        report.flops = sum(layer.flops for layer in report.layers)
        report.parameter_bytes = VALUE_BYTES * report.parameters
        report.blob_bytes = VALUE_BYTES * _distinct_count(self.wiring.blobs)

    def place(self, file: PathLike | None) -> None:
        placer = Placer(self.wiring.layers)
        placer.measure_nothing()
        names = placer.flags.layer_names
        if saved := read_placement(file, names) if file else placement_from_variable(names):
            placer.flags.use_placement(saved)
        executor = Executor(self.wiring, placer)
        for (summary, _), placed in zip(self.built, placements(executor)):
            summary.side, summary.reason, summary.precision = placed
        for position, is_upload, nbytes in transfers(executor):
            self.report.copies.append(CopySummary(names[position], "opencl" if is_upload else "cpu", nbytes))

    def shape_of(self, name: str) -> Shape | None:
        return None if name in self.shapeless else self.wiring.blobs[self.wiring.numbers[name]].shape

    def with_every_bottom(self, definition: NetParameter) -> NetParameter:
        """The definition behind a first layer that makes the blobs which it lacks."""
        completed, made = without_layers(definition), set[str]()
        stand_in = completed.layer.add()
        completed.layer.extend(definition.layer)
        for param in definition.layer:
            for name in dict.fromkeys(param.bottom):
                if name not in made:
                    advice = did_you_mean(name, made)
                    if name in self.makers:
                        advice = f'; layer "{self.makers[name]}" makes it, but later or in another phase or stage'
                    self.report.problems.append(f'layer "{param.name}" reads the unknown bottom "{name}"{advice}')
                    stand_in.top.append(name)
            made.update(param.bottom, param.top)
        self.shapeless.update(stand_in.top)
        return completed

    def add(self, param: LayerParameter, summary: LayerSummary) -> None:
        if not self.passes_alone(param) or self.shapeless.intersection(param.bottom):
            self.shapeless.update(param.top)
            return
        try:
            self.wiring.add(param)
        except Exception as error:  # a Python layer may raise anything
            if not isinstance(error, CaffeError) and param.type != "Python":
                raise
            self.report.problems.append(
                str(error if isinstance(error, CaffeError) else Layer(param).error(repr(error)))
            )
            self.shapeless.update(param.top)
            return
        self.shapeless.difference_update(param.top)
        layer = self.wiring.layers[-1]
        bottom, top = self.wiring.blobs_of(-1)
        summary.shapes = [blob.shape for blob in top]
        self.built.append((summary, layer))
        zeros = [np.zeros(blob.shape, np.float32) for blob in layer.blobs]  # quicker than fillers
        self.wiring.set_weights({layer: zeros})
        try:
            summary.flops = 0 if layer.is_host else flops_of(sketch_on(layer, bottom, top).nodes)
        except CaffeError as error:
            self.report.notes.append(f"it would load, but not run: {error}")
            self.can_run = False

    def passes_alone(self, param: LayerParameter) -> bool:
        """The checks that need no shapes."""
        problems = [str(Layer(param).error(problem)) for problem in formats.unsupported_fields(param)]
        try:
            creator_for(param)
            if param.type == "Python" and not self.allow_python_layers:
                python.without_importing(param)
        except CaffeError as error:
            if param.type != "Python":
                problems.append(str(error))
            else:
                self.report.notes.append(_why_unchecked(param))
            self.report.problems += problems
            return False
        self.report.problems += problems
        return not problems

    def check_weights(self, stored: list[formats.StoredLayer]) -> None:
        layers = checkpoint.by_name([layer for _, layer in self.built])
        given = {entry.name: entry for entry in stored}
        for name, layer in layers.items():
            try:
                if name in given and given[name].blobs:
                    self.wiring.set_weights(checkpoint.match([layer], [given[name]]))
                elif name in given and layer.blobs and given[name].indices is None:
                    raise layer.error(f"expected {len(layer.blobs)} weight blob(s), found 0")
            except CaffeError as error:
                self.report.problems.append(str(error))
        ours = {layer.name for layer in self.report.layers}
        missing = [name for name, layer in reversed(layers.items()) if layer.blobs and name not in given]
        unused = [entry.name for entry in stored if entry.blobs and entry.name not in ours]
        if missing and not any(entry.blobs and entry.name in ours for entry in stored):
            self.report.problems.append("the weights match no layer of this net")
        elif missing:
            self.report.notes.append(f"the weights have nothing for {', '.join(missing)}")
        if unused:
            self.report.notes.append(f"the net has no layer for the weights of {', '.join(unused)}")


def _distinct_count(blobs: Sequence[Blob]) -> int:
    """Values that blobs share count once."""
    return sum({blob.storage: blob.count for blob in blobs}.values())


def _why_unchecked(python_layer: LayerParameter) -> str:
    rule = "only --allow-python-layers permits" if allows_python_layers() else f"{PYTHON_LAYERS_VARIABLE} forbids"
    module = python_layer.python_param.module
    return f'layer "{python_layer.name}" was not checked, since it would import "{module}", which {rule}'
