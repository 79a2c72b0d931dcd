"""The text of a kernel in acl/kernels, made whole, and the parameters that it declares."""

import functools
import re
from importlib import resources
from typing import NamedTuple

from caffe_lite.errors import DeviceError


class Source(NamedTuple):
    name: str
    text: str
    parameters: dict[str, str]  # in order, with their kinds: INPUT, OUTPUT, int, int8 or float


def _read(file: str) -> str:
    """Includes are resolved here, since drivers disagree on paths, and the cache's key must cover them."""
    try:
        text = (resources.files("caffe_lite.acl") / "kernels" / file).read_text("utf-8")
    except OSError as error:
        raise DeviceError(f"there is no OpenCL kernel file {file}") from error
    return re.sub(r'^#include "(.+)"$', lambda match: _read(match[1]), text, flags=re.MULTILINE)


def _parameters(declared: str, text: str) -> dict[str, str]:
    found: dict[str, str] = {}
    for parameter in declared.split(","):
        words = re.findall(r"\w+", parameter)
        if len(words) == 1:  # a macro that stands for several
            found |= _parameters(text.split(f"#define {words[0]} ")[1].splitlines()[0], text)
        else:
            found[words[-1]] = words[-2]
    return found


@functools.cache
def source(name: str, **marks: str) -> Source:
    """`marks` replace comments such as /*FORMULA*/."""
    text = _read("tensors.h") + _read(f"{name}.cl")
    for mark, replacement in marks.items():
        text = text.replace(f"/*{mark}*/", replacement)
    bare = re.sub(r"//.*|/\*.*?\*/|\\\n", "", text)
    (declared,) = re.findall(rf"\bvoid {name}\((.*?)\)\s*\{{", bare, re.DOTALL)
    return Source(name, text, _parameters(declared, bare))
