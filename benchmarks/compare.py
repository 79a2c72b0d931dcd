"""Times caffe_lite beside other engines, which take turns in short rounds. Prints a Markdown table.

pip install -e ".[benchmarks]"; pip install --no-deps ncnn pnnx
python benchmarks/compare.py                         the nets in nets.py, in ms a pass
python benchmarks/compare.py --int8                  the same in int8, with each engine's error
python benchmarks/compare.py --measure start         ms from the first import to the first result, caches warm
python benchmarks/compare.py --measure cold          the same, with empty caches
python benchmarks/compare.py --measure memory        peak resident MB
python benchmarks/compare.py --models FOLDER...      folders with deploy.prototxt and weights.caffemodel
"""

import argparse
import contextlib
import json
import shutil
import statistics
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
from engines import CAFFEMODEL, ENGINES, NEED_ONNX, ONNX, PROTOTXT, SAMPLES
from worker import Worker

INT8_ENGINES = ["caffe_lite int8", "OpenVINO int8", "ONNX Runtime int8", "caffe_lite"]
_SAMPLES = 16


class Row(NamedTuple):
    """By engine."""

    figures: dict[str, float | str]  # or why there is none
    errors: dict[str, float]  # of those in int8


def agrees(got: list[np.ndarray], want: list[np.ndarray], tolerance: float) -> bool:
    """Engines order their outputs, and a detector's rows, as they like, and may pad those with zeros."""

    def values(arrays: list[np.ndarray]) -> np.ndarray:
        joined = np.concatenate([array.ravel() for array in arrays])
        return np.sort(np.pad(joined, (0, size - len(joined))))

    size = max(sum(array.size for array in arrays) for arrays in (got, want))
    return bool(np.linalg.norm(values(got) - values(want)) <= tolerance * np.linalg.norm(values(want)))


def error_of(got: list[np.ndarray], want: list[np.ndarray]) -> float:
    """The relative L2 error of the worst output. Each is compared with the nearest of its size."""
    distances = (
        min(np.linalg.norm(found.ravel() - exact.ravel()) for found in got if found.size == exact.size)
        for exact in want
    )
    return float(max(distance / np.linalg.norm(exact) for distance, exact in zip(distances, want)))


def prepare(subject: str | Path, folder: Path, options: argparse.Namespace) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """Put the model's files in the folder. Return its input, and its outputs in float32."""
    # Not at the top: workers import this module too, and their imports are timed.
    import nets

    import caffe_lite as caffe
    from caffe_lite.tools.export import export_onnx

    if isinstance(subject, Path):
        for name in PROTOTXT, CAFFEMODEL:
            shutil.copyfile(subject / name, folder / name)
    else:
        nets.write(subject, options.batch, folder / PROTOTXT, folder / CAFFEMODEL)
    net = caffe.Net(folder / PROTOTXT, caffe.TEST, weights=folder / CAFFEMODEL)
    x, *samples = np.random.default_rng(0).standard_normal((1 + _SAMPLES, *net.blobs[net.inputs[0]].shape), np.float32)
    np.save(folder / SAMPLES, samples)
    if isinstance(subject, Path) and (subject / "expected.npz").exists():  # a recorded picture suits a detector better
        x = np.load(subject / "expected.npz")[f"in/{net.inputs[0]}"].astype(np.float32)
    if NEED_ONNX.intersection(options.engines):
        with contextlib.suppress(caffe.CaffeError):
            export_onnx(net, folder / ONNX)
    return x, net.infer(**{net.inputs[0]: x})


def measure(subject: str | Path, options: argparse.Namespace) -> Row:
    with tempfile.TemporaryDirectory() as scratch, contextlib.ExitStack() as running:
        x, exact = prepare(subject, Path(scratch), options)
        task = Path(scratch), x, list(exact), options.threads
        workers = {engine: running.enter_context(Worker(engine, *task)) for engine in options.engines}
        row = Row(dict.fromkeys(workers, 0.0), {})
        for engine, worker in workers.items():
            if worker.results is None:
                row.figures[engine] = "cannot run"
            elif "int8" in engine:
                row.errors[engine] = error_of(worker.results, list(exact.values()))
            elif not agrees(worker.results, list(exact.values()), 0.05 if "bfloat16" in engine else 1e-3):
                row.figures[engine] = "differs"

        def sample(engine: str) -> float:
            if options.measure == "forward":
                return workers[engine].time_a_round()
            with Worker(engine, *task, is_cold=options.measure == "cold") as fresh:
                return fresh.first_run["memory" if options.measure == "memory" else "start"]

        timed = [engine for engine in workers if isinstance(row.figures[engine], float)]
        rounds = [[sample(engine) for engine in timed] for _ in range(options.rounds)]
        row.figures.update(zip(timed, map(statistics.median, zip(*rounds))))
        return row


def cell(row: Row, engine: str) -> str:
    figure = row.figures[engine]
    text = figure if isinstance(figure, str) else f"{figure:.3g}" if figure < 100 else f"{figure:.0f}"
    return f"{text} ({row.errors[engine]:.1%})" if engine in row.errors else text


def main() -> None:
    import nets

    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--nets", nargs="+", choices=nets.NETS, default=list(nets.NETS))
    parser.add_argument("--models", nargs="+", type=Path)
    peers = [name for name in ENGINES if not name.startswith("caffe_lite") and name not in INT8_ENGINES]
    parser.add_argument("--engines", nargs="+", choices=ENGINES, default=["caffe_lite", *peers])
    parser.add_argument("--int8", dest="engines", action="store_const", const=INT8_ENGINES)
    parser.add_argument("--measure", choices=["forward", "start", "cold", "memory"], default="forward")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--batch", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--json", type=Path, help="also write the figures here, for chart.py")
    options = parser.parse_args()

    print(
        "| Net |",
        " | ".join(options.engines),
        "| Ratio to the best other |\n|---|" + "--:|" * (len(options.engines) + 1),
    )
    rows, ratios = {}, []
    for subject in options.models or options.nets:
        name = getattr(subject, "name", subject)
        rows[name] = row = measure(subject, options)
        ours, *others = [row.figures[engine] for engine in options.engines]
        best = min((other for other in others if isinstance(other, float)), default=None)
        ratio = ours / best if best and isinstance(ours, float) else "none"
        ratios += [ratio] if isinstance(ratio, float) else []
        shown = [cell(row, engine) for engine in options.engines]
        print(
            f"| {name} |", " | ".join(shown), f"| {ratio if isinstance(ratio, str) else round(ratio, 2)} |", flush=True
        )
    if ratios:
        print(f"\nGeometric mean of the ratios: {statistics.geometric_mean(ratios):.2f}")
    if options.json:
        options.json.write_text(json.dumps({name: row._asdict() for name, row in rows.items()}, indent=1) + "\n")


if __name__ == "__main__":
    main()
