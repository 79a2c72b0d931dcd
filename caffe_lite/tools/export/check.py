"""Runs an exported file on ONNX Runtime beside the net that it came from."""

import contextlib
import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from caffe_lite.core.options import get_num_threads
from caffe_lite.errors import CaffeError, LayerError
from caffe_lite.layer import Layer
from caffe_lite.net import Arrays, Net
from caffe_lite.support.imports import import_extra
from caffe_lite.support.shapes import Shape
from caffe_lite.tools.export.check_rows import Bottoms, error_of_rows
from caffe_lite.tools.export.graph import OnnxGraph, nodes_for, onnx
from caffe_lite.tools.export.planes import Shapes
from caffe_lite.tools.export.translation import Translation

_JUMPS = 0.02  # the share of values that may differ freely where a near tie can fall either way


def onnxruntime() -> Any:
    """The module, with telemetry off. Only the variable stops all of it, and only if set before the import."""
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    module = import_extra("onnxruntime", "onnx")
    module.disable_telemetry_events()
    return module


def open_session(model: Path | bytes) -> Any:
    runtime = onnxruntime()
    options = runtime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = get_num_threads(), 4  # errors are raised too
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    source = model if isinstance(model, bytes) else os.fspath(model)
    return runtime.InferenceSession(source, options, providers=["CPUExecutionProvider"])


def check(path: Path, translation: Translation, outputs: dict[str, str], tolerance: float) -> float:
    """The largest error, as a share of its output's largest value. `outputs` maps blobs to their names in the file.

    Detections are checked in two steps: their layer's bottoms as if they were outputs, and then the layer alone.
    """
    net, graph = translation.net, translation.graph
    detectors = [layer for layer in net.layers if layer.lists_detections and layer.layer_param.top[0] in outputs]
    listed = {layer.layer_param.top[0] for layer in detectors}
    plain = {blob: name for blob, name in outputs.items() if blob not in listed}
    heads = {blob: translation.name_in_model(blob) for layer in detectors for blob in layer.layer_param.bottom}
    runs = [_run(net, shapes, graph, [*plain, *heads]) for shapes in translation.probes.checked]

    def errors(session: Any, names: dict[str, str]) -> Iterator[tuple[str, float]]:
        for fed, expected in runs:
            found = _results(session, fed)
            for blob, name in names.items():
                if (shape := found[name].shape) != expected[blob].shape:
                    raise _disagreement(blob, f"expected the shape {expected[blob].shape}, found {shape}")
                yield blob, _error(found[name], expected[blob], tolerance, graph.has_jumps)

    with _running():
        onnx.checker.check_model(os.fspath(path))
    measured = list(errors(_opened(path), plain))
    if detectors:
        model = onnx.load(os.fspath(path), format="protobuf")
        _, used = nodes_for(model.graph.node, outputs.values())
        heads_in_use = {blob: name for blob, name in heads.items() if name in used}
        inputs = [entry.name for entry in model.graph.input]
        measured += errors(_opened(_part(model, inputs, list(heads_in_use.values()))), heads_in_use)
        for layer in detectors:
            top = layer.layer_param.top[0]
            measured.append((top, _error_of_detector(layer, model, heads, outputs[top], [run[1] for run in runs])))
    for blob, error in measured:
        if error > tolerance:
            raise _disagreement(blob, f"it is off by {error:.2g} of its range, and {tolerance:g} is allowed")
    return max(error for _, error in measured)


def _disagreement(blob: str, how: str) -> CaffeError:
    return CaffeError(f'ONNX Runtime disagrees about "{blob}", so nothing was written: {how}')


@contextlib.contextmanager
def _running() -> Iterator[None]:
    try:
        yield
    except Exception as error:  # their errors share no base class
        raise CaffeError(f"ONNX Runtime cannot run the export, so nothing was written: {error}") from None


def _opened(model: Path | bytes) -> Any:
    with _running():
        return open_session(model)


def _results(session: Any, fed: Arrays) -> Arrays:
    with _running():
        found = session.run(None, {entry.name: fed[entry.name] for entry in session.get_inputs()})
    return {entry.name: values for entry, values in zip(session.get_outputs(), found)}


def _part(model: Any, inputs: Sequence[str], outputs: Sequence[str]) -> bytes:
    """The model between some of its values."""
    nodes, used = nodes_for(model.graph.node, outputs, given=inputs)
    sides = (
        [onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None) for name in {*names} & used]
        for names in (inputs, outputs)
    )
    constants = [tensor for tensor in model.graph.initializer if tensor.name in used and tensor.name not in inputs]
    graph = onnx.helper.make_graph(nodes, "part", *sides, constants)
    part = onnx.helper.make_model(graph, opset_imports=model.opset_import, ir_version=model.ir_version)
    return bytes(part.SerializeToString())


def _error_of_detector(layer: Layer, model: Any, heads: dict[str, str], output: str, runs: Sequence[Arrays]) -> float:
    blobs = layer.layer_param.bottom
    names = [heads[blob] for blob in blobs]
    session = _opened(_part(model, names, [output]))

    def exported(bottoms: Bottoms) -> np.ndarray:
        return _results(session, dict(zip(names, bottoms)))[output]

    return max(error_of_rows(layer, [run[blob] for blob in blobs], exported) for run in runs)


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
