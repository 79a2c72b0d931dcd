"""Every algorithm in each side's table, forced."""

import formulas
import pytest
from support import assert_close, convolution, make_net, noise, source

import caffe_lite as caffe
from caffe_lite import acl
from caffe_lite.acl.device import opencl_side
from caffe_lite.cpu.backend import CpuBackend

# For each algorithm: an input's shape, and a convolution's outputs, kernel and groups that it applies to.
PROBLEMS = {
    "skipping": [((1, 8192, 1, 1), 1024, 1, 1)],
    "streamed": [((1, 1024, 1, 1), 1024, 1, 1), ((3, 37, 1, 1), 5, 1, 1)],
    "depthwise": [((2, 24, 9, 7), 24, 3, 24)],
    "direct": [((1, 1024, 1, 1), 64, 3, 1), ((2, 24, 9, 7), 24, 3, 24), ((1, 64, 28, 28), 64, 3, 1)],
    "winograd": [((1, 64, 28, 28), 64, 3, 1), ((2, 17, 5, 9), 19, 3, 1), ((1, 16, 11, 8), 16, 5, 1)],
}


def table_of(backend):
    return [algorithm.name for algorithm in (CpuBackend if backend == "cpu" else opencl_side()).algorithms]


def algorithm_that_ran(shape, outputs, kernel, groups):
    x = noise(*shape)
    net = make_net(source("x", shape), convolution("x", "y", outputs, kernel, groups=groups))
    expected = formulas.convolve(x, net.params["y"][0].data, pad=(kernel // 2,) * 2)
    assert_close(net.forward(x=x)["y"], expected, 1e-4)
    return net.profile().layers[-1].algorithm


def test_each_algorithm_runs_when_it_is_forced(backend):
    for name in table_of(backend):
        for problem in PROBLEMS[name]:
            with acl.flags(algorithm=name):
                assert name in algorithm_that_ran(*problem), problem


def test_where_a_forced_algorithm_does_not_apply_the_usual_one_runs(backend):
    (problem,) = PROBLEMS["depthwise"]
    with acl.flags(algorithm="winograd"):
        assert "depthwise" in algorithm_that_ran(*problem)


def test_an_unknown_algorithm_is_refused():
    with pytest.raises(caffe.CaffeError, match="winograd"), acl.flags(algorithm="fft"):
        pass
