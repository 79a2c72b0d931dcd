"""The options that only the OpenCL path has: how their values are written, and their environment variables."""

import numbers
import re
from collections.abc import Callable, Iterable, Mapping
from enum import IntFlag
from typing import Any

from caffe_lite.acl import layers
from caffe_lite.core import options, registry
from caffe_lite.core.masks import EVERYTHING, Bypass, Log, c_integer, log_bit
from caffe_lite.core.options import Variable, on_or_off
from caffe_lite.errors import CaffeError, did_you_mean

Mask = int | str | Iterable[int | str]
Patterns = str | Iterable[str]


def patterns(value: Patterns, what: str) -> tuple[str, ...]:
    if isinstance(value, str):
        return tuple(filter(None, map(str.strip, value.split(","))))
    found = tuple(value) if isinstance(value, Iterable) else (value,)
    if not all(isinstance(pattern, str) for pattern in found):
        raise CaffeError(f"{what} must be names or globs such as 'conv*'; found {value!r}")
    return found


def _schedule(value: object, what: str) -> options.Schedule:
    if isinstance(value, str) and value.strip().lower() == "auto":
        return "auto"
    return on_or_off(value, what, "0 (none), 1 (CaffeOnACL's fixed rules) or auto (measured)")


def _type_names() -> dict[str, int]:
    """The class of each type of layer."""
    layers.load_all()
    bits = {name.lower(): getattr(creator, "bypass_bit", 0) for name, creator in registry.creators.items()}
    return {name: int(bit) for name, bit in bits.items() if bit}


def _names(bits: type[IntFlag]) -> dict[str, int]:
    return {name.lower(): int(bit) for name, bit in bits.__members__.items()}


def _parse(what: str, mask: Mask, listed: Mapping[str, int], bit_of_class: Callable[[int], int]) -> int:
    names = listed = {**listed, "all": EVERYTHING, "none": 0}
    parts = re.findall(r"[^\s,|]+", mask) if isinstance(mask, str) else mask if isinstance(mask, Iterable) else [mask]
    total = 0
    for part in parts:
        if isinstance(part, str) and part.lower() not in names and c_integer(part) is None:
            names = {name: bit_of_class(bit) for name, bit in _type_names().items()} | listed
        value = names.get(part.lower(), c_integer(part)) if isinstance(part, str) else part
        if not isinstance(value, numbers.Integral):
            raise CaffeError(
                f"{what} takes a number such as 0x14c, or names from {', '.join(listed)}; "
                f"found {part!r}{did_you_mean(str(part), names)}"
            )
        total |= int(value) & EVERYTHING
    return total


def _bypass_mask(mask: Mask, what: str) -> int:
    return _parse(what, mask, _names(Bypass), int)


def _log_mask(mask: Mask, what: str) -> int:
    classes = {name: log_bit(bit) for name, bit in _names(Bypass).items()}
    return _parse(what, mask, _names(Log) | classes, log_bit)


# They are read when a net is built. Of one of these and a call, the later holds.
_OWN = options.by_option(
    Variable("bypass", "BYPASSACL", "the bypass mask", _bypass_mask),
    Variable("layers", "CAFFE_LITE_BYPASS_LAYERS", "the layers to bypass", patterns),
    Variable(
        "accelerate_layers", "CAFFE_LITE_ACCELERATE_LAYERS", "the layers to accelerate", patterns, asks_for_gpu=True
    ),
    Variable("schedule", "ENABLESCHEDULE", "the schedule", _schedule, asks_for_gpu=True),
    Variable("strict", "CAFFE_LITE_STRICT", "strict", on_or_off),
    Variable("log", "LOGACL", "the log mask", _log_mask),
)
VARIABLES = options.VARIABLES | _OWN


def read_all() -> None:
    options.read_variables(VARIABLES.values())


def parsed(option: str, value: object) -> Any:
    """The value that a call gave, as Options holds it."""
    return VARIABLES[option].of_call(value) if option in VARIABLES else value


def set_for_process(option: str, value: object) -> None:
    if option in _OWN:
        options.set_over_variable(_OWN[option], value)
    else:
        options.set_for_process(option, value)
