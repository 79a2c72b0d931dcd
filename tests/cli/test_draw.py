import os
import shutil
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
from PIL import Image
from support import layer, source

import caffe_lite as caffe
from caffe_lite import draw
from caffe_lite.proto.caffe_pb2 import NetParameter

NAMES = ['<b>"x"</b>', "=1+1", "a|{b}:c", "&lt;\\N\\", "node", "größe"]


@pytest.fixture
def graphviz():
    if shutil.which("dot") is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Graphviz is not installed")


def texts(svg):
    return {element.text for element in ElementTree.fromstring(svg).findall(".//{*}text")}


def test_names_stay_text(cli, model, graphviz):
    layers = [source("x", (1, 4)), *(layer("ReLU", "x", [name]) for name in NAMES)]
    cli("draw", *model(*layers), "-o", "net.svg")
    assert texts(Path("net.svg").read_bytes()) >= set(NAMES)
    assert texts(draw.draw_net(NetParameter(layer=layers), "LR", "svg")) >= set(NAMES)


def test_colour_tells_the_side(cli, digits, device, graphviz):
    cli("draw", *digits, "--bypass", "conv", "-o", "net.svg")
    is_blue = {}
    for node in ElementTree.parse("net.svg").findall(".//{*}g[@class='node']"):
        red, _, blue = bytes.fromhex(node.find("{*}path").get("fill")[1:])
        is_blue[node.find("{*}text").text] = blue > red
    assert len(is_blue) == 18 and {name for name in is_blue if is_blue[name]} == {"conv1", "conv2", "conv3"}


def test_a_net_that_does_not_load_is_drawn_all_the_same(cli):
    Path("net.prototxt").write_text('layer { name: "odd" type: "Mystery" bottom: "x" top: "y" }')
    assert "does not run" in cli("draw", "net.prototxt", "-o", "net.dot").stderr
    assert r'"odd\nMystery"' in Path("net.dot").read_text()


def test_what_is_missing_is_named(cli, digits, monkeypatch):
    monkeypatch.setenv("PATH", "")
    assert "apt install graphviz" in cli.error("draw", *digits, "--no-run", "-o", "net.png")
    assert os.listdir() == []
    monkeypatch.setitem(sys.modules, "pydot", None)
    assert "pip install pydot" in cli.error("draw", *digits, "-o", "net.dot")


def test_pycaffes_names(tmp_path, graphviz):
    convolution = layer("Convolution", "x", "y", convolution_param={"num_output": 4, "kernel_h": 1, "kernel_w": 3})
    net = NetParameter(layer=[convolution, layer("ReLU", "y", "y", "relu", include=[{"phase": caffe.TRAIN}])])
    assert draw.get_layer_label(convolution, "TB") == '"y (Convolution) kernel size: 1x3 stride: 1 pad: 0"'
    graphs = [draw.get_pydot_graph(net, "LR", phase=phase) for phase in (None, caffe.TRAIN, caffe.TEST)]
    assert [(len(graph.get_nodes()), len(graph.get_edges())) for graph in graphs] == [(4, 4), (4, 4), (3, 2)]
    caffe.draw.draw_net_to_file(net, tmp_path / "net.png")
    with Image.open(tmp_path / "net.png") as picture:
        assert picture.format == "PNG" and picture.width > picture.height
