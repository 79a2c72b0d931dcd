"""The other instruction sets' tiles. LLVM splits vectors that are too wide, so any processor can run them."""

import formulas
import numpy as np
import pytest
from support import assert_close, run_layer

from caffe_lite.cpu import backend, depthwise, direct, winograd
from caffe_lite.cpu.target import target

TARGETS = {"AVX-512": (16, 32), "AVX2": (8, 16), "NEON": (4, 32)}
CASES = {
    "pointwise": (40, 120, 1, 1),
    "narrow": (20, 17, 1, 1),
    "winograd": (36, 64, 3, 1),
    "depthwise": (35, 35, 3, 35),
}


@pytest.mark.parametrize("lanes, registers", TARGETS.values(), ids=TARGETS)
@pytest.mark.parametrize("inputs, outputs, kernel, groups", CASES.values(), ids=CASES)
def test_convolution(monkeypatch, rng, lanes, registers, inputs, outputs, kernel, groups):
    for module in backend, depthwise, direct, winograd:
        monkeypatch.setattr(module, "target", lambda: target()._replace(lanes=lanes, registers=registers))
    x, w = (
        rng.standard_normal(s, np.float32) for s in [(1, inputs, 17, 23), (outputs, inputs // groups, kernel, kernel)]
    )
    param = {"num_output": outputs, "kernel_size": [kernel], "pad": [kernel // 2], "group": groups, "bias_term": False}
    y = run_layer("Convolution", x, weights=[w], convolution_param=param, on="cpu")
    assert_close(y, formulas.convolve(x, w, pad=(kernel // 2,) * 2))
