"""Loading a net under the flags that every command shares."""

import copy
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any, Literal

from caffe_lite import acl
from caffe_lite.acl.variables import VARIABLES
from caffe_lite.core import options
from caffe_lite.cpu.backend import CpuBackend
from caffe_lite.errors import CaffeError, did_you_mean
from caffe_lite.formats import CardFile
from caffe_lite.net import Arrays, Net, Source
from caffe_lite.proto.caffe_pb2 import TEST, NetParameter
from caffe_lite.support.files import PathLike
from caffe_lite.support.looking import only_looking
from caffe_lite.tools.cards import card_of

SCHEDULES: dict[str, Any] = {"off": False, "fixed": True, "auto": "auto"}
Shapes = Mapping[str | None, Sequence[int]]  # by input; None stands for the first


@dataclass(frozen=True)
class RunOptions:
    """How to run a net. What is None stays as the process has it. Can be pickled, for other processes."""

    mode: str | None = None
    device: int | str | None = None
    bypass: int | str | None = None
    bypass_layers: tuple[str, ...] = ()
    schedule: str | None = None  # a key of SCHEDULES
    placement: PathLike | None = None
    threads: int | None = None
    precision: str | None = None
    allow_python_layers: bool = True
    accelerate_layers: tuple[str, ...] = ()
    card: PathLike | Literal[False] | None = None  # in place of the one beside the weights; False for none

    @property
    def places_layers(self) -> bool:
        """Whether any flag says where layers run."""
        return bool(self._acl_flags() or self.placement)

    @property
    def narrows_the_cpu(self) -> bool:
        """Whether `precision` is one that the CPU has besides float32."""
        return self.precision in CpuBackend.narrow_dtypes

    @contextmanager
    def applied(self) -> Iterator[None]:
        """Set the process's flags for the length of a block. Those given here win over the environment."""
        flags = self._acl_flags()
        winners = {"mode": flags.get("mode"), "device": flags.get("device"), "precision": self.precision}
        with ExitStack() as stack:
            if self.threads is not None:
                stack.callback(options.restorer(["threads"]))
                options.set_num_threads(self.threads)
            for option, value in winners.items():
                if value is not None:
                    stack.enter_context(options.overruled(option, value))
            if flags:
                stack.enter_context(acl.flags(**flags))
            yield

    def variables(self) -> dict[str, str]:
        """The same options, checked, as the environment of another process."""
        with self.applied():
            values = self._acl_flags() | {"precision": self.precision}
        values |= {option: ",".join(value) for option, value in values.items() if isinstance(value, tuple | list)}
        named = {VARIABLES[option].name: value for option, value in values.items()}
        named["NUMBA_NUM_THREADS"] = self.threads
        named[options.PLACEMENT_VARIABLE] = self.placement and os.path.abspath(self.placement)
        named[options.PYTHON_LAYERS_VARIABLE] = None if self.allow_python_layers else 0
        return {name: str(value) for name, value in named.items() if value is not None}

    def _acl_flags(self) -> dict[str, Any]:
        """A flag that would do nothing in CPU mode turns GPU mode on, unless the mode is given."""
        device = int(self.device) if isinstance(self.device, str) and self.device.isdecimal() else self.device
        schedule = None if self.schedule is None else SCHEDULES[self.schedule]
        names_layers = self.bypass_layers or self.accelerate_layers
        needs_gpu = device is not None or self.bypass is not None or schedule or names_layers
        flags = {
            "device": device,
            "bypass": self.bypass,
            "layers": self.bypass_layers or None,
            "accelerate_layers": self.accelerate_layers or None,
            "schedule": schedule,
            "mode": self.mode or ("gpu" if needs_gpu else None),
        }
        return {name: value for name, value in flags.items() if value is not None}

    def card_file(self, weights: object) -> CardFile | None:
        if self.card is not None:
            return CardFile.named(self.card) if self.card else None
        return CardFile.beside(weights) if isinstance(weights, str | os.PathLike) else None

    def load(
        self,
        definition: Source | NetParameter,
        weights: Source | None = None,
        phase: int = TEST,
        level: int = 0,
        stages: Sequence[str] = (),
    ) -> Net:
        """A net with these options' own settings. Run it inside `applied()`."""
        net = Net(definition, phase, level, stages, weights, allow_python_layers=self.allow_python_layers)
        if any(layer.type == "MemoryData" for layer in net.internals.wiring.layers):
            fed = _with_inputs_for_memory_data(net.internals.wiring.definition)
            net = Net(fed, phase, level, stages, weights, allow_python_layers=self.allow_python_layers)
        if self.card is not None:
            net.internals.wiring.card_file = self.card_file(weights)
        if self.placement is not None:
            net.load_placement(self.placement)
        return net


def _with_inputs_for_memory_data(definition: NetParameter) -> NetParameter:
    """Only a script can feed a MemoryData layer, so an Input takes its place."""
    changed = copy.deepcopy(definition)
    for layer in changed.layer:
        if layer.type == "MemoryData":
            param, layer.type = layer.memory_data_param, "Input"
            shapes = [param.batch_size, param.channels, param.height, param.width], [param.batch_size]
            for shape in shapes[: len(layer.top)]:
                layer.input_param.shape.add(dim=shape)
    return changed


def input_name(net: Net, name: str | None = None) -> str:
    """The name, checked; without one, that of the net's first input."""
    if not net.inputs:
        raise CaffeError("the net has no Input layer: use the model's deploy prototxt")
    if name is not None and name not in net.inputs:
        raise CaffeError(f'there is no input "{name}"; the net has {", ".join(net.inputs)}')
    return name or net.inputs[0]


def by_input(shapes: Shapes, inputs: Sequence[str]) -> dict[str, Sequence[int]]:
    """Under checked names, for a net that is not built yet."""
    named = {name or next(iter(inputs), ""): shape for name, shape in shapes.items()}
    for name in named:
        if name not in inputs:
            raise CaffeError(f'there is no input "{name}"; the net has {", ".join(inputs) or "none"}')
    return named


def blob_names(net: Net, names: Sequence[str] = ()) -> list[str]:
    """The names, checked; without any, those of the net's outputs."""
    for name in names:
        if name not in net.blobs:
            raise CaffeError(f'there is no blob "{name}"{did_you_mean(name, net.blobs)}')
    return list(dict.fromkeys(names or net.outputs))


@contextmanager
def measuring(net: Net) -> Iterator[Arrays]:
    """For passes on the net's own blobs. No other thread's come between, no file is written, and the inputs are kept.

    It yields a copy of those, since a layer that works in place changes them.
    """
    with net.internals.executor.lock, only_looking():
        inputs = {name: net.blobs[name].read().copy() for name in net.inputs}
        try:
            yield inputs
        finally:
            put_back(net, inputs)


def put_back(net: Net, inputs: Arrays) -> None:
    """Not through `.data`, which would count as a user's filling them."""
    for name, values in inputs.items():
        blob = net.blobs[name]
        blob.storage.room(blob.count).array[: blob.count] = values.reshape(-1)[: blob.count]


def reshape_inputs(net: Net, shapes: Shapes) -> None:
    """The first input has the size in the model's card, unless it is given a shape."""
    size, image = card_of(net).input_size, net.blobs[net.inputs[0]] if net.inputs else None
    if size and image is not None and len(image.shape) == 4:
        image.reshape(*image.shape[:2], *size)
    for name, shape in shapes.items():
        net.blobs[input_name(net, name)].reshape(*shape)
    net.reshape()
