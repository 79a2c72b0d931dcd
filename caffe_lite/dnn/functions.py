"""OpenCV's functions of one value that no Caffe has. A function's keywords are the layer's fields."""

import math
from collections.abc import Callable

import numpy as np


def _selu(x: np.ndarray, alpha: float = 1.6732632, gamma: float = 1.050701) -> np.ndarray:
    return gamma * np.where(x > 0, x, alpha * np.expm1(x))


def _celu(x: np.ndarray, alpha: float = 1) -> np.ndarray:
    return np.maximum(x, 0) + np.minimum(alpha * np.expm1(x / alpha), 0)


def _shrink(x: np.ndarray, bias: float = 0, lambd: float = 0.5) -> np.ndarray:
    return np.select([x > lambd, x < -lambd], [x - bias, x + bias])


def _thresholded(x: np.ndarray, alpha: float = 1) -> np.ndarray:
    return np.where(x > alpha, x, 0)


def _gelu_by_tanh(x: np.ndarray) -> np.ndarray:
    return x / 2 * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)))


FIELDS = {"Celu": ["alpha"], "Selu": ["alpha", "gamma"], "Shrink": ["bias", "lambd"], "ThresholdedRelu": ["alpha"]}
BY_TYPE: dict[str, Callable[..., np.ndarray]] = {
    "Acos": np.arccos, "Acosh": np.arccosh, "Asin": np.arcsin, "Asinh": np.arcsinh, "Atan": np.arctan,
    "Atanh": np.arctanh, "Ceil": np.ceil, "Cos": np.cos, "Cosh": np.cosh, "Floor": np.floor,
    "Reciprocal": np.reciprocal, "Round": np.rint, "Sign": np.sign, "Sin": np.sin, "Sinh": np.sinh, "Sqrt": np.sqrt,
    "Tan": np.tan, "Celu": _celu, "Selu": _selu, "Shrink": _shrink, "ThresholdedRelu": _thresholded,
    "Erf": np.vectorize(math.erf, [float]),
    "GeluApproximation": _gelu_by_tanh,
    "Not": lambda x: np.floor(1 - x),
    "Softsign": lambda x: x / (1 + abs(x)),
}  # fmt: skip
