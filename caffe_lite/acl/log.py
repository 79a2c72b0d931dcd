"""LOGACL's lines, in CaffeOnACL's format: tabs give each bit a column of its own in a spreadsheet."""

from collections.abc import Iterator, Mapping

from caffe_lite.acl.operator import ACLOperator
from caffe_lite.core.masks import Bypass, Log, log_bit
from caffe_lite.layer import Layer
from caffe_lite.plan.times import PassTimes

_WIDTH = 12  # of a label with its colon
_SHORT = {Bypass.ACTIVATION: "ACT", Bypass.NORMALIZE: "NORM", Bypass.RECURRENT: "RNN", Bypass.DETECTION: "DETECT"}


def class_label(bit: Bypass) -> str:
    return f"ACL_{_SHORT.get(bit, bit.name)}".ljust(_WIDTH - 1) + ":"


def log_lines(mask: int, layers: Mapping[int, Layer], times: PassTimes) -> Iterator[str]:
    for label, bit, seconds in _entries(layers, times):
        if mask & bit:
            yield label.ljust(_WIDTH) + "\t" * bit.bit_length() + f" {seconds:.6f}\n"


def _entries(layers: Mapping[int, Layer], times: PassTimes) -> Iterator[tuple[str, int, float]]:
    if times.configure_seconds and any(span.side == "opencl" for span in times.spans):
        yield "configure:", Log.CONFIGURE, times.configure_seconds
    if times.allocate_seconds:
        yield "allocate:", Log.ALLOCATE, times.allocate_seconds
    spans = times.by_layer()
    for position, layer in layers.items():
        for span in spans[position]:
            if span.is_transfer:
                yield "tensor_copy:", Log.TENSOR_COPY, span.seconds
        if kernels := [span.seconds for span in spans[position] if span.side == "opencl" and not span.is_transfer]:
            yield "run:", Log.RUN, sum(kernels)
        if isinstance(layer, ACLOperator) and layer.bypass_bit:
            seconds = sum(span.seconds for span in spans[position])
            yield class_label(layer.bypass_bit), log_bit(layer.bypass_bit), seconds
