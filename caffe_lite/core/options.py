"""Every option as one value, and how calls and environment variables make it up. docs/options.md has the table."""

import contextlib
import functools
import numbers
import operator
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, Literal, NamedTuple

from caffe_lite.core import dtypes
from caffe_lite.core.calibration import Calibration
from caffe_lite.core.dtypes import FLOAT32, DType
from caffe_lite.core.masks import c_integer
from caffe_lite.errors import CaffeError
from caffe_lite.support.cores import asked_threads, available_cores
from caffe_lite.support.locks import new_lock

Schedule = bool | Literal["auto"]

MODES = ("cpu", "gpu")
PRECISIONS = tuple(dtypes.BYTES)
MAX_THREADS = 256

_WORDS = {"false": False, "off": False, "no": False, "true": True, "on": True, "yes": True}


class Options(NamedTuple):
    """It is part of every plan's key."""

    threads: int
    mode: str = "cpu"
    device: int | str | None = None
    bypass: int = 0
    layers: tuple[str, ...] = ()  # to bypass, by name or glob
    accelerate_layers: tuple[str, ...] = ()  # if there are any, all others are bypassed
    schedule: Schedule = False
    placement: frozenset[tuple[str, str]] | None = None  # layers' names with their sides, in place of a schedule
    precisions: frozenset[tuple[str, DType]] = frozenset()  # those that the placement gives
    calibration: Calibration | None = None  # which int8 needs
    strict: bool = False
    log: int = 0
    precision: DType = FLOAT32
    direct_convolution: bool = False
    tune: bool = False
    variant: str = ""
    algorithm: str = ""
    skip_passes: tuple[str, ...] = ()


def on_or_off(value: object, what: str, valid: str = "0 or 1") -> bool:
    meaning = value
    if isinstance(value, str):
        text = value.strip().lower()
        meaning = bool(text.strip("0")) if text.isdecimal() else _WORDS.get(text, c_integer(text))
    if not isinstance(meaning, numbers.Integral):
        raise CaffeError(f"{what} must be {valid}; found {value!r}")
    return bool(meaning)


def one_of(valid: tuple[str, ...], value: Any, what: str) -> Any:
    if value not in valid:
        raise CaffeError(f"{what} must be one of {', '.join(valid)}; found {value!r}")
    return value


class Variable(NamedTuple):
    option: str
    name: str
    subject: str  # what messages call the option when a call sets it
    parse: Callable[[Any, str], Any]
    is_word: bool = False  # then its case does not matter
    asks_for_gpu: bool = False  # a value that is not off turns GPU mode on

    def of_call(self, value: object) -> Any:
        return self.parse(value, self.subject)

    def text(self) -> str:
        text = os.environ.get(self.name, "").strip()
        return text.lower() if self.is_word else text


def by_option(*variables: Variable) -> dict[str, Variable]:
    return {variable.option: variable for variable in variables}


# They are read whenever a stage is recorded, and win over calls, to steer a script that cannot be edited.
VARIABLES = by_option(
    Variable("mode", "CAFFE_LITE_MODE", "the mode", functools.partial(one_of, MODES), is_word=True),
    Variable("precision", "CAFFE_LITE_PRECISION", "the precision", functools.partial(one_of, PRECISIONS), is_word=True),
    Variable("device", "CAFFE_LITE_DEVICE", "the device", lambda device, what: device),
    Variable("variant", "CAFFE_LITE_OPENCL_VARIANT", "the variant", lambda name, what: name, is_word=True),
    Variable("direct_convolution", "DIRECTCONV", "direct convolution", on_or_off),
    Variable("tune", "CAFFE_LITE_TUNE", "tuning", on_or_off),
)
PLACEMENT_VARIABLE = "CAFFE_LITE_PLACEMENT"
PYTHON_LAYERS_VARIABLE = "CAFFE_LITE_PYTHON_LAYERS"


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
            read_variables(VARIABLES.values())
        given, own, resolved = _given, self.own, self._resolved
        if resolved is None or resolved[0] is not given or resolved[1] is not own:
            winners = {option: given.variables[option] for option in VARIABLES if option in given.variables}
            values = {"threads": _default_threads(), **given.calls, **given.variables, **own, **winners}
            resolved = self._resolved = given, own, Options(**values)
        return resolved[2]

    def current(self) -> Options:
        """With another look at the environment."""
        read_variables(VARIABLES.values())
        return self.options


process = Scope()
_given = Given({}, {}, {})
_lock = new_lock()


def read_variables(variables: Iterable[Variable]) -> None:
    with _lock:
        for variable in variables:
            _read_variable(variable)


def _read_variable(variable: Variable) -> None:
    global _given
    option, text = variable.option, variable.text()
    if text == _given.texts.get(option, ""):
        return
    calls, variables = dict(_given.calls), dict(_given.without([option]).variables)
    if text:
        variables[option] = variable.parse(text, variable.name)
    if variable.asks_for_gpu and variables.get(option):
        calls["mode"] = "gpu"
    _given = Given(calls, variables, {**_given.texts, option: text})


def set_for_process(option: str, value: object) -> None:
    global _given
    call = {option: VARIABLES[option].of_call(value) if option in VARIABLES else value}
    with _lock:
        _given = _given.joined(Given(call, {}, {}))


def set_over_variable(variable: Variable, value: object) -> None:
    """The call holds until the variable changes."""
    global _given
    option = variable.option
    call = Given({option: variable.of_call(value)}, {}, {option: variable.text()})
    with _lock:
        _given = _given.without([option]).joined(call)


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
        set_over_variable(VARIABLES[option], value)
        yield
    finally:
        restore()


def from_variable(option: str) -> Any:
    """The value that an option's variable insists on, or None."""
    read_variables([VARIABLES[option]])
    return _given.variables.get(option)


def allows_python_layers() -> bool:
    return on_or_off(os.environ.get(PYTHON_LAYERS_VARIABLE) or True, PYTHON_LAYERS_VARIABLE)


def get_precision() -> str:
    """One of "float32", "bfloat16", "float16" and "int8"."""
    return process.current().precision


def set_precision(name: str) -> None:
    """Ask for "bfloat16" on the CPU or "float16" on OpenCL, or "float32", in the layers that have none of their own.

    "int8" needs the scales that `Net.quantize` measures.
    """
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
