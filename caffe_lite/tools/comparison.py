"""Where two ways of running a net stop agreeing."""

import dataclasses
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from caffe_lite.acl.opencl.devices import require_device
from caffe_lite.core.options import get_num_threads
from caffe_lite.core.randomness import set_random_seed
from caffe_lite.net import Net, Source
from caffe_lite.support.looking import only_looking
from caffe_lite.tools.answers.feeding import feed_noise
from caffe_lite.tools.running import RunOptions

EXACT = RunOptions(mode="cpu", precision="float32")


class Difference(NamedTuple):
    layer: str
    type: str
    blob: str
    backend: str
    reference_backend: str
    error: float  # the largest difference, over the reference's largest magnitude; infinite if the shapes differ


@dataclasses.dataclass
class Comparison:
    layers: list[Difference]  # after each layer, when they run one at a time
    outputs: list[Difference]  # after an ordinary pass, in which layers are fused
    first: Difference | None  # the first of all those that is beyond the tolerance
    same_settings: bool  # the runs had the same sides, device, precision and threads, so their agreement says nothing


class _Run(NamedTuple):
    net: Net
    sides: dict[str, str]
    settings: object  # as they really were
    outputs: dict[str, np.ndarray]


@only_looking()
def compare(
    definition: Source,
    weights: Source | None,
    subject: RunOptions,
    reference: RunOptions = EXACT,
    *,
    feed: Callable[[Net], object] = feed_noise,
    tolerance: float = 1e-4,
) -> Comparison:
    """Run the net both ways, on the inputs that `feed` gives it. Sets the random seed, so that fillers agree."""
    expected: dict[tuple[int, str], np.ndarray] = {}
    errors: dict[tuple[int, str], float] = {}

    def keep(position: int, blob: str, values: np.ndarray) -> None:
        expected[position, blob] = values.copy()

    def check(position: int, blob: str, values: np.ndarray) -> None:
        errors[position, blob] = relative_error(values, expected.pop((position, blob)))

    reference = dataclasses.replace(reference, allow_python_layers=subject.allow_python_layers)
    theirs = _run(definition, weights, reference, feed, keep)
    ours = _run(definition, weights, subject, feed, check)

    def difference(position: int, blob: str, error: float) -> Difference:
        layer = ours.net.internals.wiring.layers[position]
        return Difference(layer.name, layer.type, blob, ours.sides[layer.name], theirs.sides[layer.name], error)

    makers = {blob: position for position, blob in errors}
    layers = [difference(*place, error) for place, error in errors.items()]
    layers = [row for row in layers if row.type not in ("Input", "Split")]
    outputs = [difference(makers[n], n, relative_error(v, theirs.outputs[n])) for n, v in ours.outputs.items()]
    first = next((row for row in layers + outputs if row.error > tolerance), None)
    return Comparison(layers, outputs, first, ours.settings == theirs.settings)


def _run(
    definition: Source,
    weights: Source | None,
    options: RunOptions,
    feed: Callable[[Net], object],
    see: Callable[[int, str, np.ndarray], None],
) -> _Run:
    def show_tops(position: int) -> None:
        for number in net.internals.wiring.links[position].tops:
            see(position, net.internals.wiring.blob_names[number], net.internals.wiring.blobs[number].data)

    with options.applied():
        set_random_seed(0)
        net = options.load(definition, weights)
        if net.acl.get_mode() == "gpu":
            require_device()
        feed(net)
        inputs = {name: net.blobs[name].data.copy() for name in net.inputs}
        outputs = {name: values.copy() for name, values in net.forward().items()}
        sides = {name: placement.backend for name, placement in net.placement().items()}
        net.after_forward(show_tops)
        net.forward(**inputs)  # type: ignore[arg-type]
        profile = net.profile()
        return _Run(net, sides, (sides, profile.device, profile.precision, get_num_threads()), outputs)


def relative_error(found: np.ndarray, expected: np.ndarray) -> float:
    """NaNs and infinities agree only with their own kind, in the same places."""
    finite = np.isfinite(expected)
    if found.shape != expected.shape or not np.array_equal(found[~finite], expected[~finite], equal_nan=True):
        return np.inf
    found, expected = found[finite].astype(float), expected[finite]
    gap = np.abs(found - expected).max(initial=0)
    return float(gap / (np.abs(expected).max(initial=0) or 1)) if np.isfinite(gap) else np.inf
