"""The values that a parameter has until weights are loaded."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from caffe_lite.core import randomness
from caffe_lite.core.moments import now
from caffe_lite.core.storage import Storage
from caffe_lite.errors import CaffeError, did_you_mean
from caffe_lite.proto.caffe_pb2 import FillerParameter
from caffe_lite.support.locks import Lock
from caffe_lite.support.memory import same_bits
from caffe_lite.support.shapes import Shape

Draw = Callable[[FillerParameter, Shape, "np.random.Generator"], np.ndarray]


_ZEROS = FillerParameter()


def constant(value: float) -> FillerParameter:
    return FillerParameter(value=value)


def _fan(param: FillerParameter, shape: Shape) -> float:
    outputs, inputs = (*shape, 1, 1)[:2]
    fan_in, fan_out = math.prod(shape) / outputs, math.prod(shape) / inputs
    return {param.FAN_IN: fan_in, param.FAN_OUT: fan_out}.get(param.variance_norm, (fan_in + fan_out) / 2)


def _uniform(param: FillerParameter, shape: Shape, rng: "np.random.Generator") -> np.ndarray:
    return rng.random(shape, np.float32) * (param.max - param.min) + param.min


def _gaussian(param: FillerParameter, shape: Shape, rng: "np.random.Generator") -> np.ndarray:
    values = rng.standard_normal(shape, np.float32) * param.std + param.mean
    return values if param.sparse < 0 else values * (rng.random(shape, np.float32) < param.sparse / (*shape, 1)[0])


def _positive_unitball(param: FillerParameter, shape: Shape, rng: "np.random.Generator") -> np.ndarray:
    values = rng.random(shape, np.float32).reshape((*shape, 1)[0], -1)
    return values / values.sum(axis=1, keepdims=True)


def _xavier(param: FillerParameter, shape: Shape, rng: "np.random.Generator") -> np.ndarray:
    return (2 * rng.random(shape, np.float32) - 1) * math.sqrt(3 / _fan(param, shape))


def _msra(param: FillerParameter, shape: Shape, rng: "np.random.Generator") -> np.ndarray:
    return rng.standard_normal(shape, np.float32) * math.sqrt(2 / _fan(param, shape))


def _bilinear(param: FillerParameter, shape: Shape, rng: "np.random.Generator") -> np.ndarray:
    side = shape[-1]
    ramp = 1 - np.abs(np.arange(side) - (side - 1) / 2) / math.ceil(side / 2)
    return np.broadcast_to(np.outer(ramp, ramp), shape)


def _diagonal(param: FillerParameter, shape: Shape, rng: "np.random.Generator") -> np.ndarray:
    """FlowNet's: each output is the mean of its own input's window, times its `diag_val` or else 1."""
    outputs, inputs = (*shape, 1, 1)[:2]
    factors = np.array([*param.diag_val, *[1] * outputs][:outputs]) / math.prod(shape[2:])
    return np.repeat(np.eye(outputs, inputs) * factors[:, None], math.prod(shape[2:]))


_DRAWS: dict[str, Draw] = {
    "uniform": _uniform,
    "gaussian": _gaussian,
    "positive_unitball": _positive_unitball,
    "xavier": _xavier,
    "msra": _msra,
    "bilinear": _bilinear,
    "diagonal": _diagonal,
}


def fill(storage: Storage, shape: Shape, param: FillerParameter) -> None:
    """Fill the storage when it is first read, which is never if weights are loaded over it."""
    if param.type != "constant" and param.type not in _DRAWS:
        raise CaffeError(f'unknown filler type "{param.type}"{did_you_mean(param.type, ["constant", *_DRAWS])}')
    if param.type == "bilinear" and (len(shape) != 4 or shape[2] != shape[3]):
        raise CaffeError(f"the bilinear filler needs 4 axes and a square kernel, found {shape}")
    storage.filler = Filling(param, shape, randomness.new_seed(), now(), storage.lock)
    storage.owe(storage.filler)


def leave_zeros(storage: Storage, shape: Shape) -> None:
    """For a new parameter that has no filler."""
    storage.filler = Filling(_ZEROS, shape, 0, now(), storage.lock)


def untouched_filling(storage: Storage, count: int) -> "Filling | None":
    """What a parameter was filled with, unless values have been loaded into it or someone has edited it."""
    filling = storage.filler
    if filling is None or storage.debt is filling or same_bits(storage.read(count), filling.values()):
        return filling
    storage.filler = None  # which spares the next comparison
    return None


class Filling(NamedTuple):
    param: FillerParameter
    shape: Shape
    seed: int
    moment: int
    lock: Lock

    @property
    def is_random(self) -> bool:
        return self.param.type not in ("constant", "bilinear", "diagonal")

    def values(self) -> np.ndarray:
        """Flat, and the same every time."""
        count = math.prod(self.shape)
        if self.param.type == "constant" or not count:
            return np.full(count, self.param.value, np.float32)
        drawn = _DRAWS[self.param.type](self.param, self.shape, randomness.seeded(self.seed))
        return np.asarray(drawn, np.float32).reshape(-1)

    def maker_of(self, storage: Storage) -> "Filling":
        return self

    def settle(self, storage: Storage) -> None:
        room = storage.room(math.prod(self.shape)).array[: math.prod(self.shape)]
        is_still_owed = storage.debt is self  # else weights were loaded meanwhile
        if is_still_owed:
            room[...] = self.values()
            storage.filled_at = self.moment
