"""What is known of each key of a card."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from caffe_lite.tools.cards import Card


class Finding(NamedTuple):
    """A key's `value`, which is None while it is unknown, and the `evidence` in words."""

    value: Any
    evidence: str


Findings = dict[str, Finding]  # by key


@dataclass
class Probe:
    """`findings` has a Finding for each key, and `card` the keys that are known. `saved` is where it was written."""

    findings: Findings
    card: Card
    notes: list[str]
    saved: str | None = None
