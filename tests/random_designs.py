"""Seeded random nets, which reach the passes that fuse layers."""

from support import convolution, layer, make_net, source

import caffe_lite as caffe

RANDOM = {"type": "uniform", "min": -0.4, "max": 0.4}
CHANNELS = [3, 8, 16, 32, 32]
LARGE_SIDE = 24  # enough for Winograd, and for chains in a small cache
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


class HalveLayer(caffe.Layer):
    """A host layer, which splits a pass into stages."""

    def Reshape(self, bottom, top):
        top[0].reshape(*bottom[0].shape)

    def Forward_cpu(self, bottom, top):
        top[0].data[...] = bottom[0].data / 2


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
