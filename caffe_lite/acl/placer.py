"""What a net's executor needs in order to put layers on the device."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from caffe_lite.acl import setters
from caffe_lite.acl.device import current_device
from caffe_lite.acl.operator import ACLOperator, fall_back
from caffe_lite.core.options import Options
from caffe_lite.errors import DeviceError
from caffe_lite.layer import Blobs, Layer, Placement
from caffe_lite.plan.flow import Shapes
from caffe_lite.plan.stage import Conditions, Stage

if TYPE_CHECKING:
    from caffe_lite.acl.schedule.measured import MeasuredSchedule


class Placer:
    def __init__(self, layers: Sequence[Layer]) -> None:
        self.flags = setters.NetFlags([layer.name for layer in layers])
        for layer in layers:
            layer.options_scope = self.flags.scope
        self._schedule: MeasuredSchedule | None = None
        self._measures = True

    def options(self) -> Options:
        return self.flags.scope.current()

    def conditions(self) -> Conditions:
        options = self.flags.scope.options
        return Conditions(options, current_device() if options.mode == "gpu" else None)

    def prepare(self, stage: Stage, shapes: Shapes) -> Conditions:
        self.flags.scope.current()
        setters.process.check_layer_names()
        conditions = options, device = self.conditions()
        if device is not None and options.schedule == "auto" and options.placement is None:
            _note_measured(stage, [None] * len(stage.links))
            allowed = tuple(placement.backend for placement in stage.placements(shapes, conditions))
            if "opencl" in allowed:
                self._schedule = self._schedule or _new_schedule(measures=self._measures)
                _note_measured(stage, self._schedule.place(stage, shapes, options, allowed))
        return conditions

    def measure_afresh(self) -> None:
        """Have the measured schedule forget what it knows."""
        self._schedule = _new_schedule(recalls=False)

    def measure_nothing(self) -> None:
        """Have it use only what it knows."""
        self._measures = False

    def fall_back(self, stage: Stage, shapes: Shapes, error: DeviceError) -> None:
        """Move the layer to blame off the device, or all the stage's layers if none is to blame."""
        with stage.lock:
            self._fall_back(stage, shapes, error)

    def _fall_back(self, stage: Stage, shapes: Shapes, error: DeviceError) -> None:
        _note_measured(stage, [None] * len(stage.links))
        bottoms, tops, _ = stage.reshaped(shapes, self.conditions())
        on_device: dict[int | None, tuple[ACLOperator, Blobs]] = {
            position: (layer, bottoms[position])
            for position, (layer, _, _) in stage.links.items()
            if isinstance(layer, ACLOperator)
            and not (layer.failure(bottoms[position]) or layer.Bypass_acl(bottoms[position], tops[position]))
        }
        if on_device:
            fall_back([on_device[error.layer]] if error.layer in on_device else list(on_device.values()), error)
        elif stage.revision.is_current():  # else another thread has moved them
            raise error


def _note_measured(stage: Stage, placements: Sequence[Placement | None]) -> None:
    for link, placement in zip(stage.links.values(), placements):
        vars(link.layer)["measured"] = placement  # which is no setting, and so must not make a new revision


def _new_schedule(recalls: bool = True, measures: bool = True) -> "MeasuredSchedule":
    from caffe_lite.acl.schedule.measured import MeasuredSchedule

    return MeasuredSchedule(recalls, measures)
