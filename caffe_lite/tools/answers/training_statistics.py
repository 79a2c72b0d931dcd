"""The mean and the spread of a net's input in training, worked back from what its first BatchNorm stores."""

import weakref
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from caffe_lite.errors import CaffeError
from caffe_lite.layers.batch_norm import BatchNormLayer
from caffe_lite.net import Net
from caffe_lite.tools.nets.blueprint import Blueprint

Respond = Callable[[np.ndarray], np.ndarray]  # from a batch of inputs to what the BatchNorm is given

_MOST_LAYERS = 8  # before the BatchNorm. One that lies deeper tells little of the input
_SIDE, _PICTURES = 96, 8  # of the made-up pictures
_FALL = 1.6  # their amplitudes fall with this power of the frequency, as in photographs that have been shrunk
_COLOURFULNESS = 0.3  # each channel's own share, beside the brightness that all have
_DEAD = 1e-6  # of the largest variance
# Trained models stay well within these. Statistics that were made up, or fitted to other weights, do not.
_MOST_MISFIT, _SMALL_MISFIT = 0.25, 0.03  # of the means: as a share of them, and in deviations
_MOST_SCATTER = 0.5  # of the logarithms of the deviations that the channels tell
_LEAST_CORRELATION = 0.6

_known: weakref.WeakKeyDictionary[Net, tuple[bytes, "InputStatistics | None"]] = weakref.WeakKeyDictionary()


class InputStatistics(NamedTuple):
    layer: str  # the BatchNorm's name
    mean: float
    deviation: float  # to within about a fifth
    channel_means: tuple[float, ...]  # which are less sure

    def describe(self) -> str:
        return f'"{self.layer}" shows inputs of mean {self.mean:.3g} and deviation {self.deviation:.3g} in training'

    @property
    def rules_out_raw_pixels(self) -> bool:
        """Values from 0 to 255 have a variance of at most mean * (255 - mean). Pictures vary by more than 3 levels."""
        is_tiny = max(abs(self.mean), self.deviation) < 3
        mean = min(max(self.mean + 2, 0), 127.5)  # with room for the error of either figure
        return is_tiny or self.deviation / 1.3 > (mean * (255 - mean)) ** 0.5


def input_statistics(net: Net) -> InputStatistics | None:
    """Of the first input. None if no early BatchNorm holds statistics that the layers before it explain."""
    found = _first_with_statistics(net)
    if found is None:
        return None
    position, layer = found
    stored = np.concatenate(layer.stored_values()[:2]).tobytes()
    if net not in _known or _known[net][0] != stored:
        respond = _layers_before(net, position)
        _known[net] = stored, respond and _work_back(layer, respond, net.blobs[net.inputs[0]].shape[1])
    return _known[net][1]


def _first_with_statistics(net: Net) -> tuple[int, BatchNormLayer] | None:
    """Converters leave means of 0 in a BatchNorm whose work they have moved elsewhere."""
    for position, layer in enumerate(net.internals.wiring.layers):
        if isinstance(layer, BatchNormLayer) and layer.stored_values()[0].any():
            return position, layer
    return None


def _layers_before(net: Net, position: int) -> Respond | None:
    wiring, name = net.internals.wiring, net.inputs[0]
    (bottom,) = wiring.links[position].bottoms
    before = [earlier for earlier in wiring.upstream([bottom]) if earlier < position]
    is_plain = not any(wiring.layers[earlier].is_host and wiring.links[earlier].bottoms for earlier in before)
    if len(before) > _MOST_LAYERS or not is_plain or len(wiring.blobs[bottom].shape) != 4:
        return None
    shape, blob = (_PICTURES, net.blobs[name].shape[1], _SIDE, _SIDE), wiring.blob_names[bottom]
    try:
        front = Blueprint.of(net, before, {name: shape}).in_float32().build()
    except CaffeError:  # they take only their own size
        return None
    if name not in front.inputs:
        return None
    others = {other: front.blobs[other].read() for other in front.inputs if other != name}

    def respond(batch: np.ndarray) -> np.ndarray:
        with front.acl.flags(mode="cpu", log=0):
            return front.infer([blob], **others, **{name: batch.astype(np.float32)})[blob]

    return respond


def _work_back(layer: BatchNormLayer, respond: Respond, channels: int) -> InputStatistics | None:
    means, variances = (values.astype(float) for values in layer.stored_values()[:2])
    noise = np.random.default_rng(0).standard_normal((_PICTURES, 1 + channels, _SIDE, _SIDE))
    of_pictures = respond(_like_photographs(noise)).var(axis=(0, 2, 3), dtype=float)
    of_noise = respond(noise[:, 1:]).var(axis=(0, 2, 3), dtype=float)
    live = (variances > _DEAD * variances.max()) & (of_noise > _DEAD * of_noise.max()) & (of_pictures > 0)
    if not live.any() or not np.isfinite([means, variances, of_pictures]).all():
        return None
    deviations = np.sqrt(variances[live])

    offsets, gains = _response_to_flat_pictures(respond, channels)
    shifts, gains = (means - offsets)[live] / deviations, gains[live] / deviations[:, None]
    channel_means = np.linalg.lstsq(gains, shifts, rcond=None)[0]
    (mean,) = np.linalg.lstsq(gains.sum(axis=1, keepdims=True), shifts, rcond=None)[0]
    if _size_of(gains @ channel_means - shifts) > max(_MOST_MISFIT * _size_of(shifts), _SMALL_MISFIT):
        return None

    told = deviations / np.sqrt(of_pictures[live])
    if np.log(told).std() > _MOST_SCATTER:
        return None
    if len(means) > channels and not _go_together(np.log(deviations), np.log(of_pictures[live])):
        return None
    # Filters that blur see the pictures' contrast. The others see their sharpness, which varies far more.
    blurring = np.argsort(of_noise[live] / of_pictures[live])[: max(len(told) // 4, 1)]
    return InputStatistics(layer.name, float(mean), float(np.median(told[blurring])), tuple(channel_means.tolist()))


def _like_photographs(noise: np.ndarray) -> np.ndarray:
    """With a mean of 0 and a deviation of 1. The noise has a channel for the brightness, and then one for each."""
    steps = np.fft.fftfreq(_SIDE)
    frequencies = np.maximum(np.hypot(steps, steps[:, None]), steps[1])
    planes = np.fft.ifft2(np.fft.fft2(noise) / frequencies**_FALL).real
    pictures = planes[:, :1] + _COLOURFULNESS * planes[:, 1:]
    pictures -= pictures.mean(axis=(0, 2, 3), keepdims=True)
    return pictures / pictures.std()


def _response_to_flat_pictures(respond: Respond, channels: int) -> tuple[np.ndarray, np.ndarray]:
    """Each map's value for an input of 0, and what a 1 in each channel adds, far from any padding."""
    flat = np.zeros((_PICTURES, channels, _SIDE, _SIDE))
    flat[range(1, 1 + channels), range(channels)] = 1
    maps = respond(flat)
    middles = maps[:, :, maps.shape[2] // 2, maps.shape[3] // 2].astype(float)
    return middles[0], (middles[1 : 1 + channels] - middles[0]).T


def _size_of(values: np.ndarray) -> float:
    return float(np.sqrt(np.mean(values**2)))


def _go_together(first: np.ndarray, second: np.ndarray) -> bool:
    return (
        len(first) > 3 and min(first.std(), second.std()) > 0 and np.corrcoef(first, second)[0, 1] > _LEAST_CORRELATION
    )
