"""pycaffe's `draw`: a NetParameter as a Graphviz picture. Needs the `draw` extra, and Graphviz for anything but DOT."""

import os
import shutil
import subprocess
from typing import Any

from caffe_lite import formats
from caffe_lite.errors import CaffeError
from caffe_lite.formats.graph import may_run_in
from caffe_lite.formats.targets import PICTURE, check_target
from caffe_lite.proto import caffe_pb2
from caffe_lite.support.files import PathLike, writing
from caffe_lite.support.imports import import_extra

# A record shape would read the punctuation in a layer's name as its own.
LAYER_STYLE_DEFAULT = {"shape": "box", "fillcolor": "#6495ED", "style": "filled"}
NEURON_LAYER_STYLE = {"shape": "box", "fillcolor": "#90EE90", "style": "filled"}
BLOB_STYLE = {"shape": "octagon", "fillcolor": "#E0E0E0", "style": "filled"}

_COLOURS = {"Convolution": "#FF5050", "Deconvolution": "#FF5050", "Pooling": "#FF9900", "InnerProduct": "#CC33FF"}
_CONVOLUTIONS = ("Convolution", "Deconvolution")
_LEARNED = (*_CONVOLUTIONS, "InnerProduct")
_LONGEST_LINE = 200


def quoted(*lines: str) -> str:
    """A DOT string that shows these lines as they are: no markup, escapes or entities are read in them."""
    shown = ("".join(c if c.isprintable() else ascii(c)[1:-1] for c in line[:_LONGEST_LINE]) for line in lines)
    escapes = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;"})
    return '"' + "\\n".join(line.translate(escapes) for line in shown) + '"'


def get_pooling_types_dict() -> dict[int, str]:
    return {number: name for name, number in caffe_pb2.PoolingParameter.PoolMethod.items()}


def get_edge_label(layer: Any) -> str:
    """What stands on the edge from a layer to its top: its batch size or number of outputs."""
    if layer.type == "Data":
        return f"Batch {layer.data_param.batch_size}"
    if layer.type in _CONVOLUTIONS:
        return str(layer.convolution_param.num_output)
    return str(layer.inner_product_param.num_output) if layer.type == "InnerProduct" else '""'


def window_of(layer: Any) -> dict[str, str]:
    """The kernel size, stride and pad of a convolution or a pooling; empty for any other layer."""
    name = next(filter(layer.HasField, ("convolution_param", "pooling_param")), None)
    if name is None:
        return {}
    param, window = getattr(layer, name), {}
    for field, stem, default in ("kernel_size", "kernel", 1), ("stride", "stride", 1), ("pad", "pad", 0):
        sizes = getattr(param, field)
        if param.HasField(f"{stem}_h") or param.HasField(f"{stem}_w"):
            sizes = [getattr(param, f"{stem}_h"), getattr(param, f"{stem}_w")]
        window[field.replace("_", " ")] = "x".join(map(str, [sizes] if isinstance(sizes, int) else sizes or [default]))
    return window | {"kernel size": "global"} if name == "pooling_param" and param.global_pooling else window


def get_layer_lr_mult(layer: Any) -> tuple[float, float]:
    """The learning rate's multipliers for the weights and for the biases."""
    if layer.type not in _LEARNED:
        raise ValueError(f"a {layer.type} layer has no learning rate multipliers")
    weights, biases = [*(spec.lr_mult for spec in layer.param), 1.0, 1.0][:2]
    return weights, biases


def get_layer_label(layer: Any, rankdir: str, display_lrm: bool = False) -> str:
    """A quoted DOT string: on one line in a drawing that runs down or up, and on several in one that runs across."""
    method = f"{get_pooling_types_dict()[layer.pooling_param.pool]} " if layer.type == "Pooling" else ""
    parts = [layer.name, f"({method}{layer.type})", *(f"{name}: {size}" for name, size in window_of(layer).items())]
    if display_lrm and layer.type in _LEARNED and any(multipliers := get_layer_lr_mult(layer)):
        parts.append("lr mult: {:.1f}, {:.1f}".format(*multipliers))
    return quoted(" ".join(parts)) if rankdir in ("TB", "BT") else quoted(*parts)


def choose_color_by_layertype(layertype: str) -> str:
    return _COLOURS.get(layertype, "#6495ED")


def get_pydot_graph(
    caffe_net: Any, rankdir: str, label_edges: bool = True, phase: int | None = None, display_lrm: bool = False
) -> Any:
    """A `pydot.Dot` of the layers and blobs. `rankdir` is LR, RL, TB or BT; a `phase` keeps only its own layers."""
    pydot = import_extra("pydot", "draw")
    definition = formats.read_definition(caffe_net)
    graph = pydot.Dot("net", graph_type="digraph", rankdir=rankdir)
    blobs: dict[str, str] = {}

    def blob_node(name: str) -> str:
        if name not in blobs:
            blobs[name] = f"blob{len(blobs)}"
            graph.add_node(pydot.Node(blobs[name], label=quoted(name), **BLOB_STYLE))
        return blobs[name]

    for position, layer in enumerate(definition.layer):
        if phase is not None and not may_run_in(layer, phase):
            continue
        node, in_place = f"layer{position}", len(layer.top) == 1 and list(layer.bottom) == list(layer.top)
        colour = {"fillcolor": choose_color_by_layertype(layer.type)}
        style = NEURON_LAYER_STYLE if in_place else LAYER_STYLE_DEFAULT | colour
        graph.add_node(pydot.Node(node, label=get_layer_label(layer, rankdir, display_lrm), **style))
        for name in layer.bottom:
            graph.add_edge(pydot.Edge(blob_node(name), node))
        for name in layer.top:
            graph.add_edge(pydot.Edge(node, blob_node(name), label=get_edge_label(layer) if label_edges else '""'))
    return graph


def render(graph: Any, ext: str) -> bytes:
    """A `pydot.Dot` in one of Graphviz's formats. "dot", "gv" and "raw" give its text, and need no Graphviz."""
    text: bytes = graph.to_string().encode()
    if ext.lower() in ("dot", "gv", "raw"):
        return text
    program = shutil.which("dot")
    if program is None:
        raise CaffeError(f"{ext} needs Graphviz's dot program: install it (apt install graphviz), or write a .dot file")
    done = subprocess.run([program, f"-T{ext.lower()}"], input=text, capture_output=True, check=False)
    if done.returncode:
        raise CaffeError(f"Graphviz failed: {done.stderr.decode(errors='replace').strip()[:300]}")
    return done.stdout


def write_graph(graph: Any, filename: PathLike) -> None:
    """Write a `pydot.Dot` in the format that the name gives. The file is either whole or untouched."""
    ext = os.path.splitext(filename)[1][1:]
    if not ext:
        raise CaffeError(f"{os.fspath(filename)}: expected a name that ends in a format, such as .svg, .png or .dot")
    check_target(filename, PICTURE)
    picture = render(graph, ext)
    with writing(filename) as stream:
        stream.write(picture)


def draw_net(
    caffe_net: Any, rankdir: str, ext: str = "png", phase: int | None = None, display_lrm: bool = False
) -> bytes:
    """The graph as the bytes of a file of the kind `ext`. It needs Graphviz."""
    return render(get_pydot_graph(caffe_net, rankdir, phase=phase, display_lrm=display_lrm), ext)


def draw_net_to_file(
    caffe_net: Any, filename: PathLike, rankdir: str = "LR", phase: int | None = None, display_lrm: bool = False
) -> None:
    """Write the graph, in the format that the file's name gives."""
    write_graph(get_pydot_graph(caffe_net, rankdir, phase=phase, display_lrm=display_lrm), filename)
