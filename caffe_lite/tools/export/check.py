"""Runs an exported file on ONNX Runtime beside the net that it came from."""

import os
from pathlib import Path
from typing import Any

import numpy as np

from caffe_lite.core.options import get_num_threads
from caffe_lite.errors import CaffeError
from caffe_lite.net import Net
from caffe_lite.support.imports import import_extra
from caffe_lite.tools.export.graph import Graph, onnx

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


def check(path: Path, nets: list[Net], graph: Graph, outputs: dict[str, str], tolerance: float) -> float:
    """The largest error, as a share of its output's largest value. `outputs` maps blobs to their names in the file."""
    runs, worst = [_run(net, graph, list(outputs)) for net in nets], 0.0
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


def _run(net: Net, graph: Graph, blobs: list[str]) -> tuple[dict[str, np.ndarray], dict[str, np.ndarray]]:
    """Seeded inputs and the net's results. A net that makes NaNs of negative numbers gets positive ones."""
    rng = np.random.default_rng(0)
    for draw in rng.standard_normal, rng.random:
        inputs = {}
        for name in net.inputs:
            shape = net.blobs[name].shape
            inputs[name] = np.array(graph.samplers[name](rng, shape) if name in graph.samplers else draw(shape), "f")
            net.blobs[name].data[...] = inputs[name]
        results = net.forward(blobs)
        if all(np.isfinite(results[blob]).all() for blob in blobs):
            break
    return inputs, {blob: results[blob].copy() for blob in blobs}


def _error(got: np.ndarray, want: np.ndarray, tolerance: float, has_jumps: bool) -> float:
    with np.errstate(all="ignore"):
        errors = np.abs(got.astype(float) - want) / np.abs(want[np.isfinite(want)]).max(initial=1e-6)
    same = (got == want) | (np.isnan(got) & np.isnan(want))
    errors = np.where(same, 0, np.where(np.isnan(errors), np.inf, errors))
    if has_jumps and (errors > tolerance).sum() <= _JUMPS * errors.size:
        errors = errors[errors <= tolerance]
    return float(errors.max(initial=0))
