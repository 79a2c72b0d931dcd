"""The flags that place layers: one set for the process, and one for each net that overrides it."""

import contextlib
import fnmatch
import functools
import numbers
import os
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, Literal, NamedTuple

from caffe_lite.acl import bits
from caffe_lite.acl.bits import Mask
from caffe_lite.acl.device import device_or_warn, using_device
from caffe_lite.core import changes, settings
from caffe_lite.errors import CaffeError, did_you_mean

Schedule = bool | Literal["auto"]
Patterns = str | Iterable[str]

_WORDS = {"false": False, "off": False, "no": False, "true": True, "on": True, "yes": True}


def _switch(value: object, what: str, valid: str = "0 or 1") -> bool:
    meaning = _WORDS.get(value.strip().lower(), bits.c_integer(value)) if isinstance(value, str) else value
    if not isinstance(meaning, numbers.Integral):
        raise CaffeError(f"{what} must be {valid}; found {value!r}")
    return bool(meaning)


def _schedule(value: object, what: str) -> Schedule:
    if isinstance(value, str) and value.strip().lower() == "auto":
        return "auto"
    return _switch(value, what, "0 (none), 1 (CaffeOnACL's fixed rules) or auto (measured)")


def _patterns(value: Patterns, what: str) -> tuple[str, ...]:
    if isinstance(value, str):
        return tuple(filter(None, map(str.strip, value.split(","))))
    patterns = tuple(value) if isinstance(value, Iterable) else (value,)
    if not all(isinstance(pattern, str) for pattern in patterns):
        raise CaffeError(f"{what} must be names of layers or globs such as 'conv*'; found {value!r}")
    return patterns


def _matches(name: str, pattern: str) -> bool:
    return name == pattern or fnmatch.fnmatchcase(name, pattern)


def require_matches(patterns: Iterable[str], names: Sequence[str]) -> None:
    for pattern in patterns:
        if not any(_matches(name, pattern) for name in names):
            raise CaffeError(
                f'no layer to bypass matches "{pattern}". The layers are {", ".join(dict.fromkeys(names))}'
                f"{did_you_mean(pattern, names)}"
            )


class _Option(NamedTuple):
    variable: str
    called: str  # in messages about a call
    parse: Callable[[Any, str], Any]
    default: object


_OPTIONS = {
    "bypass": _Option("BYPASSACL", "the bypass mask", bits.bypass_mask, 0),
    "layers": _Option("CAFFE_LITE_BYPASS_LAYERS", "the layers to bypass", _patterns, ()),
    "schedule": _Option("ENABLESCHEDULE", "the schedule", _schedule, False),
    "strict": _Option("CAFFE_LITE_STRICT", "strict", _switch, False),
    "log": _Option("LOGACL", "the log mask", bits.log_mask, 0),
}


class Flags:
    """The setters and getters that the process and its nets have in common."""

    def __init__(self) -> None:
        self._values: dict[str, Any] = {}

    def _get(self, name: str) -> Any:
        raise NotImplementedError

    def _set(self, name: str, value: object) -> None:
        self._values[name] = _OPTIONS[name].parse(value, _OPTIONS[name].called)
        changes.note()

    def _set_mode(self, mode: str) -> None:
        raise NotImplementedError

    def _restorer(self) -> Callable[[], None]:
        """A function that puts the flags back as they are now."""
        raise NotImplementedError

    def set_mode_cpu(self) -> None:
        """Run every layer on the CPU. This is the default."""
        self._set_mode("cpu")

    def set_mode_gpu(self) -> None:
        """Run on OpenCL every layer that no other flag sends to the CPU."""
        self._set_mode("gpu")
        if settings.forced_mode() != "cpu":
            device_or_warn()

    def set_bypass(self, mask: Mask) -> None:
        """Keep classes of layers on the CPU: `0x14c`, `"0x14c"`, `"conv,fc"` or `Bypass.CONV | Bypass.FC`."""
        self._set("bypass", mask)

    def set_bypass_layers(self, layers: Patterns) -> None:
        """Keep layers on the CPU by name or glob: a list, or one string with commas."""
        self._set("layers", layers)

    def set_schedule(self, schedule: Schedule | int | str = True) -> None:
        """True for CaffeOnACL's fixed rules, "auto" to measure, False for neither. The first two turn GPU mode on."""
        self._set("schedule", schedule)
        if self._values["schedule"]:
            self.set_mode_gpu()

    def set_strict(self, strict: bool = True) -> None:
        """Raise DeviceError when the device fails a layer, instead of running the layer on the CPU."""
        self._set("strict", strict)

    def set_log(self, mask: Mask) -> None:
        """Print times on every pass, as LOGACL does."""
        self._set("log", mask)

    def get_mode(self) -> str:
        mode: str = settings.forced_mode() or self._get("mode")
        return mode

    def get_bypass(self) -> int:
        return int(self._get("bypass"))

    def get_bypass_layers(self) -> tuple[str, ...]:
        return tuple(self._get("layers"))

    def get_schedule(self) -> Schedule:
        schedule: Schedule = self._get("schedule")
        return schedule

    def get_strict(self) -> bool:
        return bool(self._get("strict"))

    def get_log(self) -> int:
        return int(self._get("log"))

    @contextlib.contextmanager
    def flags(
        self, *, mode: str | None = None, bypass: Mask | None = None, layers: Patterns | None = None,
        schedule: Schedule | int | str | None = None, strict: bool | None = None, log: Mask | None = None,
        device: int | str | None = None,
    ) -> Iterator[None]:  # fmt: skip
        """Set some flags for the length of a `with` block. All flags return to what they were when it ends.

        `device` is always the process's, since all nets share one.
        """
        if mode not in (None, *settings.MODES):
            raise CaffeError(f"the mode must be one of {', '.join(settings.MODES)}; found {mode!r}")
        given = {"bypass": bypass, "layers": layers, "schedule": schedule, "strict": strict, "log": log}
        with contextlib.ExitStack() as stack:
            stack.callback(self._restorer())
            if device is not None:
                stack.enter_context(using_device(device))
            for name, value in given.items():
                if value is not None:
                    self._set(name, value)
            if mode == "cpu":
                self.set_mode_cpu()
            elif mode == "gpu" or (schedule is not None and self._values["schedule"]):
                self.set_mode_gpu()
            yield

    def pattern_for(self, layer: str) -> str | None:
        """The name or glob that bypasses this layer, if one does."""
        return next((pattern for pattern in self.get_bypass_layers() if _matches(layer, pattern)), None)

    def masks(self, bit: int) -> bool:
        mask = self.get_bypass()
        return bool(mask & bit) or mask in (bits.MANUALS_EVERYTHING, bits.EVERYTHING)

    @property
    def loaded_placement(self) -> Mapping[str, str] | None:
        """Sides by layer name, which take the place of a schedule."""
        placement: Mapping[str, str] | None = self._values.get("placement")
        return placement


class ProcessFlags(Flags):
    """Of a call and an environment variable, the later one holds. Variables are read when a net is built."""

    def __init__(self) -> None:
        super().__init__()
        self._typed: dict[str, str] = {}  # each variable's text when it was last read
        self._from_environment: dict[str, Any] = {}
        self._matched: set[str] = set()
        self.nets: weakref.WeakSet[NetFlags] = weakref.WeakSet()

    def read_environment(self) -> None:
        for name, option in _OPTIONS.items():
            text = os.environ.get(option.variable, "").strip()
            if text == self._typed.get(name, ""):
                continue
            if text:
                self._from_environment[name] = option.parse(text, option.variable)
            else:
                self._from_environment.pop(name, None)
            self._typed[name] = text
            if name == "schedule" and self._from_environment.get(name):
                settings.set_mode("gpu")
            changes.note()

    def check_layer_names(self) -> None:
        """A process may run several nets, so a name need only match a layer in one of them."""
        if unchecked := [pattern for pattern in self.in_force("layers") if pattern not in self._matched]:
            require_matches(unchecked, [name for net in self.nets for name in net.layer_names])
            self._matched.update(unchecked)

    def in_force(self, name: str) -> Any:
        if name == "mode":
            return settings.mode()
        return self._from_environment.get(name, self._values.get(name, _OPTIONS[name].default))

    def _get(self, name: str) -> Any:
        self.read_environment()
        return self.in_force(name)

    def _set(self, name: str, value: object) -> None:
        super()._set(name, value)
        self._typed[name] = os.environ.get(_OPTIONS[name].variable, "").strip()
        self._from_environment.pop(name, None)
        self._matched.clear()

    def _set_mode(self, mode: str) -> None:
        settings.set_mode(mode)

    def _restorer(self) -> Callable[[], None]:
        self.read_environment()
        mode, before = settings.chosen_mode(), (dict(self._values), dict(self._typed), dict(self._from_environment))

        def restore() -> None:
            self._values, self._typed, self._from_environment = before
            settings.set_mode(mode)

        return restore


process = ProcessFlags()


class NetFlags(Flags):
    """`net.acl`. A flag that was set here holds for this net; the others follow the process."""

    def __init__(self, layer_names: Sequence[str]) -> None:
        super().__init__()
        self.layer_names = layer_names
        process.read_environment()
        process.nets.add(self)

    def reset(self) -> None:
        """Follow the process in everything again, and forget a loaded placement."""
        self.adopt({})

    def own(self) -> dict[str, Any]:
        """The flags that were set here, for `adopt` of a copy of the net."""
        return dict(self._values)

    def adopt(self, values: Mapping[str, Any]) -> None:
        self._values = dict(values)
        changes.note()

    def use_placement(self, sides: Mapping[str, str]) -> None:
        self._values["placement"] = dict(sides)
        changes.note()
        if "opencl" in sides.values():
            self.set_mode_gpu()

    def _get(self, name: str) -> Any:
        return self._values[name] if name in self._values else process.in_force(name)

    def _set(self, name: str, value: Any) -> None:
        if name == "layers":
            value = _patterns([value] if value in self.layer_names else value, _OPTIONS[name].called)
            require_matches(value, self.layer_names)
        super()._set(name, value)
        if name == "schedule":
            self._values.pop("placement", None)

    def _set_mode(self, mode: str) -> None:
        self._values["mode"] = mode
        changes.note()

    def _restorer(self) -> Callable[[], None]:
        return functools.partial(self.adopt, self.own())
