"""What the bytes of a map stand for."""

from typing import NamedTuple

import numpy as np

LARGEST_BYTE = 255
_NARROWEST = 1e-18  # range, so that products and inverses of scales stay within float32


class Encoding(NamedTuple):
    """A byte b stands for (b - zero) * scale. Each channel has its own, and the mean that it had in the samples."""

    packed: bytes  # three rows of little-endian float32, so that it can be a key

    @classmethod
    def of_rows(cls, rows: np.ndarray) -> "Encoding":
        """The scales, the zeros and the means."""
        return cls(rows.astype("<f4").tobytes())

    @classmethod
    def spanning(cls, lows: np.ndarray, highs: np.ndarray, means: np.ndarray) -> "Encoding":
        """0 always has a byte of its own, since padding is made of it."""
        lows, highs = np.minimum(lows, 0, dtype=float), np.maximum(highs, 0, dtype=float)
        scales = np.maximum(highs - lows, _NARROWEST) / LARGEST_BYTE
        return cls.of_rows(np.array([scales, np.rint(-lows / scales), means]))

    @classmethod
    def covering(cls, rows: np.ndarray) -> "Encoding":
        """For values that have several encodings in each channel: (3, channels, encodings)."""
        scales, zeros, means = rows
        return cls.spanning((-zeros * scales).min(1), ((LARGEST_BYTE - zeros) * scales).max(1), means.mean(1))

    @property
    def rows(self) -> np.ndarray:
        return np.frombuffer(self.packed, "<f4").reshape(3, -1)

    @property
    def channels(self) -> int:
        return self.rows.shape[1]

    @property
    def zeros(self) -> np.ndarray:
        return self.rows[1]

    @property
    def decoding(self) -> tuple[np.ndarray, np.ndarray]:
        """The factors and the offsets that lead from bytes to values."""
        scales, zeros, _ = self.rows
        return scales, -zeros * scales

    @property
    def coding(self) -> tuple[np.ndarray, np.ndarray]:
        """Those that lead back. The half is for rounding, since a store drops the fraction."""
        scales, zeros, _ = self.rows
        return 1 / scales, zeros + np.float32(0.5)

    def select(self, channels: np.ndarray | slice) -> "Encoding":
        return Encoding.of_rows(self.rows[:, channels])
