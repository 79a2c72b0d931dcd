"""Remembers measured placements, on disk and for inputs of about the same size."""

import json
import os
from typing import NamedTuple

from caffe_lite._version import __version__
from caffe_lite.acl.opencl.devices import require_device
from caffe_lite.acl.schedule.choice import choose
from caffe_lite.acl.schedule.trial import Trial
from caffe_lite.blob import Shape
from caffe_lite.core import settings
from caffe_lite.cpu.target import target
from caffe_lite.layer import Placement
from caffe_lite.plan.stage import Stage
from caffe_lite.plan.tracer import Conditions
from caffe_lite.support import cache

_SIMILAR = 4  # inputs with up to this many times more or fewer values share a placement


class _Known(NamedTuple):
    size: int  # the values in the inputs
    placements: list[Placement]

    def distance(self, count: int) -> float:
        return max(count / self.size, self.size / count)


class MeasuredSchedule:
    """One net's. With `afresh` it ignores what earlier runs left on disk."""

    def __init__(self, afresh: bool = False) -> None:
        self._afresh = afresh
        self._known: dict[object, list[_Known]] = {}

    def place(self, stage: Stage, input_shapes: tuple[Shape, ...], allowed: tuple[str, ...]) -> list[Placement]:
        setting = (
            stage.segment.operations[0].position, allowed, require_device().identity,
            settings.get_precision(), settings.get_num_threads(), os.environ.get("DIRECTCONV"),
        )  # fmt: skip
        known, count = self._known.setdefault(setting, []), max(sum(stage.sizing(input_shapes).input_counts), 1)
        nearest = min(known, key=lambda entry: entry.distance(count), default=None)
        if nearest is None or nearest.distance(count) > _SIMILAR:
            nearest = _Known(count, self._load_or_measure(stage, input_shapes, allowed, setting))
            known.append(nearest)
        return nearest.placements

    def _load_or_measure(
        self, stage: Stage, input_shapes: tuple[Shape, ...], allowed: tuple[str, ...], setting: object
    ) -> list[Placement]:
        operations = stage.segment.operations
        structure = [(op.layer.layer_param.SerializeToString(deterministic=True), op.reads) for op in operations]
        entry = (
            f"schedule-{cache.digest(__version__, target(), setting, structure, sorted(stage.shared), input_shapes)}"
        )
        if not self._afresh and (stored := cache.load(entry)):
            return [Placement(*fields) for fields in json.loads(stored)]
        weights = tuple(operation.layer.frozen_weights() for operation in operations)
        conditions = Conditions(input_shapes, allowed, weights, settings.get_precision(), settings.get_num_threads())
        placements = choose(Trial(stage, conditions))
        cache.store(entry, json.dumps(placements).encode())
        return placements
