"""The calls that set and get the flags: for the process, and for each net that overrides it."""

import contextlib
import fnmatch
import functools
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

from caffe_lite.acl import variables
from caffe_lite.acl.device import advise_cpu_mode, device_or_warn, set_device
from caffe_lite.acl.placement_file import SavedPlacement
from caffe_lite.acl.variables import Mask, Patterns
from caffe_lite.core import options
from caffe_lite.core.calibration import Calibration
from caffe_lite.core.options import Options, Schedule
from caffe_lite.cpu.backend import CpuBackend
from caffe_lite.errors import CaffeError, did_you_mean
from caffe_lite.plan.passes import PASSES

_FLAGS = "mode", "bypass", "layers", "accelerate_layers", "schedule", "strict", "log", "algorithm", "skip_passes"
_BY_NAME = {"layers": "bypass", "accelerate_layers": "accelerate"}  # the options that name layers, and to what end


def matching_pattern(name: str, patterns: Iterable[str]) -> str | None:
    """The first name or glob that matches."""
    return next((pattern for pattern in patterns if name == pattern or fnmatch.fnmatchcase(name, pattern)), None)


def _require_matches(option: str, patterns: Iterable[str], names: Sequence[str]) -> None:
    for pattern in patterns:
        if not any(matching_pattern(name, [pattern]) is not None for name in names):
            raise CaffeError(
                f'no layer to {_BY_NAME[option]} matches "{pattern}". '
                f"The layers are {', '.join(dict.fromkeys(names))}{did_you_mean(pattern, names)}"
            )


def _checked_algorithm(name: str | None) -> str | None:
    known = tuple(algorithm.name for algorithm in CpuBackend.algorithms)  # the device's are among these
    return name and options.one_of(known, name, "the algorithm")


def _checked_passes(names: Patterns | None) -> tuple[str, ...] | None:
    if names is None:
        return None
    known = tuple(rewrite.__name__ for rewrite in PASSES)
    return tuple(options.one_of(known, name, "a pass") for name in variables.patterns(names, "skip_passes"))


class Flags:
    """The setters and getters that the process and its nets have in common."""

    scope: options.Scope

    def _set(self, option: str, value: object) -> None:
        raise NotImplementedError

    def _current(self) -> Options:
        return self.scope.current()

    def _restorer(self) -> Callable[[], None]:
        """A function that puts the flags back as they are now."""
        raise NotImplementedError

    def set_mode_cpu(self) -> None:
        """Run every layer on the CPU. This is the default."""
        self._set("mode", "cpu")

    def set_mode_gpu(self) -> None:
        """Run on OpenCL every layer that no other flag sends to the CPU."""
        self._enter_gpu_mode()
        if self.get_mode() == "gpu" and options.from_variable("mode") is None:
            advise_cpu_mode()

    def _enter_gpu_mode(self) -> None:
        self._set("mode", "gpu")
        if options.from_variable("mode") != "cpu":
            device_or_warn()

    def set_bypass(self, mask: Mask) -> None:
        """Keep classes of layers on the CPU: `0x14c`, `"0x14c"`, `"conv,fc"` or `Bypass.CONV | Bypass.FC`."""
        self._set("bypass", mask)

    def set_bypass_layers(self, layers: Patterns) -> None:
        """Keep layers on the CPU by name or glob: a list, or one string with commas."""
        self._set("layers", layers)

    def set_accelerate_layers(self, layers: Patterns) -> None:
        """Run only these layers on OpenCL, by name or glob, and turn GPU mode on. An empty list allows all again."""
        self._set("accelerate_layers", layers)
        if self.get_accelerate_layers():
            self._enter_gpu_mode()

    def set_schedule(self, schedule: Schedule | int | str = True) -> None:
        """True for CaffeOnACL's fixed rules, "auto" to measure, False for neither. The first two turn GPU mode on."""
        self._set("schedule", schedule)
        if self.get_schedule():
            self._enter_gpu_mode()

    def set_precision(self, name: str) -> None:
        """Like `caffe.set_precision`. It does not reach the layers that have a precision of their own."""
        self._set("precision", name)

    def set_strict(self, strict: bool = True) -> None:
        """Raise DeviceError when the device fails a layer, instead of running the layer on the CPU."""
        self._set("strict", strict)

    def set_log(self, mask: Mask) -> None:
        """Print times on every pass, as LOGACL does."""
        self._set("log", mask)

    def get_mode(self) -> str:
        """Either "cpu" or "gpu"."""
        return self._current().mode

    def get_bypass(self) -> int:
        """The mask of the classes that stay on the CPU."""
        return self._current().bypass

    def get_bypass_layers(self) -> tuple[str, ...]:
        """The names and globs of the layers that stay on the CPU."""
        return self._current().layers

    def get_accelerate_layers(self) -> tuple[str, ...]:
        """The names and globs of the only layers that may run on OpenCL. Without any, all may."""
        return self._current().accelerate_layers

    def get_precision(self) -> str:
        """That of the layers that have none of their own."""
        return self._current().precision

    def get_schedule(self) -> Schedule:
        """True, False or "auto"."""
        return self._current().schedule

    def get_strict(self) -> bool:
        """Whether a failure of the device is raised."""
        return self._current().strict

    def get_log(self) -> int:
        """The mask that LOGACL or `set_log` gave."""
        return self._current().log

    @contextlib.contextmanager
    def flags(
        self, *, mode: str | None = None, bypass: Mask | None = None, layers: Patterns | None = None,
        schedule: Schedule | int | str | None = None, strict: bool | None = None, log: Mask | None = None,
        device: int | str | None = None, algorithm: str | None = None, skip_passes: Patterns | None = None,
        accelerate_layers: Patterns | None = None, precision: str | None = None,
    ) -> Iterator[None]:  # fmt: skip
        """Set some flags for the length of a `with` block. All flags return to what they were when it ends.

        `device` is always the process's, since all nets share one.
        """
        given = {"bypass": bypass, "layers": layers, "schedule": schedule, "strict": strict, "log": log, "mode": mode}
        given |= {"algorithm": _checked_algorithm(algorithm), "skip_passes": _checked_passes(skip_passes)}
        given |= {"accelerate_layers": accelerate_layers, "precision": precision}
        with contextlib.ExitStack() as stack:
            stack.callback(self._restorer())
            if device is not None:
                stack.callback(options.restorer(["device"]))
                set_device(device)
            if precision is not None and self is process:
                stack.callback(options.restorer(["precision"]))
            for option, value in given.items():
                if value is not None:
                    self._set(option, value)
            is_scheduled = schedule is not None and self.get_schedule()
            is_accelerated = accelerate_layers is not None and self.get_accelerate_layers()
            if mode == "gpu" or (mode is None and (is_scheduled or is_accelerated)):
                self._enter_gpu_mode()
            yield


class ProcessFlags(Flags):
    scope = options.process

    def __init__(self) -> None:
        self.nets: weakref.WeakSet[NetFlags] = weakref.WeakSet()
        self._checked: dict[str, tuple[str, ...]] = {}

    def check_layer_names(self) -> None:
        """A process may run several nets, so a name need only match a layer in one of them."""
        for option in _BY_NAME:
            patterns = getattr(self.scope.options, option)
            if patterns and patterns is not self._checked.get(option):
                _require_matches(option, patterns, [name for net in self.nets for name in net.layer_names])
                self._checked[option] = patterns

    def _current(self) -> Options:
        variables.read_all()
        return self.scope.options

    def _set(self, option: str, value: object) -> None:
        variables.set_for_process(option, value)

    def _restorer(self) -> Callable[[], None]:
        variables.read_all()
        return options.restorer(_FLAGS)


process = ProcessFlags()


class NetFlags(Flags):
    """`net.acl`. A flag that was set here holds for this net; the others follow the process."""

    def __init__(self, layer_names: Sequence[str]) -> None:
        self.scope = options.Scope()
        self.layer_names = layer_names
        variables.read_all()
        process.nets.add(self)

    def reset(self) -> None:
        """Follow the process in everything again, and forget a loaded placement and what `quantize` chose."""
        self.adopt({})

    def own(self) -> dict[str, Any]:
        """The flags that were set here, for `adopt` of a copy of the net."""
        return {option: dict(value) if option == "placement" else value for option, value in self.scope.own.items()}

    def adopt(self, values: Mapping[str, Any]) -> None:
        self.scope.own = {
            option: frozenset(value.items()) if option == "placement" else value for option, value in values.items()
        }

    def use_precisions(self, precisions: Mapping[str, str], calibration: Calibration | None) -> None:
        self.adopt(self.own() | {"precisions": frozenset(precisions.items()), "calibration": calibration})

    def use_placement(self, placement: SavedPlacement) -> None:
        self.use_precisions(placement.precisions, placement.calibration)
        self.adopt(self.own() | {"placement": placement.sides})
        if "opencl" in placement.sides.values():
            self._enter_gpu_mode()

    def _set(self, option: str, value: Any) -> None:
        if option in _BY_NAME:
            value = variables.parsed(option, [value] if value in self.layer_names else value)
            _require_matches(option, value, self.layer_names)
        own = self.own() | {option: variables.parsed(option, value)}
        if option == "schedule":
            own.pop("placement", None)
        self.adopt(own)

    def _restorer(self) -> Callable[[], None]:
        return functools.partial(self.adopt, self.own())
