"""Python 2's standard library, as old files import it. Other code goes on seeing today's."""

import functools
import importlib
import importlib.util
import itertools
import math
import pickle
import string
import struct
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any

from caffe_lite.scripts.python2.files import Stream, StringIO
from caffe_lite.scripts.python2.strings import ByteString, as_bytes, as_str

_URLLIB = "urllib.request", "urllib.parse", "urllib.error"

# The modules that are gone, and those that have their contents now.
RENAMED: dict[str, tuple[str, ...]] = {
    "BaseHTTPServer": ("http.server",),
    "ConfigParser": ("configparser",),
    "HTMLParser": ("html.parser",),
    "Queue": ("queue",),
    "SimpleHTTPServer": ("http.server",),
    "SocketServer": ("socketserver",),
    "StringIO": (),
    "Tkinter": ("tkinter",),
    "UserDict": ("collections",),
    "__builtin__": ("builtins",),
    "cPickle": ("pickle",),
    "cStringIO": (),
    "commands": ("subprocess",),
    "copy_reg": ("copyreg",),
    "exceptions": ("builtins",),
    "httplib": ("http.client",),
    "sets": (),
    "thread": ("_thread",),
    "tkFileDialog": ("tkinter.filedialog",),
    "tkMessageBox": ("tkinter.messagebox",),
    "urllib2": _URLLIB,
    "urlparse": ("urllib.parse",),
}


def _from_urllib(name: str) -> Callable[..., Any]:
    return lambda *arguments, **keywords: getattr(old_module("urllib2"), name)(*arguments, **keywords)


def _check_output(*arguments: Any, **keywords: Any) -> Any:
    return as_str(importlib.import_module("subprocess").check_output(*arguments, **keywords))


_STRING_METHODS = "lower", "upper", "strip", "lstrip", "rstrip", "split", "find", "rfind", "replace", "zfill", "count"

# What modules that still exist have lost.
ADDED_NAMES: dict[str, dict[str, Any]] = {
    "sys": {"maxint": sys.maxsize, "setdefaultencoding": lambda encoding: None, "exc_clear": lambda: None},
    "itertools": {
        "izip": zip,
        "imap": map,
        "ifilter": filter,
        "izip_longest": itertools.zip_longest,
        "ifilterfalse": itertools.filterfalse,
    },
    "string": {
        **{name: getattr(str, name) for name in _STRING_METHODS},
        "letters": string.ascii_letters,
        "lowercase": string.ascii_lowercase,
        "uppercase": string.ascii_uppercase,
        "atoi": int,
        "atol": int,
        "atof": float,
        "join": lambda words, sep=" ": sep.join(words),
        "maketrans": str.maketrans,
    },
    "types": {
        "BooleanType": bool,
        "DictType": dict,
        "FloatType": float,
        "IntType": int,
        "ListType": list,
        "StringType": str,
        "TupleType": tuple,
    },
    "urllib": {name: _from_urllib(name) for name in ("urlopen", "urlretrieve", "urlencode", "quote", "unquote")},
}

# Latin-1 leaves the bytes of Python 2's strings as they are, which pickled arrays need.
_PICKLE = {
    "load": lambda file: pickle.load(file.binary if isinstance(file, Stream) else file, encoding="latin1"),
    "loads": lambda data: pickle.loads(as_bytes(data), encoding="latin1"),
    "dumps": lambda *arguments, **keywords: ByteString(pickle.dumps(*arguments, **keywords)),
}
_CHANGED_NAMES: dict[str, dict[str, Any]] = {
    "math": {"floor": lambda x: float(math.floor(x)), "ceil": lambda x: float(math.ceil(x))},
    "pickle": _PICKLE,
    "cPickle": _PICKLE,
    "StringIO": {"StringIO": StringIO},
    "cStringIO": {"StringIO": StringIO},
    "sets": {"Set": set, "ImmutableSet": frozenset},
    "struct": {
        "pack": lambda layout, *values: ByteString(struct.pack(layout, *map(as_bytes, values))),
        "unpack": lambda layout, data: struct.unpack(layout, as_bytes(data)),
    },
    "subprocess": {"check_output": _check_output},
}
OLD_MODULES = frozenset([*RENAMED, *ADDED_NAMES, *_CHANGED_NAMES])


class _OldModule(ModuleType):
    """Has its own names, and else those of today's modules. Assignments reach the first of those."""

    def __init__(self, name: str, own: dict[str, Any], sources: list[ModuleType]) -> None:
        super().__init__(name)
        public = [name for source in sources for name in getattr(source, "__all__", vars(source)) if name[0] != "_"]
        vars(self).update(own, _sources=sources, __all__=[*public, *own])

    def __getattr__(self, name: str) -> Any:
        for source in self._sources:
            if hasattr(source, name):
                return getattr(source, name)
        raise AttributeError(f"module {self.__name__!r} has no attribute {name!r}")

    def __setattr__(self, name: str, value: Any) -> None:
        if name in vars(self) or not self._sources:
            super().__setattr__(name, value)
        else:
            setattr(self._sources[0], name, value)


@functools.cache
def old_module(name: str) -> ModuleType:
    sources = [importlib.import_module(source) for source in RENAMED.get(name, [name])]
    return _OldModule(name, ADDED_NAMES.get(name, {}) | _CHANGED_NAMES.get(name, {}), sources)


def exists(module: str) -> bool:
    """A folder without code, which Python 3 takes for a package, does not count."""
    if module in sys.modules:
        return True
    spec = importlib.util.find_spec(module)
    return spec is not None and spec.origin is not None
