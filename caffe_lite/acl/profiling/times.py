"""What is measured in one pass."""

from collections import defaultdict
from dataclasses import dataclass, field

from caffe_lite.acl.stopwatch import Span


@dataclass
class PassTimes:
    start: float
    seconds: float = 0
    configure_seconds: float = 0
    allocate_seconds: float = 0
    upload_bytes: int = 0
    download_bytes: int = 0
    spans: list[Span] = field(default_factory=list)
    fused_into: dict[int, int] = field(default_factory=dict)  # positions in the net

    def by_layer(self) -> defaultdict[int, list[Span]]:
        spans = defaultdict(list)
        for span in self.spans:
            spans[span.layer].append(span)
        return spans
