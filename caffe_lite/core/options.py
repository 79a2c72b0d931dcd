"""Every option as one value, and how calls and environment variables make it up. docs/options.md has the table."""

import contextlib
import functools
import numbers
import operator
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, Literal, NamedTuple

from caffe_lite.core import masks
from caffe_lite.errors import CaffeError
from caffe_lite.support.cores import asked_threads, available_cores
from caffe_lite.support.locks import new_lock

Schedule = bool | Literal["auto"]
Patterns = str | Iterable[str]

MODES = ("cpu", "gpu")
PRECISIONS = ("float32", "bfloat16", "float16")
MAX_THREADS = 256

_WORDS = {"false": False, "off": False, "no": False, "true": True, "on": True, "yes": True}


class Options(NamedTuple):
    """It is part of every plan's key."""

    threads: int
    mode: str = "cpu"
    device: int | str | None = None
    bypass: int = 0
    layers: tuple[str, ...] = ()  # to bypass, by name or glob
    schedule: Schedule = False
    placement: frozenset[tuple[str, str]] | None = None  # layers' names with their sides, in place of a schedule
    strict: bool = False
    log: int = 0
    precision: str = "float32"
    direct_convolution: bool = False
    tune: bool = False
    variant: str = ""
    algorithm: str = ""
    skip_passes: tuple[str, ...] = ()


def on_or_off(value: object, what: str, valid: str = "0 or 1") -> bool:
    meaning = value
    if isinstance(value, str):
        text = value.strip().lower()
        meaning = bool(text.strip("0")) if text.isdecimal() else _WORDS.get(text, masks.c_integer(text))
    if not isinstance(meaning, numbers.Integral):
        raise CaffeError(f"{what} must be {valid}; found {value!r}")
    return bool(meaning)


def one_of(valid: tuple[str, ...], value: str, what: str) -> str:
    if value not in valid:
        raise CaffeError(f"{what} must be one of {', '.join(valid)}; found {value!r}")
    return value


def patterns(value: Patterns, what: str) -> tuple[str, ...]:
    if isinstance(value, str):
        return tuple(filter(None, map(str.strip, value.split(","))))
    found = tuple(value) if isinstance(value, Iterable) else (value,)
    if not all(isinstance(pattern, str) for pattern in found):
        raise CaffeError(f"{what} must be names or globs such as 'conv*'; found {value!r}")
    return found


def _schedule(value: object, what: str) -> Schedule:
    if isinstance(value, str) and value.strip().lower() == "auto":
        return "auto"
    return on_or_off(value, what, "0 (none), 1 (CaffeOnACL's fixed rules) or auto (measured)")


class Variable(NamedTuple):
    name: str
    subject: str  # what messages call the option when a call sets it
    parse: Callable[[Any, str], Any]
    always_wins: bool = False  # over calls, to steer a script that cannot be edited. Else the later one holds.
    is_word: bool = False  # then its case does not matter


VARIABLES = {
    "mode": Variable("CAFFE_LITE_MODE", "the mode", functools.partial(one_of, MODES), True, True),
    "precision": Variable("CAFFE_LITE_PRECISION", "the precision", functools.partial(one_of, PRECISIONS), True, True),
    "device": Variable("CAFFE_LITE_DEVICE", "the device", lambda device, what: device, True),
    "variant": Variable("CAFFE_LITE_OPENCL_VARIANT", "the variant", lambda name, what: name, True, True),
    "direct_convolution": Variable("DIRECTCONV", "direct convolution", on_or_off, True),
    "tune": Variable("CAFFE_LITE_TUNE", "tuning", on_or_off),
    "bypass": Variable("BYPASSACL", "the bypass mask", masks.bypass_mask),
    "layers": Variable("CAFFE_LITE_BYPASS_LAYERS", "the layers to bypass", patterns),
    "schedule": Variable("ENABLESCHEDULE", "the schedule", _schedule),
    "strict": Variable("CAFFE_LITE_STRICT", "strict", on_or_off),
    "log": Variable("LOGACL", "the log mask", masks.log_mask),
}
PLACEMENT_VARIABLE = "CAFFE_LITE_PLACEMENT"
PYTHON_LAYERS_VARIABLE = "CAFFE_LITE_PYTHON_LAYERS"
_WINNERS = [option for option, variable in VARIABLES.items() if variable.always_wins]
_READ_WHEN_RECORDING = [*_WINNERS, "tune"]  # the others are read when a net is built


def parsed(option: str, value: object) -> Any:
    """The value that a call gave, as Options holds it."""
    variable = VARIABLES.get(option)
    return variable.parse(value, variable.subject) if variable else value


class Given(NamedTuple):
    """What the process was told, by option. It is replaced whole, and never altered."""

    calls: Mapping[str, Any]
    variables: Mapping[str, Any]  # those in force
    texts: Mapping[str, str]  # each variable when it was last read

    def without(self, options: Iterable[str]) -> "Given":
        return Given(*({name: part[name] for name in part.keys() - set(options)} for part in self))

    def joined(self, other: "Given") -> "Given":
        return Given(*({**ours, **theirs} for ours, theirs in zip(self, other)))


class Scope:
    """The options as one net sees them: its `own`, and else the process's."""

    def __init__(self) -> None:
        self.own: Mapping[str, Any] = {}  # replaced whole
        self._resolved: tuple[Given, object, Options] | None = None

    @property
    def options(self) -> Options:
        """With the variables as they were last read."""
        if self._resolved is None:
            read_variables(_READ_WHEN_RECORDING)
        given, own, resolved = _given, self.own, self._resolved
        if resolved is None or resolved[0] is not given or resolved[1] is not own:
            winners = {option: given.variables[option] for option in _WINNERS if option in given.variables}
            values = {"threads": _default_threads(), **given.calls, **given.variables, **own, **winners}
            resolved = self._resolved = given, own, Options(**values)
        return resolved[2]

    def current(self) -> Options:
        """With another look at the environment."""
        read_variables(VARIABLES if self is process else _READ_WHEN_RECORDING)
        return self.options


process = Scope()
_given = Given({}, {}, {})
_lock = new_lock()


def _text_of(option: str) -> str:
    text = os.environ.get(VARIABLES[option].name, "").strip()
    return text.lower() if VARIABLES[option].is_word else text


def read_variables(options: Iterable[str] = VARIABLES) -> None:
    with _lock:
        for option in options:
            _read_variable(option)


def _read_variable(option: str) -> None:
    global _given
    text = _text_of(option)
    if text == _given.texts.get(option, ""):
        return
    calls, variables = dict(_given.calls), dict(_given.without([option]).variables)
    if text:
        variables[option] = VARIABLES[option].parse(text, VARIABLES[option].name)
    if option == "schedule" and variables.get(option):  # as in CaffeOnACL
        calls["mode"] = "gpu"
    _given = Given(calls, variables, {**_given.texts, option: text})


def set_for_process(option: str, value: object) -> None:
    _set(option, value, beats_variable=option in VARIABLES and option not in _WINNERS)


def _set(option: str, value: object, beats_variable: bool) -> None:
    global _given
    call = {option: parsed(option, value)}
    with _lock:
        if beats_variable:
            _given = _given.without([option]).joined(Given(call, {}, {option: _text_of(option)}))
        else:
            _given = _given.joined(Given(call, {}, {}))


def restorer(options: Iterable[str]) -> Callable[[], None]:
    """A function that puts these options of the process back as they are now."""
    names = set(options)
    before = _given.without(set(Options._fields) - names)

    def restore() -> None:
        global _given
        with _lock:
            _given = _given.without(names).joined(before)

    return restore


@contextlib.contextmanager
def overruled(option: str, value: object) -> Iterator[None]:
    """For the command line, which wins even over the variables that win over calls."""
    restore = restorer([option])
    try:
        _set(option, value, beats_variable=True)
        yield
    finally:
        restore()


def from_variable(option: str) -> Any:
    """The value that an option's variable insists on, or None."""
    read_variables([option])
    return _given.variables.get(option)


def allows_python_layers() -> bool:
    return on_or_off(os.environ.get(PYTHON_LAYERS_VARIABLE) or True, PYTHON_LAYERS_VARIABLE)


def get_precision() -> str:
    """One of "float32", "bfloat16" and "float16"."""
    read_variables(["precision"])
    return process.options.precision


def set_precision(name: str) -> None:
    """Allow "bfloat16" on the CPU or "float16" on OpenCL, or return to "float32"."""
    set_for_process("precision", name)


def get_num_threads() -> int:
    """How many threads a pass may use on the CPU."""
    return int(_given.calls.get("threads") or _default_threads())


def set_num_threads(count: int) -> None:
    """How many threads a pass may use on the CPU, the calling one included."""
    if not 1 <= operator.index(count) <= MAX_THREADS:
        raise ValueError(f"the number of threads must be from 1 to {MAX_THREADS}, found {count}")
    set_for_process("threads", int(count))


@functools.cache
def _default_threads() -> int:
    return min(asked_threads() or available_cores(), MAX_THREADS)
