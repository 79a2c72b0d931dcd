"""Lets a host layer find its tops as it left them, though `infer` leaves the net's blobs alone.

A Python layer may shape or fill its tops once, and then only when a size changes. So it always gets the net's own
tops. After a call from `infer` they show again what they showed before, and what the layer left is kept here.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from caffe_lite.blob import Blob
from caffe_lite.support.memory import same_bits
from caffe_lite.support.shapes import Size


class Contents(NamedTuple):
    sized: Size
    values: np.ndarray  # flat

    @classmethod
    def of(cls, blob: Blob) -> "Contents":
        return cls(blob.sized, blob.storage.read(blob.count).copy())

    def is_in(self, blob: Blob) -> bool:
        return blob.sized == self.sized and same_bits(blob.storage.read(blob.count), self.values)

    def put_into(self, blob: Blob) -> None:
        blob.resize(*self.sized)
        blob.storage.room(blob.count).array[: blob.count] = self.values


class _Kept(NamedTuple):
    shown: Contents
    left: Contents


class KeptTops(dict[Blob, _Kept]):
    """To be used under the executor's lock."""

    def hand_back(self, tops: Sequence[Blob]) -> None:
        """Before their layer is called. What a user has written to one since counts for more."""
        for blob in tops:
            if blob in self and self[blob].shown.is_in(blob):
                self[blob].left.put_into(blob)
            self.pop(blob, None)

    @contextmanager
    def borrowed(self, tops: Sequence[Blob]) -> Iterator[None]:
        """For a call of their layer that is to leave no trace in them."""
        before = [(blob, blob.storage, Contents.of(blob)) for blob in tops]
        try:
            self.hand_back(tops)
            yield
        finally:
            for blob, storage, shown in before:
                self[blob] = _Kept(shown, Contents.of(blob))
                blob.storage = storage  # in case the layer has shared a bottom's
                shown.put_into(blob)
