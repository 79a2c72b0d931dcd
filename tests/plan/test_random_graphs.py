"""Whatever is fused, reused or left unstored, every blob reads as if the layers had run one by one."""

import random

import numpy as np
import pytest
from support import assert_close, layer, make_net, source

import caffe_lite as caffe
from caffe_lite.core import registry

RANDOM = {"type": "uniform", "min": -0.4, "max": 0.4}
CHANNELS = [3, 8, 16]


class HalveLayer(caffe.Layer):
    """A host layer, which splits a pass into stages."""

    def Reshape(self, bottom, top):
        top[0].reshape(*bottom[0].shape)

    def Forward_cpu(self, bottom, top):
        top[0].data[...] = bottom[0].data / 2


@pytest.fixture(autouse=True)
def registered(monkeypatch):
    monkeypatch.setitem(registry.creators, "TestHalve", HalveLayer)


def random_layers(dice):
    """Maps of one size, so that any two can be added or joined, and one pooled head."""
    layers, channels = [source("data", (1, 3, 6, 6))], {"data": 3}
    for number in range(dice.randint(6, 16)):
        name, names = f"n{number}", list(channels)
        x = dice.choice(names[-2:] if dice.random() < 0.75 else names)
        kind = dice.choice(
            ["Convolution"] * 4
            + ["ReLU", "PReLU", "Scale", "Eltwise", "Concat"] * 2
            + ["Split", "Reshape", "Dropout", "Pooling", "TestHalve"]
        )
        bottoms, top, width, fields = [x], name, channels[x], {}
        if kind == "Convolution":
            kernel, depthwise = dice.choice([1, 3]), dice.random() < 0.2
            width = width if depthwise else dice.choice(CHANNELS)
            fields["convolution_param"] = {
                "num_output": width, "kernel_size": [kernel], "pad": [kernel // 2], "group": width if depthwise else 1,
                "weight_filler": RANDOM, "bias_filler": RANDOM,
            }  # fmt: skip
        elif kind == "Eltwise":
            bottoms.append(dice.choice([other for other in names if channels[other] == width]))
        elif kind == "Concat":
            bottoms += dice.choices(names, k=dice.randint(0, 2))
            width = sum(channels[other] for other in bottoms)
        elif kind == "Reshape":
            fields["reshape_param"] = {"shape": {"dim": [0, 0, 0, -1]}}
        elif kind == "Pooling":
            fields["pooling_param"] = {"kernel_size": 3, "pad": 1}
        elif kind != "Split":
            unread = all(x not in other.bottom or x in other.top for other in layers)
            top = x if unread and dice.random() < 0.7 else name
            fields = (
                {"scale_param": {"filler": RANDOM, "bias_term": True, "bias_filler": RANDOM}} if kind == "Scale" else {}
            )
        layers.append(layer(kind, bottoms, [top], name, **fields))
        channels[top] = width
    return [
        *layers,
        layer("Pooling", [top], "pooled", pooling_param={"global_pooling": True, "pool": "AVE"}),
        layer("InnerProduct", "pooled", "scores", inner_product_param={"num_output": 4, "weight_filler": RANDOM}),
    ]


def one_by_one(net, first, last):
    """By hand, on the CPU: each layer reads and writes whole blobs."""
    for position in range(first, last + 1):
        bottom, top = ([net._blobs[n] for n in ids(position)] for ids in (net._bottom_ids, net._top_ids))
        net.layers[position].force_bypass_acl_path = True
        net.layers[position].Forward(bottom, top)


@pytest.mark.parametrize("seed", range(40))
def test_any_sequence_of_calls_leaves_the_same_blobs(backend, seed):
    dice, rng = random.Random(seed), np.random.default_rng(seed)
    layers, twins = random_layers(dice), []
    for _ in range(2):
        caffe.set_random_seed(seed)
        twins.append(make_net(*layers))
    net, plain = twins
    names, held, held_weights = net._layer_names, {}, []

    def write(arrays):
        values = 0.5 * rng.standard_normal(arrays[0].shape)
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
            shape = dice.randint(1, 2), 3, dice.randint(3, 9), dice.randint(3, 9)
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
            write(dice.choice(held_weights))
        elif action == "flag":
            dice.choice(net.layers).force_bypass_acl_path ^= True
            caffe.set_num_threads(dice.randint(1, 3))
        for name, view in held.items():
            assert_close(view, plain.blobs[name].data, 1e-4)
    for name in net.blobs:
        assert_close(net.blobs[name].data, plain.blobs[name].data, 1e-4)
