"""Whatever is fused, reused or left unstored, every blob reads as if the layers had run one by one."""

import itertools
import random
import re
import time

import numpy as np
import pytest
from support import assert_close, beside, convolution, layer, make_net, plan_of, source

import caffe_lite as caffe
from caffe_lite.core import registry

RANDOM = {"type": "uniform", "min": -0.4, "max": 0.4}
CHANNELS = [3, 8, 16, 32, 32]
LARGE_SIDE = 24  # enough for Winograd, and for chains in a small cache
SEEDS = range(40)
KINDS = [
    *["Convolution"] * 7,
    *["Deconvolution", "ReLU", "PReLU", "BatchNorm", "Scale", "Eltwise", "Concat"] * 2,
    *["InvertedBlock", "TiedPair", "Slice", "Split", "Reshape", "Dropout", "Pooling", "TestHalve"],
]
NEVER_IN_PLACE = {"Split", "Reshape", "Pooling"}
FIELDS = {
    "Reshape": {"reshape_param": {"shape": {"dim": [0, 0, 0, -1]}}},
    "Pooling": {"pooling_param": {"kernel_size": 3, "pad": 1}},
    "Scale": {"scale_param": {"filler": RANDOM, "bias_term": True, "bias_filler": RANDOM}},
}

pytestmark = pytest.mark.usefixtures("small_cache")


class HalveLayer(caffe.Layer):
    """A host layer, which splits a pass into stages."""

    def Reshape(self, bottom, top):
        top[0].reshape(*bottom[0].shape)

    def Forward_cpu(self, bottom, top):
        top[0].data[...] = bottom[0].data / 2


@pytest.fixture(autouse=True)
def registered(monkeypatch):
    monkeypatch.setitem(registry.creators, "TestHalve", HalveLayer)


class RandomNet:
    """Maps of one size, so that any two can be added or joined, and one pooled head."""

    def __init__(self, dice):
        self.dice = dice
        self.side = dice.choice([6, 6, LARGE_SIDE])
        self.layers = [source("data", (1, 3, self.side, self.side))]
        self.channels = {"data": 3}
        for number in range(dice.randint(6, 16)):
            names = list(self.channels)
            bottom = dice.choice(names[-2:] if dice.random() < 0.75 else names)
            kind = dice.choice(KINDS)
            getattr(self, kind, self.pointwise)(kind, bottom, f"n{number}")
        last = self.layers[-1].top[0]
        self.layers += [
            layer("Pooling", [last], "pooled", pooling_param={"global_pooling": True, "pool": "AVE"}),
            layer("InnerProduct", "pooled", "scores", inner_product_param={"num_output": 4, "weight_filler": RANDOM}),
        ]

    def add(self, kind, bottoms, name, tops, **fields):
        """`tops` gives each one's channels."""
        self.layers.append(layer(kind, bottoms, tops, name, **fields))
        self.channels |= tops

    def pointwise(self, kind, x, name):
        is_unread = all(x not in other.bottom or x in other.top for other in self.layers)
        top = x if kind not in NEVER_IN_PLACE and is_unread and self.dice.random() < 0.7 else name
        self.add(kind, [x], name, {top: self.channels[x]}, **FIELDS.get(kind, {}))

    def Convolution(self, kind, x, name):
        inputs, kernel = self.channels[x], self.dice.choice([1, 3])
        groups = inputs if self.dice.random() < 0.2 else 1
        outputs = inputs if groups > 1 else self.dice.choice(CHANNELS)
        bias = {"bias_term": True, "bias_filler": RANDOM}
        self.layers.append(convolution(x, name, outputs, kernel, groups=groups, kind=kind, **bias))
        self.channels[name] = outputs

    Deconvolution = Convolution

    def InvertedBlock(self, kind, x, name):
        """What chains are made of."""
        self.layers += [
            convolution(x, f"{name}wide", 32),
            convolution(f"{name}wide", f"{name}depthwise", 32, 3, groups=32),
            convolution(f"{name}depthwise", name, 16),
        ]
        self.channels |= {f"{name}wide": 32, f"{name}depthwise": 32, name: 16}

    def TiedPair(self, kind, x, name):
        """An encoder and its decoder."""
        inputs, hidden = self.channels[x], self.dice.choice(CHANNELS)
        kind = "Convolution" if hidden == inputs else "Deconvolution"
        self.layers += [
            convolution(x, f"{name}code", hidden, 3, tied=name),
            convolution(f"{name}code", name, inputs, 3, kind=kind, tied=name),
        ]
        self.channels |= {f"{name}code": hidden, name: inputs}

    def Eltwise(self, kind, x, name):
        other = self.dice.choice([other for other, count in self.channels.items() if count == self.channels[x]])
        self.add(kind, [x, other], name, {name: self.channels[x]})

    def Concat(self, kind, x, name):
        bottoms = [x, *self.dice.choices(list(self.channels), k=self.dice.randint(0, 2))]
        self.add(kind, bottoms, name, {name: sum(self.channels[bottom] for bottom in bottoms)})

    def Slice(self, kind, x, name):
        if self.channels[x] > 1:
            point = self.dice.randint(1, self.channels[x] - 1)
            tops = {f"{name}a": point, f"{name}b": self.channels[x] - point}
            self.add(kind, [x], name, tops, slice_param={"slice_point": [point]})

    def build(self, seed):
        caffe.set_random_seed(seed)
        net = make_net(*self.layers)
        for built in net.layers:
            if built.type == "BatchNorm":
                for blob, value in zip(built.blobs, (0.2, 3, 2)):  # the sums of means and of variances, their count
                    blob.data[...] = value
        return net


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
