"""The base that decides, for every accelerated layer, whether it runs on OpenCL."""

from typing import TypeVar

from caffe_lite import registry
from caffe_lite.acl.bits import Bypass
from caffe_lite.layer import Blobs, Placement
from caffe_lite.layers.base import KernelLayer

Accelerated = TypeVar("Accelerated", bound=type["ACLOperator"])


class ACLOperator(KernelLayer):
    """Runs a layer on the OpenCL device, or hands it back to the layer it is mixed into."""

    bypass_bit: Bypass

    def unsupported(self, bottom: Blobs, top: Blobs) -> str | None:
        """Why the kernels cannot run these parameters, or None."""
        return None

    def Bypass_acl(self, bottom: Blobs, top: Blobs) -> str | None:
        """The first reason to stay on the CPU, or None."""
        return "CPU mode"

    def placement(self, bottom: Blobs, top: Blobs) -> Placement:
        reason = self.Bypass_acl(bottom, top)
        return Placement("cpu", reason) if reason else Placement("opencl", "no rule sends it to the CPU")


def accelerates(subclass: Accelerated) -> Accelerated:
    """Have the registry build this subclass wherever it would build the layer that is its last base."""
    base = subclass.__bases__[-1]
    return registry.register_layer(*(name for name, creator in registry.creators.items() if creator is base))(subclass)
