"""What Python 3 once had."""

import importlib
import math
from collections import namedtuple
from typing import Any

_ArgSpec = namedtuple("_ArgSpec", "args varargs keywords defaults")


def _collections(collections: Any) -> dict[str, Any]:
    abstract = importlib.import_module("collections.abc")
    return {name: getattr(abstract, name) for name in abstract.__all__ if name in vars(abstract)}


def _fork_by_default(context: Any) -> None:
    """Until 3.14, workers on Linux inherited the script's globals. `set_start_method` would bar a later call."""
    if context._default_context._default_context.get_start_method() == "forkserver":
        context._default_context._default_context = context._default_context.get_context("fork")


REPAIRS = {"multiprocessing.context": _fork_by_default}
NAMES = {
    "base64": lambda base64: {"encodestring": base64.encodebytes, "decodestring": base64.decodebytes},
    "collections": _collections,
    "configparser": lambda configparser: {"SafeConfigParser": configparser.ConfigParser},
    "fractions": lambda fractions: {"gcd": math.gcd},
    "inspect": lambda inspect: {"getargspec": lambda function: _ArgSpec(*inspect.getfullargspec(function)[:4])},
    "os": lambda os: {"getcwdu": os.getcwd, "errno": importlib.import_module("errno")},
    "time": lambda time: {"clock": time.perf_counter},
}
