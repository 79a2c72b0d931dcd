"""How a pass behaves under load, and how costs grow with the work: python benchmarks/scaling.py"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
import tracemalloc
from collections.abc import Callable
from pathlib import Path

import nets

import caffe_lite as caffe


def milliseconds(work: Callable[[], object], seconds: float = 2) -> float:
    """The mean, since a busy machine stalls some passes and not others."""
    work()
    began, count = time.perf_counter(), 0
    while count < 3 or time.perf_counter() < began + seconds:
        work()
        count += 1
    return 1e3 * (time.perf_counter() - began) / count


def load(name: str) -> caffe.Net:
    with tempfile.TemporaryDirectory() as folder:
        files = Path(folder, "net.prototxt"), Path(folder, "net.caffemodel")
        nets.write(name, 1, *files)
        net = caffe.Net(*files, caffe.TEST)
    net.blobs["data"].data[...] = 1
    return net


def on_busy_cores(net: caffe.Net) -> float:
    """A pass's time with a spinning process on every core, over its time without."""
    quiet, spin = milliseconds(net.forward), "import os; os.sched_setaffinity(0, [{}])\nwhile True: pass"
    rivals = [subprocess.Popen([sys.executable, "-c", spin.format(core)]) for core in os.sched_getaffinity(0)]
    try:
        return milliseconds(net.forward) / quiet
    finally:
        for rival in rivals:
            rival.kill()
            rival.wait()


def pass_costs(name: str, *shape: int) -> tuple[float, float]:
    net = load(name)
    net.blobs["data"].reshape(*shape)
    return milliseconds(net.forward), len(net.internals.executor.workspace.arenas[0].array)


def after_looking(net: caffe.Net) -> float:
    """A pass's time from two passes after every blob and parameter was read, over its time before."""
    ratios = []
    for _ in range(15):
        before = milliseconds(net.forward, 0.2)
        [blob.data.shape for blobs in (net.blobs.values(), *net.params.values()) for blob in blobs]
        net.forward()
        ratios.append(milliseconds(net.forward, 0.2) / before)
    return statistics.median(ratios)


def load_costs(layers: int) -> tuple[float, float]:
    """Loading, and a first pass."""
    kinds = 'type: "ReLU"', 'type: "Convolution" convolution_param { num_output: 8 kernel_size: 1 }'
    lines = [f'layer {{ name: "{n}" bottom: "{n}" top: "{n + 1}" {kinds[n % 2]} }}' for n in range(layers)]
    text = "\n".join(['input: "0" input_shape { dim: [1, 8, 4, 4] }', *lines]).encode()
    took = milliseconds(lambda: caffe.Net(text, caffe.TEST).forward())
    tracemalloc.start()
    caffe.Net(text, caffe.TEST).forward()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return took, peak


def show_growth(what: str, small: tuple[float, float], large: tuple[float, float]) -> None:
    print(f"{what}: {large[0] / small[0]:.1f} times the time, {large[1] / small[1]:.1f} times the memory")


if __name__ == "__main__":
    for name in "MobileNet v2", "GoogLeNet", "ResNet-50":
        print(f"{name} with every core busy: {on_busy_cores(load(name)):.2f} times as long")
    for name in "MobileNet v2", "ResNet-50":
        base = pass_costs(name, 1, 3, 224, 224)
        show_growth(f"{name}, 10 times the batch", base, pass_costs(name, 10, 3, 224, 224))
        show_growth(f"{name}, 10 times the pixels", base, pass_costs(name, 1, 3, 448, 1120))
    print(f"GoogLeNet after every blob was read: {after_looking(load('GoogLeNet')):.2f} times as long")
    show_growth("10,000 layers against 1,000", load_costs(1000), load_costs(10_000))
