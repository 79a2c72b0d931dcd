"""A net as a graph of its layers, coloured by side and shaded by time."""

from collections.abc import Iterator, Sequence
from typing import Any

from caffe_lite import draw
from caffe_lite.plan.profile import LayerProfile, Profile
from caffe_lite.support.imports import import_extra
from caffe_lite.tools.inventory.summaries import LayerSummary

_COLOURS = {"cpu": (66, 146, 220), "opencl": (240, 135, 40)}  # blue and orange stay apart for the colour-blind
_SIDES = {"cpu": "CPU", "opencl": "OpenCL"}
_PALEST = 0.12
_FONT = {"fontname": "Helvetica", "fontsize": "11"}


def layer_graph(
    layers: Sequence[LayerSummary], profile: Profile | None = None, *, title: str = "", rankdir: str = "TB"
) -> Any:
    """A `pydot.Dot`, for `draw.write_graph`. Without a profile it shows only the structure and the known shapes."""
    pydot = import_extra("pydot", "draw")
    heading = draw.quoted(*filter(None, [title, *_legend(profile)]))
    graph = pydot.Dot("net", graph_type="digraph", rankdir=rankdir, label=heading, labelloc="t", ranksep="0.2", **_FONT)
    graph.set_node_defaults(shape="box", style='"filled,rounded"', fillcolor='"#eeeeee"', height="0.3", **_FONT)
    graph.set_edge_defaults(arrowsize="0.6", color='"#555555"', fontname="Helvetica", fontsize="9")
    slowest = max((layer.seconds for layer in profile.layers), default=0) if profile else 0
    makers: dict[str, tuple[str, str]] = {}  # by blob: its latest node, and what its edges say
    for position, (layer, timed) in enumerate(zip(layers, _timings(layers, profile))):
        node, lines, style = f"layer{position}", [layer.name, layer.type], {}
        if timed is not None and layer.type != "Input":
            note = "fused" if timed.fused_into else f"{1000 * timed.seconds:.3f} ms" if timed.algorithm else ""
            lines[1] = ", ".join(filter(None, [layer.type, _SIDES[timed.backend], note]))
            style = {
                "fillcolor": _shade(timed.backend, timed.seconds / (slowest or 1)),
                "color": _shade(timed.backend, 1),
            }
        graph.add_node(pydot.Node(node, label=draw.quoted(*lines), **style))
        for blob in filter(makers.__contains__, layer.bottoms):
            graph.add_edge(pydot.Edge(makers[blob][0], node, label=makers[blob][1]))
        for index, blob in enumerate(layer.tops):
            shape = "x".join(map(str, layer.shapes[index])) if layer.shapes else ""
            name = blob if len(layer.tops) > 1 else ""
            makers[blob] = node, draw.quoted("" if blob in layer.bottoms else f" {name} {shape}".rstrip())
    return graph


def _timings(layers: Sequence[LayerSummary], profile: Profile | None) -> Iterator[LayerProfile | None]:
    """Matched in order, since names can repeat and the profile also has the Splits that the net inserted."""
    remaining = iter(profile.layers if profile else ())
    for layer in layers:
        yield next((timed for timed in remaining if timed.name == layer.name), None)


def _legend(profile: Profile | None) -> list[str]:
    if profile is None:
        return []
    device = f", orange on {profile.device}" if profile.device else ""
    return [f"Blue runs on the CPU{device}", f"Darker takes longer; a pass takes {1000 * profile.seconds:.2f} ms", " "]


def _shade(side: str, share: float) -> str:
    strength = _PALEST + (1 - _PALEST) * share
    return '"#' + "".join(f"{round(255 - (255 - part) * strength):02x}" for part in _COLOURS[side]) + '"'
