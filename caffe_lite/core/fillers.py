"""The values that a parameter has until weights are loaded."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from caffe_lite.blob import Blob
from caffe_lite.core import randomness
from caffe_lite.core.storage import Storage
from caffe_lite.errors import CaffeError, did_you_mean
from caffe_lite.proto.caffe_pb2 import FillerParameter
from caffe_lite.support.locks import Lock
from caffe_lite.support.shapes import Shape

Draw = Callable[[FillerParameter, Shape, "np.random.Generator"], np.ndarray]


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


def fill(blob: Blob, param: FillerParameter) -> None:
    """Fill the blob when it is first read, which is never if weights are loaded over it."""
    shape = blob.shape
    if param.type != "constant" and param.type not in _DRAWS:
        raise CaffeError(f'unknown filler type "{param.type}"{did_you_mean(param.type, ["constant", *_DRAWS])}')
    if param.type == "bilinear" and (len(shape) != 4 or shape[2] != shape[3]):
        raise CaffeError(f"the bilinear filler needs 4 axes and a square kernel, found {shape}")
    blob.storage.owe(_Filling(param, shape, randomness.new_seed(), blob.storage.lock))


class _Filling(NamedTuple):
    param: FillerParameter
    shape: Shape
    seed: int
    lock: Lock

    def settle(self, storage: Storage) -> None:
        values = storage.room(math.prod(self.shape)).array[: math.prod(self.shape)]
        if storage.debt is not self:  # weights were loaded meanwhile
            return
        if self.param.type == "constant":
            values[...] = self.param.value
        elif values.size:
            values[...] = _DRAWS[self.param.type](self.param, self.shape, randomness.seeded(self.seed)).reshape(-1)
        storage.debt = None
