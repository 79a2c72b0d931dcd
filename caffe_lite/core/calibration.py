"""What `Net.quantize` has learnt from its samples."""

import base64
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from caffe_lite.core.encoding import LARGEST_BYTE, Encoding
from caffe_lite.errors import CaffeError


@dataclass(frozen=True, eq=False)
class Calibration:
    """Layers go by name. It holds only for the weights and settings that it was measured with."""

    encodings: Mapping[str, tuple[Encoding | None, ...]]  # of each bottom
    fingerprints: frozenset[str]  # of the layers' weights and settings
    reasons: Mapping[str, str]  # for each layer's precision

    def distinct_encodings(self) -> list[Encoding]:
        return list(dict.fromkeys(each for own in self.encodings.values() for each in own if each))

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickled net holds it in the placement file's form, which every release reads."""
        return self.from_json, (self.to_json(),)

    def to_json(self) -> dict[str, Any]:
        """Each encoding stands once, in base64, and the layers that read it have its index."""
        distinct = self.distinct_encodings()
        indices = {encoding: index for index, encoding in enumerate(distinct)}
        return {
            "reasons": dict(self.reasons),
            "fingerprints": sorted(self.fingerprints),
            "bottoms": {name: [each and indices[each] for each in own] for name, own in self.encodings.items()},
            "encodings": [base64.b64encode(encoding.packed).decode() for encoding in distinct],
        }

    @classmethod
    def from_json(cls, content: Any) -> "Calibration":
        try:
            known = {index: _decoded(text) for index, text in enumerate(content["encodings"])} | {None: None}
            encodings = {name: tuple(known[index] for index in own) for name, own in content["bottoms"].items()}
            reasons = {name: str(reason) for name, reason in content["reasons"].items()}
            return cls(encodings, frozenset(content["fingerprints"]), reasons)
        except (AttributeError, KeyError, TypeError, ValueError):
            raise CaffeError('the scales under "int8" are damaged; quantize the net again') from None


def _decoded(text: str) -> Encoding:
    encoding = Encoding(base64.b64decode(text, validate=True))
    scales, zeros, _ = rows = encoding.rows
    if not (np.isfinite(rows).all() and scales.min() > 0 and np.isin(zeros, np.arange(LARGEST_BYTE + 1)).all()):
        raise ValueError(text)
    return encoding
