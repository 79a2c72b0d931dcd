"""Times the OpenCL convolutions beside PyTorch's on the same NVIDIA GPU, in float32 with TF32 off.

Both run many times in a row on data that is already on the device. PyTorch gets cuDNN's search and the better of its
two layouts, and is spared the bias, which it would add in a second kernel. caffe_lite is timed with its default
choices and after tuning, so use an empty CAFFE_LITE_CACHE.
"""

import argparse
import statistics

import torch

from caffe_lite.acl.opencl.backend import OpenCLBackend
from caffe_lite.backend.algorithms import Convolution, Destination, Problem
from caffe_lite.backend.base import CHANNELS_LAST
from caffe_lite.backend.program import Program, Workspace
from caffe_lite.core.options import Options
from caffe_lite.core.weights import Weights
from caffe_lite.ops import Window
from caffe_lite.ops.epilogue import Epilogue
from caffe_lite.ops.nodes import Convolve
from caffe_lite.ops.value import Node, Value
from caffe_lite.tools.devices import shortest_time
from caffe_lite.tools.nets.samples import TYPICAL_LAYERS, random_net

REPEATS = 50


def opencl_seconds(net, window, tune):
    program = Program(Workspace(), Options(threads=1, tune=tune))
    backend, (weights, bias) = OpenCLBackend(program), (blob.data for blob in net.params["y"])
    x, y = (backend.empty(tuple(net.blobs[name].shape), CHANNELS_LAST) for name in "xy")
    work = Convolve(Weights(weights), window, Epilogue(shift=bias))
    problem = Problem.of(Node(work, (Value(x.shape),), Value(y.shape), OpenCLBackend, 0))
    backend.convolve(Convolution(problem, x, work.weights, Destination(y, work.epilogue)))
    backend.prepare(program.steps)
    runner = backend.link(program.steps * REPEATS)
    return shortest_time(lambda: runner([])) / REPEATS, program.steps[-1].label


def torch_seconds(net, window, layout):
    x, weights = (torch.tensor(blob.data, device="cuda") for blob in (net.blobs["x"], net.params["y"][0]))
    x, weights = x.contiguous(memory_format=layout), weights.contiguous(memory_format=layout)
    groups = x.shape[1] // weights.shape[1]

    def run():
        for _ in range(REPEATS):
            torch.nn.functional.conv2d(x, weights, None, window.stride, window.pad, 1, groups)
        torch.cuda.synchronize()

    return shortest_time(run) / REPEATS


def compare(batch):
    print(f"\nbatch {batch}, microseconds{'default':>16}{'tuned':>9}{'PyTorch':>9}  tuned method")
    rows = []
    for name, make in TYPICAL_LAYERS.items():
        layers = make(batch)
        if layers[-1].type != "Convolution":
            continue
        net, param = random_net(layers), layers[-1].convolution_param
        window = Window(*((values[0], values[0]) for values in (param.kernel_size, param.stride, param.pad)))
        default, _ = opencl_seconds(net, window, tune=False)
        tuned, method = opencl_seconds(net, window, tune=True)
        peer = min(torch_seconds(net, window, layout) for layout in (torch.contiguous_format, torch.channels_last))
        rows.append((default / peer, tuned / peer))
        print(f"{name:28}{default * 1e6:9.1f}{tuned * 1e6:9.1f}{peer * 1e6:9.1f}  {method}", flush=True)
    print(f"{'over PyTorch, geometric mean':28}" + "".join(f"{statistics.geometric_mean(r):9.2f}" for r in zip(*rows)))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("batches", nargs="*", type=int, default=[1, 32])
    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = False
    torch.backends.cudnn.benchmark = True
    print(torch.cuda.get_device_name(), "with PyTorch", torch.__version__)
    for size in parser.parse_args().batches:
        compare(size)
