"""Finds the fastest placement of a net on this machine."""

from dataclasses import dataclass

from caffe_lite.acl.opencl.devices import require_device
from caffe_lite.core.options import from_variable
from caffe_lite.errors import CaffeError
from caffe_lite.formats.targets import PLACEMENT, check_target
from caffe_lite.layer import Placement
from caffe_lite.net import Net
from caffe_lite.support.files import PathLike
from caffe_lite.tools.running import measuring


@dataclass(frozen=True)
class Tuning:
    device: str
    layers: dict[str, Placement]


def tune(net: Net, path: PathLike) -> Tuning:
    """Measure the net at its present shapes, whatever was measured before, and save the placement."""
    if from_variable("mode") == "cpu":
        raise CaffeError("there is nothing to tune while CAFFE_LITE_MODE is cpu")
    check_target(path, PLACEMENT)
    device = require_device()
    with measuring(net), net.acl.flags(schedule="auto"):
        net.internals.placer.measure_afresh()
        net.internals.executor.forget_plans()
        net.forward()  # some layers learn their shapes only from a pass
        net.save_placement(path)
        return Tuning(device.name, net.placement())
