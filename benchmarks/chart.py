"""Draws the figures that `compare.py --json` wrote: python benchmarks/chart.py FIGURES.json docs/speed.png HARDWARE"""

import json
import sys
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

COLOURS = "#0b6e99", "#e0a030", "#8fb98b", "#b58ac4", "#d9776b", "#9a9a9a"


def draw(rows: dict[str, dict[str, float | str]], hardware: str) -> Figure:
    engines = list(next(iter(rows.values())))
    times = np.array([[row[e] if isinstance(row[e], float) else np.nan for e in engines] for row in rows.values()])
    figure = Figure(figsize=(12, 3.8), dpi=110, layout="constrained")
    axes, width = figure.subplots(), 0.85 / len(engines)
    for index, (engine, colour) in enumerate(zip(engines, COLOURS)):
        places = np.arange(len(rows)) + (index - (len(engines) - 1) / 2) * width
        axes.bar(places, times[:, index] / times[:, 0], width, label=engine, color=colour)
    axes.set_xticks(range(len(rows)), [f"{name}\n{ms:.1f} ms" for name, ms in zip(rows, times[:, 0])], fontsize=8)
    axes.axhline(1, color=COLOURS[0], linewidth=0.8)
    axes.set_ylabel(f"time, relative to {engines[0]}")
    axes.set_title(f"One float32 image; lower is faster. {hardware}", fontsize=10)
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside lower center", ncols=len(engines), frameon=False)
    return figure


if __name__ == "__main__":
    figures, picture, hardware = sys.argv[1:]
    draw(json.loads(Path(figures).read_text()), hardware).savefig(picture)
