"""A read is safe from any thread, and changes no value."""

import itertools
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support import assert_close, beside, convolution, make_net, noise, source

SHAPE = 1, 48, 6, 6
NAMES = "xabcd"

pytestmark = pytest.mark.usefixtures("frequent_switches")


def tower():
    """Its weights are large enough to be dropped once they are packed."""
    return make_net(source("x", SHAPE), *(convolution(a, b, 48, 3) for a, b in itertools.pairwise(NAMES)))


@pytest.mark.parametrize("reads_through", ["the same net", "a net that shares them"])
def test_reading_weights_beside_passes(backend, reads_through):
    net = reader = tower()
    if reads_through != "the same net":
        reader = tower()
        reader.share_with(net)
    weights = {name: blobs[0].data.copy() for name, blobs in net.params.items()}
    expected = net.forward(x=noise(*SHAPE))["d"].copy()

    def read():
        for name, blobs in reader.params.items():
            np.testing.assert_array_equal(blobs[0].data, weights[name])

    beside(read, lambda: assert_close(net.forward()["d"], expected), 60)
    read()


def test_threads_that_read_unstored_blobs_at_once_all_get_their_values(backend):
    net = tower()
    with ThreadPoolExecutor(4) as pool:
        for seed in range(10):
            x = noise(*SHAPE, seed=seed)
            expected = net.infer(list(NAMES), x=x)
            for _ in range(2):  # after which no blob is observed
                net.forward(x=x)
            for name, values in zip("abcabc", pool.map(lambda name: net.blobs[name].data.copy(), "abcabc")):
                assert_close(values, expected[name])


def test_a_blob_read_beside_passes_on_one_input_never_changes(backend):
    net = tower()
    expected = net.forward(["b"], x=noise(*SHAPE))["b"].copy()
    beside(net.forward, lambda: assert_close(net.blobs["b"].data, expected), 200)


def test_each_edit_reaches_the_next_pass_beside_a_thread_that_reads(backend):
    net = tower()
    expected = net.forward(x=noise(*SHAPE))["d"].copy()
    signs = itertools.cycle([-1, 1])

    def edit_and_run():
        net.params["b"][0].data[...] *= -1
        assert_close(net.forward()["d"], next(signs) * expected)

    beside(lambda: (net.params["b"][0].data.sum(), net.blobs["c"].data.sum()), edit_and_run, 20)
