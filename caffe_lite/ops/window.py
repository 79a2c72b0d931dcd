"""The geometry of a kernel that slides over a map."""

from typing import NamedTuple

import numpy as np

Pair = tuple[int, int]  # height, width


class Window(NamedTuple):
    """Output (y, x) starts at input (y, x) * stride - pad. The output's own size says how far the window goes."""

    kernel: Pair
    stride: Pair = (1, 1)
    pad: Pair = (0, 0)
    dilation: Pair = (1, 1)

    @property
    def extent(self) -> Pair:
        """The height and width that one window spans."""
        (kh, kw), (dh, dw) = self.kernel, self.dilation
        return (kh - 1) * dh + 1, (kw - 1) * dw + 1

    def reach(self, out_height: int, out_width: int) -> Pair:
        """The size of the padded input that an output of this size reads."""
        (eh, ew), (sh, sw) = self.extent, self.stride
        return (out_height - 1) * sh + eh, (out_width - 1) * sw + ew

    def stays_inside(self, height: int, width: int, out_height: int, out_width: int) -> bool:
        rows, columns = self.reach(out_height, out_width)
        return self.pad == (0, 0) and rows <= height and columns <= width

    def starts(self, side: int, outputs: int) -> np.ndarray:
        """The first input of each output's window. A side is 0 for the height, or 1."""
        return np.arange(outputs) * self.stride[side] - self.pad[side]

    def taps(self, side: int, outputs: int) -> np.ndarray:
        """The input that each output reads through each tap."""
        return self.starts(side, outputs)[:, None] + np.arange(self.kernel[side]) * self.dilation[side]

    def reversed(self) -> "Window":
        """With mirrored weights, this one leads back from the outputs, once they are a stride apart."""
        pad = self.extent[0] - 1 - self.pad[0], self.extent[1] - 1 - self.pad[1]
        return Window(self.kernel, (1, 1), pad, self.dilation)
