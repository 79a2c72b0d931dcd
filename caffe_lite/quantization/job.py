"""From samples to a net's precisions: measure the maps, try the layers, and say why each is what it is."""

import dataclasses
import math
import numbers
import warnings
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from caffe_lite.core.calibration import Calibration
from caffe_lite.core.dtypes import FLOAT32, INT8, DType
from caffe_lite.errors import CaffeError, CaffeWarning
from caffe_lite.plan.executor import Executor
from caffe_lite.plan.scales import fingerprints
from caffe_lite.quantization.choice import Choice, Chooser
from caffe_lite.quantization.measures import Case
from caffe_lite.quantization.ranges import Ranges
from caffe_lite.quantization.report import LayerQuantization, Quantization
from caffe_lite.quantization.samples import FEWEST_FOR_A_CHECK, Sample, checked, fit_and_keep
from caffe_lite.quantization.trial import Bench, Trial
from caffe_lite.support.looking import only_looking
from caffe_lite.support.progress import progress


class Result(NamedTuple):
    precisions: dict[str, DType]  # by the layers' names
    calibration: Calibration
    report: Quantization


@only_looking()
def quantize(executor: Executor, samples: Iterable[Any], tolerance: float) -> Result:
    if not isinstance(tolerance, numbers.Real) or not 0 <= tolerance < math.inf:
        raise CaffeError(f"the tolerance must be a number from 0 up, such as 0.05; found {tolerance!r}")
    wiring, layers = executor.wiring, executor.wiring.layers
    measured_with = fingerprints(layers)
    bench = Bench(executor)
    ranges = Ranges(bench)
    inputs = {wiring.blob_names[number]: number for number in wiring.inputs}
    kept = fit_and_keep(checked(samples, inputs), ranges.add)
    calibration = Calibration(ranges.encodings(), measured_with, {})
    in_floats = bench.trial()
    fitted, unseen = ([_case(in_floats, sample) for sample in group] for group in (kept.fitted, kept.unseen))

    free = {position for position, layer in enumerate(layers) if not layer.is_host and layer.precision is None}
    forced = {position for position, layer in enumerate(layers) if not layer.is_host and layer.precision == INT8}
    optional = {position for position in free & ranges.multiplying if layers[position].name in calibration.encodings}
    chooser = Chooser(bench, calibration, forced, passive=free - ranges.multiplying)
    with progress("Trying layers in int8", len(optional | forced)) as advance:
        choice = chooser.choose(optional, fitted, unseen, tolerance, advance)

    records = [_record(layers[p].name, p, choice, tolerance) for p in sorted(ranges.multiplying)]
    report = Quantization(
        records, tolerance, choice.error, kept.given, len(unseen), choice.float_seconds, choice.seconds
    )
    _warn_of_doubts(report)
    precisions = {layer.name: FLOAT32 for layer in layers} | {layers[p].name: INT8 for p in choice.in_bytes - forced}
    reasons = {record.name: record.reason for record in records}
    return Result(precisions, dataclasses.replace(calibration, reasons=reasons), report)


def _case(in_floats: Trial, sample: Sample) -> Case:
    exact = in_floats.run(sample)
    for number, values in exact.judged.items():
        if not np.isfinite(values).all():
            name = in_floats.bench.executor.wiring.blob_names[number]
            raise CaffeError(f'a sample leads to a NaN or an infinity in the blob "{name}", even in float32')
    return Case(sample, exact)


def _record(name: str, position: int, choice: Choice, tolerance: float) -> LayerQuantization:
    finding = choice.findings.get(position)
    if finding is None:
        return LayerQuantization(name, FLOAT32, None, None, "int8 was not tried here")
    reason = f"int8 here alone errs by {finding.error:.2g}"
    if position in choice.in_bytes:
        return LayerQuantization(name, INT8, finding.error, finding.gain, reason)
    if finding.error <= tolerance:
        reason = "int8 here is no faster" if position in choice.slower else f"{reason}, and the tolerance is spent"
    return LayerQuantization(name, FLOAT32, finding.error, finding.gain, reason)


def _warn_of_doubts(report: Quantization) -> None:
    if not report.unseen_samples:
        message = (
            f"with {report.samples} sample(s), the error is checked only on those that the scales were fitted to, "
            f"and may be larger on others; give at least {FEWEST_FOR_A_CHECK}"
        )
        warnings.warn(message, CaffeWarning, stacklevel=5)
    if report.error > report.tolerance:
        message = f"the layers whose precision is set to int8 err by {report.error:.2g}, which is above the tolerance"
        warnings.warn(message, CaffeWarning, stacklevel=5)
