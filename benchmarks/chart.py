"""Draws what `compare.py --json` wrote, without and with `--int8`.

python benchmarks/chart.py FLOAT32.json INT8.json docs/speed.png HARDWARE
"""

import json
import sys
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

OURS = "#0b6e99"
COLOURS = {"OpenVINO": "#e0a030", "ONNX Runtime": "#8fb98b", "MNN": "#b58ac4", "ncnn": "#d9776b", "OpenCV 4": "#9a9a9a"}
OURS_IN_FLOAT32 = "#a9cfe0"  # beside int8


def draw(axes: Axes, rows: dict[str, Any], title: str) -> None:
    engines = list(next(iter(rows.values()))["figures"])
    figures = [[row["figures"][engine] for engine in engines] for row in rows.values()]
    times = np.array([[figure if isinstance(figure, float) else np.nan for figure in row] for row in figures])
    width = 0.85 / len(engines)
    for index, engine in enumerate(engines):
        places = np.arange(len(rows)) + (index - (len(engines) - 1) / 2) * width
        colour = COLOURS.get(engine.removesuffix(" int8"), OURS_IN_FLOAT32 if index else OURS)
        bars = axes.bar(places, times[:, index] / times[:, 0], width, label=engine, color=colour)
        errors = [f"{row['errors'][engine]:.1%}" if engine in row["errors"] else "" for row in rows.values()]
        axes.bar_label(bars, errors, fontsize=7, rotation=90, padding=2)
    axes.set_xticks(range(len(rows)), [f"{name}\n{ms:.1f} ms" for name, ms in zip(rows, times[:, 0])], fontsize=8)
    axes.axhline(1, color=OURS, linewidth=0.8)
    axes.margins(x=0.01, y=0.25)
    axes.set_ylabel(f"time, relative to {engines[0]}")
    axes.set_title(title, fontsize=10)
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(loc="upper left", ncols=len(engines), frameon=False, fontsize=9)


if __name__ == "__main__":
    *files, picture, hardware = sys.argv[1:]
    figure = Figure(figsize=(12, 7), dpi=110, layout="constrained")
    figure.suptitle(f"One image; lower is faster. {hardware}", fontsize=10)
    titles = "float32", "int8, with each one's error against float32"
    for axes, file, title in zip(figure.subplots(2), files, titles, strict=True):
        draw(axes, json.loads(Path(file).read_text()), title)
    figure.savefig(picture)
