"""`numpy.load` for files with pickled objects. It builds arrays and plain containers, and calls nothing else."""

import builtins
import collections
import os
import pickle
from contextlib import nullcontext
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy
from numpy.lib.npyio import NpzFile

from caffe_lite.errors import CaffeError

_ZIP_MAGIC = b"PK\x03\x04", b"PK\x05\x06"
_PLAIN_TYPES = "bool", "bytearray", "complex", "dict", "float", "frozenset", "int", "list", "set", "slice", "tuple"
_ARRAY_TYPES = {"ndarray": np.ndarray, "matrix": np.matrix, "recarray": np.recarray}


class UnsafePickle(CaffeError, ValueError):
    """Also what NumPy raises for a pickle that it may not read."""


def _empty_array(class_name: str, shape: object, dtype: object) -> np.ndarray:
    """The pickle sets its shape, type and values next."""
    return np.empty((1, 0), np.int8).view(_ARRAY_TYPES[class_name])


def _latin1_bytes(text: str, encoding: str) -> bytes:
    """How Python 3 spells bytes for Python 2."""
    return text.encode("latin1")


def _from_buffer(buffer: bytes, dtype: Any, shape: Any, order: Any) -> np.ndarray:
    return np.frombuffer(buffer, dtype).reshape(shape, order=order)


_ALLOWED: dict[str, dict[str, Any]] = {  # by package
    "numpy": {
        **{name: name for name in _ARRAY_TYPES},  # not the classes, whose callers could choose an object's address
        "_reconstruct": _empty_array,
        "_frombuffer": _from_buffer,
        "dtype": np.dtype,
        "record": np.record,
        "scalar": np.float32().__reduce__()[0],
    },
    "builtins": {name: getattr(builtins, name) for name in _PLAIN_TYPES} | {"bytes": bytes, "long": int},
    "collections": {name: getattr(collections, name) for name in ("OrderedDict", "defaultdict", "deque", "Counter")},
    "_codecs": {"encode": _latin1_bytes},
}
_ALLOWED["__builtin__"] = _ALLOWED["builtins"]


class _PlainUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        allowed = _ALLOWED.get(module.partition(".")[0], {})
        if name not in allowed:
            raise UnsafePickle(
                f"np.load: the file would call {f'{module}.{name}'!r}, and not only build arrays and plain containers. "
                "If you trust it, have the script pass allow_pickle=True"
            )
        return allowed[name]


class _PlainArchive(NpzFile):
    zip: Any
    encoding = "latin1"

    def __getitem__(self, key: str) -> Any:
        member = key if key in self.zip.namelist() else f"{key}.npy"
        if member in self.zip.namelist():
            with self.zip.open(member) as stream:
                if _is_pickled_array(stream):
                    return _PlainUnpickler(stream, encoding=self.encoding).load()
        return super().__getitem__(key)


def load_plain(file: Any, mmap_mode: Any = None, *, encoding: Any, **keywords: Any) -> Any:
    """`file` is a path or an open file, of any kind that `numpy.load` takes."""
    is_path = isinstance(file, str | bytes | os.PathLike)
    file = getattr(file, "binary", file)  # of a Python 2 file
    with open(file, "rb") if is_path else nullcontext(file) as stream:
        start = stream.tell()
        magic = stream.read(npy.MAGIC_LEN)
        stream.seek(start)
        if magic.startswith(_ZIP_MAGIC):
            archive = _PlainArchive(open(file, "rb") if is_path else file, own_fid=is_path)  # noqa: SIM115
            archive.encoding = encoding
            return archive
        if not magic.startswith(npy.MAGIC_PREFIX) or _is_pickled_array(stream):
            return _PlainUnpickler(stream, encoding=encoding).load()
        stream.seek(start)
    return np.load(file, mmap_mode, allow_pickle=False, encoding=encoding, **keywords)


def _is_pickled_array(stream: IO[bytes]) -> bool:
    """Reads a .npy's header, which such an array's pickle follows."""
    prefix = stream.read(npy.MAGIC_LEN)
    if not prefix.startswith(npy.MAGIC_PREFIX):
        return False
    major_version = prefix[len(npy.MAGIC_PREFIX)]
    _, _, dtype = (npy.read_array_header_1_0 if major_version == 1 else npy.read_array_header_2_0)(stream)
    return bool(dtype.hasobject)
