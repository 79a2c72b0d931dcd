"""Runs an exported file on ONNX Runtime beside the net that it came from."""

import contextlib
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from caffe_lite.core.options import get_num_threads
from caffe_lite.errors import CaffeError, LayerError
from caffe_lite.net import Arrays, Net
from caffe_lite.support.imports import import_extra
from caffe_lite.support.shapes import Shape
from caffe_lite.tools.export.batch import Shapes
from caffe_lite.tools.export.graph import OnnxGraph, onnx

_JUMPS = 0.02  # the share of values that may differ freely where a near tie can fall either way


def onnxruntime() -> Any:
    """The module, with telemetry off. Only the variable stops all of it, and only if set before the import."""
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    module = import_extra("onnxruntime", "onnx")
    module.disable_telemetry_events()
    return module


def open_session(path: Path) -> Any:
    runtime = onnxruntime()
    options = runtime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = get_num_threads(), 4  # errors are raised too
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    return runtime.InferenceSession(os.fspath(path), options, providers=["CPUExecutionProvider"])


def check(
    path: Path, net: Net, shapes: Sequence[Shapes], graph: OnnxGraph, outputs: dict[str, str], tolerance: float
) -> float:
    """The largest error, as a share of its output's largest value. `outputs` maps blobs to their names in the file."""
    runs, worst = [_run(net, each, graph, list(outputs)) for each in shapes], 0.0
    onnxruntime()
    try:
        onnx.checker.check_model(os.fspath(path))
        session = open_session(path)
        needed = [entry.name for entry in session.get_inputs()]
        results = [session.run(list(outputs.values()), {name: fed[name] for name in needed}) for fed, _ in runs]
    except Exception as error:  # their errors share no base class
        raise CaffeError(f"ONNX Runtime cannot run the export, so nothing was written: {error}") from None
    for (_, expected), found in zip(runs, results):
        for (blob, want), got in zip(expected.items(), found):
            problem = f'ONNX Runtime disagrees about "{blob}", so nothing was written'
            if got.shape != want.shape:
                raise CaffeError(f"{problem}: expected the shape {want.shape}, found {got.shape}")
            if (error_share := _error(got, want, tolerance, graph.has_jumps)) > tolerance:
                raise CaffeError(
                    f"{problem}: it is off by {error_share:.2g} of its range, and {tolerance:g} is allowed"
                )
            worst = max(worst, error_share)
    return worst


def _run(net: Net, shapes: Shapes, graph: OnnxGraph, blobs: list[str]) -> tuple[Arrays, Arrays]:
    """Seeded inputs and the net's results. A net that refuses negative numbers, or makes NaNs of them, gets others."""
    rng = np.random.default_rng(0)

    def run(draw: Callable[[Shape], np.ndarray]) -> tuple[Arrays, Arrays]:
        drawn = {
            name: graph.samplers[name](rng, shape) if name in graph.samplers else draw(shape)
            for name, shape in shapes.items()
        }
        inputs = {name: np.array(values, np.float32) for name, values in drawn.items()}
        results = net.infer(blobs, **inputs)
        return inputs, {blob: results[blob] for blob in blobs}

    with contextlib.suppress(LayerError):
        inputs, results = run(rng.standard_normal)
        if all(np.isfinite(values).all() for values in results.values()):
            return inputs, results
    return run(rng.random)


def _error(got: np.ndarray, want: np.ndarray, tolerance: float, has_jumps: bool) -> float:
    with np.errstate(all="ignore"):
        errors = np.abs(got.astype(float) - want) / np.abs(want[np.isfinite(want)]).max(initial=1e-6)
    same = (got == want) | (np.isnan(got) & np.isnan(want))
    errors = np.where(same, 0, np.where(np.isnan(errors), np.inf, errors))
    if has_jumps and (errors > tolerance).sum() <= _JUMPS * errors.size:
        errors = errors[errors <= tolerance]
    return float(errors.max(initial=0))
