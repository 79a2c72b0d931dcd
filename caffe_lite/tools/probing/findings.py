"""What is known of one part of a card."""

from typing import Any, NamedTuple


class Finding(NamedTuple):
    """A key's `value`, which is None while it is unknown, and the `evidence` in words."""

    value: Any
    evidence: str


Findings = dict[str, Finding]  # by key
