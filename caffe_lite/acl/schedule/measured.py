"""Remembers measured placements, on disk and for inputs of about the same size."""

import json
import math
from typing import NamedTuple

from caffe_lite._version import __version__
from caffe_lite.acl.opencl.devices import require_device
from caffe_lite.acl.opencl.variant import variant_for
from caffe_lite.acl.schedule.choice import choose
from caffe_lite.acl.schedule.trial import Trial
from caffe_lite.core.options import Options
from caffe_lite.cpu.target import target
from caffe_lite.layer import Placement
from caffe_lite.plan.flow import Shapes
from caffe_lite.plan.precisions import asked_precisions
from caffe_lite.plan.stage import Stage
from caffe_lite.support import cache

_SIMILAR = 4  # inputs with up to this many times more or fewer values share a placement


class _Known(NamedTuple):
    size: int  # the values in the inputs
    placements: list[Placement]

    def distance(self, count: int) -> float:
        return max(count / self.size, self.size / count)


class MeasuredSchedule:
    """One net's."""

    def __init__(self, recalls: bool, measures: bool) -> None:
        self._recalls = recalls  # what earlier runs left on disk
        self._measures = measures
        self._known: dict[object, list[_Known]] = {}

    def place(self, stage: Stage, shapes: Shapes, options: Options, allowed: tuple[str, ...]) -> list[Placement]:
        """`allowed` has the side that the flags give each layer."""
        device = require_device()
        precisions = asked_precisions(stage.layers, options)
        setting = (
            stage.first, allowed, device.identity, variant_for(device, options.variant).name, options.tune,
            tuple(precisions.items()), options.threads, options.direct_convolution, options.algorithm,
            options.skip_passes,
        )  # fmt: skip
        known = self._known.setdefault(setting, [])
        count = max(sum(map(math.prod, shapes)), 1)
        nearest = min(known, key=lambda entry: entry.distance(count), default=None)
        if nearest is None or nearest.distance(count) > _SIMILAR:
            nearest = _Known(count, self._load_or_measure(stage, shapes, options, allowed, setting))
            known.append(nearest)
        return nearest.placements

    def _load_or_measure(
        self, stage: Stage, shapes: Shapes, options: Options, allowed: tuple[str, ...], setting: object
    ) -> list[Placement]:
        structure = [link.layer.layer_param.SerializeToString(deterministic=True) for link in stage.links.values()]
        keeping_ties = [position in stage.before_choices for position in stage.links]
        entry = f"schedule-{cache.digest(__version__, target(), setting, structure, keeping_ties, shapes)}"
        if self._recalls and (stored := cache.load(entry)):
            return [Placement(*fields) for fields in json.loads(stored)]
        if not self._measures:
            return [Placement(side, "the schedule has yet to measure it, and may move it") for side in allowed]
        placements = choose(Trial(stage.record(shapes, options)), dict(zip(stage.links, allowed)))
        cache.store(entry, json.dumps(placements).encode())
        return placements
