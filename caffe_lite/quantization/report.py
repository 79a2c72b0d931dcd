"""The result of `net.quantize()`."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from caffe_lite.core.dtypes import INT8, DType
from caffe_lite.support.tables import aligned, html_table

_NUMERIC_COLUMNS = 2, 3


@dataclass(frozen=True)
class LayerQuantization:
    """`error` is the net's with this layer alone in int8, and `gain_seconds` what that saves. None if not tried."""

    name: str
    precision: DType
    error: float | None
    gain_seconds: float | None
    reason: str


@dataclass(frozen=True, repr=False)
class Quantization:
    """`layers` are those that multiply by weights. Times are those of a pass on the first sample.

    `error` is the whole net's, on the `unseen_samples` that the scales were not fitted to, or else on the others.
    """

    layers: list[LayerQuantization]
    tolerance: float
    error: float
    samples: int
    unseen_samples: int
    seconds_before: float
    seconds_after: float

    @property
    def int8_layers(self) -> list[str]:
        """Their names."""
        return [layer.name for layer in self.layers if layer.precision == INT8]

    def to_dict(self) -> dict[str, Any]:
        """Plain values, for JSON."""
        return dataclasses.asdict(self)

    def __repr__(self) -> str:
        return "\n".join([*aligned(self.rows(), _NUMERIC_COLUMNS), "", *self.totals()])

    def _repr_html_(self) -> str:
        return html_table(self.rows(), _NUMERIC_COLUMNS, self.totals())

    def rows(self) -> Sequence[Sequence[str]]:
        rows = [("layer", "precision", "error", "gain ms", "reason")]
        for layer in self.layers:
            error = "" if layer.error is None else f"{layer.error:.4f}"
            gain = "" if layer.gain_seconds is None else f"{1e3 * layer.gain_seconds:.3f}"
            rows.append((layer.name, layer.precision, error, gain, layer.reason))
        return rows

    def totals(self) -> list[str]:
        before, after = 1e3 * self.seconds_before, 1e3 * self.seconds_after
        if not self.int8_layers:
            return [
                f"Nothing to gain within a tolerance of {self.tolerance:g}: all stays in float32, at {before:.2f} ms."
            ]
        checked = f"{self.unseen_samples} samples that it was not" if self.unseen_samples else "the samples that it was"
        return [
            f"{len(self.int8_layers)} of {len(self.layers)} layers run in int8.",
            f"A pass takes {before:.2f} ms before, and {after:.2f} ms after.",
            f"The error is {self.error:.2g} on {checked} fitted to; the tolerance is {self.tolerance:g}.",
        ]
