"""Whatever is fused, reused or left unstored, every blob reads as if the layers had run one by one."""

import itertools
import random
import re
import time

import numpy as np
import pytest
from random_designs import HalveLayer, RandomNet
from support import assert_close, beside, plan_of

import caffe_lite as caffe
from caffe_lite.core import registry

SEEDS = range(40)

pytestmark = pytest.mark.usefixtures("small_cache")


@pytest.fixture(autouse=True)
def registered(monkeypatch):
    monkeypatch.setitem(registry.creators, "TestHalve", HalveLayer)


def one_by_one(net, first, last):
    """By hand, on the CPU: each layer reads and writes whole blobs."""
    for position in range(first, last + 1):
        bottom, top = ([net._blobs[n] for n in ids(position)] for ids in (net._bottom_ids, net._top_ids))
        net.layers[position].force_bypass_acl_path = True
        net.layers[position].Forward(bottom, top)


def test_the_random_nets_reach_winograd_chains_and_tied_weights():
    plans, tied_kinds = "", set()
    for seed in SEEDS:
        design = RandomNet(random.Random(seed))
        plans += plan_of(design.build(seed))
        tied = [(other.param[0].name, other.type) for other in design.layers if other.param]
        tied_kinds |= {(a, b) for (name, a), (other, b) in itertools.combinations(tied, 2) if name == other}
    assert "winograd" in plans
    assert re.search(r"  cpu +\S.* \+ ", plans)  # kernels that run as one
    assert {("Convolution", "Convolution"), ("Convolution", "Deconvolution")} <= tied_kinds


@pytest.mark.parametrize("seed", SEEDS)
def test_any_sequence_of_calls_leaves_the_same_blobs(backend, seed):
    design = RandomNet(random.Random(seed))
    check_random_calls(design, design.build(seed), design.build(seed), seed)


@pytest.mark.parametrize("seed", SEEDS[::2])
def test_a_thread_that_reads_meanwhile_changes_nothing(backend, frequent_switches, seed):
    design, dice = RandomNet(random.Random(seed)), random.Random(seed)
    net = design.build(seed)
    blobs = [*net.blobs.values(), *(blob for blobs in net.params.values() for blob in blobs)]
    some = dice.sample(blobs, len(blobs) // 2)  # the others stay free to be fused

    def read():
        dice.choice(some).data.copy()
        time.sleep(1e-4)

    beside(read, lambda: check_random_calls(design, net, design.build(seed), seed), times=1)


def check_random_calls(design, net, plain, seed):
    dice, rng = design.dice, np.random.default_rng(seed)
    twins = net, plain
    names, held, held_weights = net._layer_names, {}, []

    def write(arrays, spread=0.5):
        values = spread * rng.standard_normal(arrays[0].shape)
        for array in arrays:
            array[...] = values

    def forward(first, last):
        net.forward(start=names[first], end=names[last] if last < len(names) - 1 else None)
        one_by_one(plain, first, last)

    write([twin.blobs["data"].data for twin in twins])
    forward(0, len(names) - 1)
    for _ in range(30):
        action = dice.choice(
            ["pass", "pass", "part", "part", "read", "hold", "drop", "write", "edit", "flag", "resize"]
        )
        blob = dice.choice(list(net.blobs))
        if action == "resize":
            held.clear()  # growing a blob leaves its views behind
            shape = dice.randint(1, 2), 3, *(design.side + dice.randint(-3, 3) for _ in range(2))
            for twin in twins:
                twin.blobs["data"].reshape(*shape)
            if dice.random() < 0.5:
                net.reshape()
        if action in ("pass", "resize"):
            write([twin.blobs["data"].data for twin in twins])
            forward(0, len(names) - 1)
        elif action == "part":
            forward(*sorted(dice.choices(range(len(names)), k=2)))
        elif action == "read":
            assert_close(net.blobs[blob].data, plain.blobs[blob].data, 1e-4)
        elif action == "hold":
            held[blob] = net.blobs[blob].data[...]
        elif action == "drop":
            held.clear()
            held_weights.clear()
        elif action == "write":
            write([held.get(blob, net.blobs[blob].data), plain.blobs[blob].data])
        elif action == "edit":
            name = dice.choice(list(net.params))
            held_weights.append([twin.params[name][0].data for twin in twins])
            arrays = dice.choice(held_weights)
            write(arrays, spread=arrays[0][0].size ** -0.5)
        elif action == "flag":
            dice.choice(net.layers).force_bypass_acl_path ^= True
            caffe.set_num_threads(dice.randint(1, 3))
        for name, view in held.items():
            assert_close(view, plain.blobs[name].data, 1e-4)
    for name in net.blobs:
        assert_close(net.blobs[name].data, plain.blobs[name].data, 1e-4)
