"""Every field that a built-in layer accepts is read by it, refused, or listed in the manual as having no effect."""

import ast
import functools
import re
from pathlib import Path

import pytest

import caffe_lite
from caffe_lite.acl.catalogue import all_creators
from caffe_lite.formats import dialects
from caffe_lite.proto.caffe_pb2 import FillerParameter, LayerParameter, NetParameter

PACKAGE = Path(caffe_lite.__file__).parent
MANUAL = (Path(__file__).parents[2] / "docs" / "formats.md").read_text(encoding="utf-8")
BUILT_IN = [kind for kind in all_creators().values() if kind.__module__.startswith("caffe_lite.")]
BLOCKS = sorted({block for kind in BUILT_IN for block in getattr(kind, "parameters", ())})


@functools.cache
def names_in(module):
    """The attributes and one-word strings of a module, and of the modules of layers that it imports."""
    names = set()
    for node in ast.walk(ast.parse(PACKAGE.parent.joinpath(*module.split(".")).with_suffix(".py").read_bytes())):
        if isinstance(node, ast.Attribute):
            names.add(node.attr)
        elif isinstance(node, ast.Constant) and isinstance(node.value, str):
            names.add(node.value)
        elif isinstance(node, ast.ImportFrom) and node.module.startswith("caffe_lite.layers."):
            names |= names_in(node.module)
    return names


def is_among(field, names):
    """Fields for each side or axis are named by their stem."""
    return field in names or re.sub(r"_([hwlrtb]|\d_\d)$", "", field) in {name.rstrip("_") for name in names}


def listed(block):
    section = MANUAL.partition("### Fields without effect")[2].partition("\n## ")[0]
    rows = [row.split("|") for row in section.splitlines() if row.startswith("|")]
    return {name for row in rows if f"`{block}`" in row[1] or "every block" in row[1] for name in row[2].split("`")}


def unexplained(message, names, refused=lambda field: False):
    for field in message.fields:
        if refused(field):
            continue
        if not is_among(field.name, names):
            yield field.name
        elif field.message_type not in (None, FillerParameter.DESCRIPTOR):
            yield from unexplained(field.message_type, names)


@pytest.mark.parametrize("block", BLOCKS)
def test_a_layers_fields(block):
    readers = [kind for kind in BUILT_IN if block in getattr(kind, "parameters", ())]
    modules = {base.__module__ for kind in readers for base in kind.__mro__ if "caffe_lite.layers" in base.__module__}
    names = set().union(*map(names_in, [*modules, "caffe_lite.formats.readings", "caffe_lite.layers.crop_offsets"]))
    message = LayerParameter.DESCRIPTOR.fields_by_name[block].message_type
    assert set(unexplained(message, names, functools.partial(dialects.refused_effect, block))) <= listed(block)


@pytest.mark.parametrize(
    "block, message", [("layer", LayerParameter), ("net", NetParameter), ("filler", FillerParameter)]
)
def test_the_fields_around_the_layers(block, message):
    files = [file for folder in ("formats", "core", "gradients") for file in (PACKAGE / folder).glob("*.py")]
    modules = [f"caffe_lite.{file.parent.name}.{file.stem}" for file in files]
    names = set().union(*map(names_in, [*modules, "caffe_lite.layer", "caffe_lite.net"]))
    fields = [field.name for field in message.DESCRIPTOR.fields]
    unread = {name for name in fields if name not in names and not (block == "layer" and name.endswith("_param"))}
    assert unread <= listed(block)
