"""Whether a result may go to a path: never over an input, and never in the place of another kind of file."""

import os
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from caffe_lite.errors import CaffeError
from caffe_lite.formats.caffemodel import is_binary_net, layer_spans
from caffe_lite.formats.hdf5 import is_hdf5
from caffe_lite.formats.images import IMAGE_SUFFIXES
from caffe_lite.formats.streams import Stream, head_of, reading
from caffe_lite.formats.video import VIDEO_SUFFIXES
from caffe_lite.formats.wire import WireReader
from caffe_lite.support.files import PathLike, naming_the_file, replaceable_status


class Kind(NamedTuple):
    name: str  # for messages
    suffixes: tuple[str, ...]
    signature: bytes | None = None  # a pattern for its first bytes


PROTOTXT = Kind("a prototxt", (".prototxt", ".pbtxt"))
CAFFEMODEL = Kind("a caffemodel", (".caffemodel",))
HDF5 = Kind("an HDF5 file", (".h5", ".hdf5"))
BLOB = Kind("a mean or a solver's state", (".binaryproto", ".solverstate"))
ONNX = Kind("an ONNX model", (".onnx",), rb"\x08[\x03-\x1f]\x12.[\w.-]")
ARRAYS = Kind("a file of NumPy arrays", (".npy", ".npz"), rb"\x93NUMPY|PK\x03\x04.{26}[^\x00]*?\.npy")
PICTURE = Kind(
    "a picture",
    (".png", *IMAGE_SUFFIXES, ".apng", ".ico", ".svg", ".pdf", ".ps", ".eps", ".dot", ".gv"),
    rb"\x89PNG|\xff\xd8\xff",
)
VIDEO = Kind("a video", VIDEO_SUFFIXES)
PLACEMENT = Kind("a placement", (".json",), rb'.*"format"\s*:\s*"caffe_lite placement"')
TRACE = Kind("a trace", (".json",), rb'\s*\{\s*"traceEvents"')
PROFILE = Kind("a profile", (".json",), rb'\s*\{\s*"layers": \[\s*\{.*"fused_into"')
_OTHER_JSON = Kind("a JSON file of another kind", (), rb'(\xef\xbb\xbf)?\s*[\[{]\s*["\[{]')
_UNKNOWN = Kind("a file of another kind", ())
_KINDS = PROTOTXT, CAFFEMODEL, HDF5, BLOB, ONNX, ARRAYS, PICTURE, VIDEO, PLACEMENT, TRACE, PROFILE, _OTHER_JSON
_LAYER_OR_INPUT = rb"(?m)^[ \t]*(layers?\s*:?\s*[{<]|input\s*:)"


class Inputs:
    """Files that are known again under any spelling or link."""

    def __init__(self, sources: Iterable[object]) -> None:
        """Sources that are no paths, such as None or a file's content, are passed over."""
        self._identities = set(_identities(sources))

    def __contains__(self, path: PathLike) -> bool:
        return _identity(path) in self._identities


def _identities(sources: Iterable[object]) -> Iterator[tuple[int, int]]:
    paths = (source for source in sources if isinstance(source, str | os.PathLike))
    return filter(None, map(_identity, paths))


def _identity(path: PathLike) -> tuple[int, int] | None:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_dev, status.st_ino


def check_target(path: PathLike, kind: Kind, inputs: Iterable[object] = ()) -> None:
    """Raise unless a file of this kind may be written there. It is to be called before the work is done."""
    own = _identity(path)
    if own and own in _identities(inputs):  # one by one, since they may be a whole dataset
        raise CaffeError(f"{os.fspath(path)} is one of the inputs, and would be lost: give {kind.name} another name")
    with naming_the_file(path):
        old = replaceable_status(path)
    named = _kind_by_name(path, kind)
    if old is not None and old.st_size:
        found = _kind_by_content(path) or _kind_by_name(os.path.realpath(path), kind) or _UNKNOWN
        if found is not kind:
            raise CaffeError(f"{os.fspath(path)} is {found.name}, and would be lost: give {kind.name} another name")
    if named not in (None, kind):
        raise CaffeError(f"{os.fspath(path)} is not the name of {kind.name}: give one such as out{kind.suffixes[0]}")


def _kind_by_name(path: PathLike, preferred: Kind) -> Kind | None:
    name = os.fspath(path).lower()
    return next((kind for kind in (preferred, *_KINDS) if name.endswith(kind.suffixes)), None)


def _kind_by_content(path: PathLike) -> Kind | None:
    with reading(path, "file that is there") as stream:
        head = head_of(stream)
        for kind in _KINDS:
            if kind.signature and re.match(kind.signature, head, re.DOTALL):
                return kind
        if is_hdf5(stream):
            return HDF5
        if _is_caffemodel(stream):
            return CAFFEMODEL
    return PROTOTXT if re.search(_LAYER_OR_INPUT, head) else None


def _is_caffemodel(stream: Stream) -> bool:
    """To its end, since a picture's first bytes can pass for a net's."""
    try:
        return is_binary_net(stream) and bool(list(layer_spans(WireReader(stream))))
    except CaffeError:
        return False
