"""Each layer's gradient against finite differences of its own forward pass."""

import layer_cases
import layers_of_users
import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from support import layer, make_net, source

import caffe_lite as caffe

MAP = (2, 4, 5, 6)


def case(kind, *shapes, tops=1, phase=caffe.TEST, positive=False, **fields):
    return kind, shapes or (MAP,), tops, phase, positive, fields


def conv(kind="Convolution", *shapes, tops=1, **param):
    return case(kind, *shapes, tops=tops, convolution_param={"num_output": 6, "kernel_size": [3]} | param)


def pool(method, *shapes, **param):
    return case("Pooling", *shapes, pooling_param={"pool": method} | param)


CASES = {
    "convolution": conv(pad=[1]),
    "convolution that leaves a row unread": conv("Convolution", (1, 4, 8, 6), stride=[2], group=2),
    "convolution, strided 1x1": conv(kernel_size=[1], stride=[2]),
    "convolution padded beyond its kernel": conv(kernel_size=[1], pad=[2]),
    "convolution, dilated and grouped": conv(dilation=[2], pad=[2, 1], group=2),
    "convolution, SAME": conv(stride=[2], pad_mode="SAME"),
    "convolution with uneven padding": conv(pad_t=0, pad_b=2, pad_l=1, pad_r=0),
    "convolution over the whole map": conv(kernel_size=[5, 6]),
    "convolution, depthwise": conv("ConvolutionDepthwise", num_output=4, stride=[2], pad=[1]),
    "convolution, depthwise with a multiplier": conv(num_output=8, group=4, pad=[1]),
    "convolution in 1-D": conv("Convolution", (2, 4, 9), stride=[2]),
    "convolution in 3-D": conv("Convolution", (1, 4, 5, 4, 4), stride=[2], pad=[1], group=2),
    "convolution in 3-D, unit stride": conv("Convolution", (1, 2, 4, 4, 4), pad=[1]),
    "convolution on axis 2": conv("Convolution", (2, 2, 3, 4, 4), axis=2),
    "convolution of two bottoms": conv("Convolution", MAP, MAP, tops=2),
    "deconvolution": conv("Deconvolution", kernel_size=[4], stride=[2], pad=[1], group=2),
    "deconvolution, SAME": conv("Deconvolution", stride=[2], pad_mode="SAME"),
    "deconvolution in 3-D": conv("Deconvolution", (1, 2, 3, 3, 3), stride=[2]),
    "inner product": case("InnerProduct", inner_product_param={"num_output": 7}),
    "inner product of many rows": case("InnerProduct", inner_product_param={"num_output": 7, "axis": 2}),
    "inner product, transposed": case("InnerProduct", inner_product_param={"num_output": 7, "transpose": True}),
    "max pooling": pool("MAX", kernel_size=3, stride=2, pad=1),
    "max pooling, global": pool("MAX", global_pooling=True),
    "average pooling": pool("AVE", kernel_size=3, stride=2, pad=1),
    "average pooling without the padding": pool("AVE", kernel_size=3, stride=2, pad=1, avg_include_pad=False),
    "average pooling with gaps": pool("AVE", (1, 2, 8, 8), kernel_size=2, stride=3),
    "average pooling, global": pool("AVE", global_pooling=True),
    "relu": case("ReLU"),
    "relu, leaky": case("ReLU", relu_param={"negative_slope": 0.2}),
    "relu, negative slope": case("ReLU", relu_param={"negative_slope": -0.5}),
    "relu6": case("ReLU6"),
    "prelu": case("PReLU"),
    "prelu, shared": case("PReLU", prelu_param={"channel_shared": True}),
    "sigmoid": case("Sigmoid"),
    "tanh": case("TanH"),
    "absval": case("AbsVal"),
    "bnll": case("BNLL"),
    "elu": case("ELU", elu_param={"alpha": 0.7}),
    "swish": case("Swish", swish_param={"beta": 1.5}),
    "exp": case("Exp", exp_param={"base": 2, "scale": 0.3, "shift": 1}),
    "log": case("Log", positive=True, log_param={"base": 10, "scale": 2, "shift": 1}),
    "power": case("Power", positive=True, power_param={"power": -1.5, "scale": 2, "shift": 1}),
    "power, square": case("Power", power_param={"power": 2}),
    "power, linear": case("Power", power_param={"scale": -3, "shift": 1}),
    "clip": case("Clip", clip_param={"min": -1, "max": 2}),
    "dropout": case("Dropout"),
    "dropout that scales in TEST": case("Dropout", dropout_param={"scale_train": False, "dropout_ratio": 0.3}),
    "dropout in TRAIN": case("Dropout", phase=caffe.TRAIN),
    "sum": case("Eltwise", MAP, MAP, MAP, eltwise_param={"coeff": [2, 1, -0.5]}),
    "product": case("Eltwise", MAP, MAP, MAP, eltwise_param={"operation": "PROD"}),
    "maximum": case("Eltwise", MAP, MAP, MAP, eltwise_param={"operation": "MAX"}),
    "scale": case("Scale", scale_param={"bias_term": True}),
    "scale over two axes": case("Scale", scale_param={"axis": -2, "num_axes": -1}),
    "scale by a bottom": case("Scale", MAP, (2, 4), scale_param={"axis": 0, "bias_term": True}),
    "scale by a scalar bottom": case("Scale", MAP, ()),
    "bias": case("Bias"),
    "bias from a bottom": case("Bias", MAP, (4, 5)),
    "axpy": case("Axpy", (2, 4, 1, 1), MAP, MAP),
    "softmax": case("Softmax"),
    "softmax on the last axis": case("Softmax", softmax_param={"axis": -1}),
    "lrn": case("LRN", lrn_param={"local_size": 3, "k": 2}),
    "lrn wider than the channels": case("LRN", lrn_param={"local_size": 11, "beta": 0.6}),
    "lrn within a channel": case("LRN", lrn_param={"local_size": 3, "norm_region": "WITHIN_CHANNEL"}),
    "batch norm": case("BatchNorm"),
    "batch norm of a vector": case("BatchNorm", (5,), phase=caffe.TRAIN),
    "batch norm by the batch": case("BatchNorm", phase=caffe.TRAIN),
    "batch norm with a scale": case("BatchNorm", batch_norm_param={"scale_bias": True}),
    "batch norm with a scale, by the batch": case(
        "BatchNorm", phase=caffe.TRAIN, batch_norm_param={"scale_bias": True}
    ),
    "segnet's bn": case("BN"),
    "segnet's bn for inference": case("BN", bn_param={"bn_mode": "INFERENCE"}),
    "pspnet's bn": case("BN", bn_param={"frozen": True}),
    "normalize": case("Normalize"),
    "normalize each pixel": case("Normalize", norm_param={"across_spatial": False, "channel_shared": False}),
    "mvn": case("MVN", mvn_param={"eps": 0.5}),
    "mvn across channels": case("MVN", (3, 7), mvn_param={"across_channels": True}),
    "mvn of the mean only": case("MVN", mvn_param={"normalize_variance": False}),
    "reduction to a sum": case("Reduction", reduction_param={"coeff": 2}),
    "reduction to a mean": case("Reduction", reduction_param={"operation": "MEAN", "axis": 2}),
    "reduction of magnitudes": case("Reduction", reduction_param={"operation": "ASUM", "axis": -1}),
    "reduction of squares": case("Reduction", reduction_param={"operation": "SUMSQ", "axis": 1, "coeff": -0.5}),
    "tile": case("Tile", tile_param={"axis": 2, "tiles": 3}),
    "im2col": case(
        "Im2col", convolution_param={"kernel_size": [3, 2], "stride": [2, 1], "pad": [1], "dilation": [1, 2]}
    ),
    "spp": case("SPP", spp_param={"pyramid_height": 2}),
    "spp of averages": case("SPP", spp_param={"pyramid_height": 2, "pool": "AVE"}),
    "euclidean loss": case("EuclideanLoss", (3, 4), (3, 4)),
    "split": case("Split", tops=3),
    "flatten": case("Flatten"),
    "reshape": case("Reshape", reshape_param={"shape": {"dim": [0, -1, 3]}}),
    "concat": case("Concat", MAP, (2, 4, 2, 6), concat_param={"axis": -2}),
    "concat of one": case("Concat"),
    "slice": case("Slice", tops=3, slice_param={"axis": 3, "slice_point": [1, 4]}),
    "crop": case("Crop", MAP, (1, 1, 3, 2), crop_param={"offset": [1, 3]}),
    "crop center": case("CropCenter", crop_center_param={"crop_size": [0, 0, 1, 2]}),
    "permute": case("Permute", permute_param={"order": [0, 2, 3, 1]}),
    "transpose": case("Transpose", transpose_param={"dim": [2, 0, 3, 1]}),
    "reverse": case("Reverse", reverse_param={"axis": 2}),
    "shuffle channel": case("ShuffleChannel", (2, 6, 2, 2), shuffle_channel_param={"group": 2}),
    "reorg": case("Reorg", (1, 8, 4, 6), reorg_param={"stride": 2}),
    "depth to space": case("DepthToSpace", (1, 8, 2, 3), depth_to_space_param={"block_size": 2, "data_format": "NCHW"}),
    "resize nearest": case("ResizeNearest", resize_nearest_param={"height_scale": 2.5, "width_scale": 0.5}),
    "upsample": case("Upsample", upsample_param={"scale": 2}),
    "interp": case("Interp", interp_param={"zoom_factor": 3}),
    "interp, cropped and shrunk": case("Interp", interp_param={"height": 1, "width": 3, "pad_beg": -1, "pad_end": -1}),
    "interp to a bottom's size": case("Interp", MAP, (1, 1, 7, 11)),
    "lstm unit": case("LSTMUnit", (1, 2, 3), (1, 2, 12), (1, 2), tops=2),
    "largest values": case("ArgMax", argmax_param={"out_max_val": True, "top_k": 2, "axis": 1}),
    "local connect": case("LocalConnect", local_param={"num_output": 3, "kernel_size": 3, "stride": 2, "pad": 1}),
}


def spaced_values(rng, shapes, positive):
    """Values from -8 to 8 that keep a distance from each other and from whole numbers, where gradients jump."""
    counts = [int(np.prod(shape)) for shape in shapes]
    steps = -(-sum(counts) // 16)
    values = (rng.permutation(16 * steps)[: sum(counts)] + 0.5) / steps - 8
    parts = np.split(np.abs(values) + 0.5 if positive else values, np.cumsum(counts)[:-1])
    return [part.reshape(shape) for part, shape in zip(parts, shapes)], 0.2 / steps


def check(net, inputs, reach, rng, differentiable=None):
    """Compare the gradient of a random sum of the outputs with central differences, along random directions."""
    for blob in (blob for blobs in net.params.values() for blob in blobs):
        signs = (
            1
            if any("BN" in each.type or "Norm" in each.type for each in net.layers)
            else rng.choice([-1, 1], blob.shape)
        )
        blob.data[...] = rng.uniform(0.5, 1.5, blob.shape) * signs

    def run(**changed):
        caffe.set_random_seed(1)
        return net.forward(**inputs | changed)

    diffs = {name: rng.standard_normal(y.shape) for name, y in run().items()}
    gradients = {name: dx.copy() for name, dx in net.backward(**diffs).items()}
    for name in differentiable or inputs:
        for _ in range(3):
            move = min(reach, 0.02) * rng.choice([-1, 1], inputs[name].shape)
            above, below = (
                {k: y.astype(float) for k, y in run(**{name: inputs[name] + m}).items()} for m in (move, -move)
            )
            want = sum(((above[k] - below[k]) * diffs[k]).sum() for k in diffs) / 2
            rounding = sum(np.linalg.norm(above[k] * diffs[k]) for k in diffs) * 3e-7
            terms = gradients[name] * move
            assert terms.sum() == pytest.approx(want, abs=2e-3 * np.linalg.norm(terms) + rounding), name


def check_layer(kind, shapes, tops, phase, positive, fields, in_place=False):
    rng, names = np.random.default_rng(0), [f"x{i}" for i in range(len(shapes))]
    subject = layer(kind, names, names[:1] if in_place else [f"y{i}" for i in range(tops)], "subject", **fields)
    net = make_net(*map(source, names, shapes), subject, phase=phase, force_backward=True)
    values, reach = spaced_values(rng, shapes, positive)
    check(net, dict(zip(names, values)), reach, rng)


@pytest.mark.parametrize("name", CASES)
def test_gradient_matches_finite_differences(name):
    check_layer(*CASES[name])


LABELS = np.array([2, 0, 1])
PIXEL_LABELS = np.array([[2, 0], [1, 1], [0, 2]])
IGNORE = {"ignore_label": 1}
# The first bottom's shape, the other bottoms, and the settings.
WITH_LABELS = {
    "softmax loss": ("SoftmaxWithLoss", (3, 4), [LABELS], {}),
    "softmax loss that ignores a label": ("SoftmaxWithLoss", (3, 4, 2), [PIXEL_LABELS], {"loss_param": IGNORE}),
    "softmax loss, unnormalised": ("SoftmaxWithLoss", (3, 4), [LABELS], {"loss_param": {"normalization": "NONE"}}),
    "sigmoid loss": ("SigmoidCrossEntropyLoss", (3, 2), [PIXEL_LABELS / 2], {"loss_param": IGNORE}),
    "hinge loss": ("HingeLoss", (3, 4), [LABELS], {}),
    "hinge loss, squared": ("HingeLoss", (3, 4), [LABELS], {"hinge_loss_param": {"norm": "L2"}}),
    "multinomial loss": ("MultinomialLogisticLoss", (3, 4), [LABELS], {}),
    "infogain loss": ("InfogainLoss", (3, 3), [LABELS, np.arange(9).reshape(3, 3)], {"loss_param": IGNORE}),
    "contrastive loss": ("ContrastiveLoss", (3, 2), [PIXEL_LABELS, LABELS], {"contrastive_loss_param": {"margin": 20}}),
    "contrastive loss, legacy": (
        "ContrastiveLoss", (3, 2), [PIXEL_LABELS, LABELS],
        {"contrastive_loss_param": {"margin": 200, "legacy_version": True}},
    ),
    "batch reindex": ("BatchReindex", (4, 2), [np.array([3, 0, 3])], {}),
    "filter": ("Filter", (3, 2), [LABELS], {}),
}  # fmt: skip


@pytest.mark.parametrize("kind, shape, others, fields", WITH_LABELS.values(), ids=WITH_LABELS)
def test_layers_that_take_labels(kind, shape, others, fields, rng):
    (x,), reach = spaced_values(rng, [shape], kind == "MultinomialLogisticLoss")
    inputs = {"x": x} | {f"other{i}": values for i, values in enumerate(others)}
    subject = layer(kind, inputs, "y", propagate_down=[True] + [False] * len(others), loss_weight=[1], **fields)
    learner = layer("Bias", "x", "x", "learner")  # without it, the net would have no reason to go backward
    net = make_net(*(source(name, values.shape) for name, values in inputs.items()), learner, subject)
    check(net, inputs, reach, rng, differentiable=["x"])


IN_PLACE = [
    "relu", "relu, leaky", "relu, negative slope", "relu6", "prelu", "sigmoid", "tanh", "absval", "elu", "swish", "log",
    "power", "clip", "dropout in TRAIN", "product", "scale by a bottom", "softmax", "lrn",
    "batch norm by the batch", "normalize", "reverse",
]  # fmt: skip


@pytest.mark.parametrize("name", IN_PLACE)
def test_in_place_on_the_input_itself(name):
    check_layer(*CASES[name], in_place=True)


CHAINS = {
    "batch norm, scale and prelu": [("BatchNorm", {}), ("Scale", {}), ("PReLU", {})],
    "sigmoid, then dropout": [("Sigmoid", {}), ("Dropout", {})],
    "dropout between two": [("TanH", {}), ("Dropout", {}), ("Swish", {}), ("Power", {"power_param": {"power": 2}})],
    "relu, then a shift": [("ReLU", {}), ("Bias", {})],
    "the same layer twice": [("ELU", {}), ("Bias", {}), ("ELU", {})],
}


@pytest.mark.parametrize("phase", [caffe.TEST, caffe.TRAIN])
@pytest.mark.parametrize("chain", CHAINS.values(), ids=CHAINS)
def test_chains_that_overwrite_what_their_gradients_need(chain, phase, rng):
    first = layer("Power", "x", "y", "first", power_param={"scale": 0.25})
    rest = [layer(kind, "y", "y", f"step{i}", **fields) for i, (kind, fields) in enumerate(chain)]
    net = make_net(source("x", (3, 4, 2)), first, *rest, phase=phase, force_backward=True)
    check(net, {"x": rng.uniform(-8, 8, (3, 4, 2))}, 0.004, rng)


def test_an_in_place_layer_behind_a_flatten_overwrites_the_top_before_it(rng):
    layers = layer("TanH", "x", "a"), layer("Flatten", "a", "b"), layer("Exp", "b", "b", "exp")
    check(make_net(source("x", MAP), *layers, force_backward=True), {"x": rng.standard_normal(MAP)}, 0.01, rng)


@pytest.mark.parametrize("kernel", [2, 3])
def test_unpooling_by_a_mask(kernel, rng):
    pooling = layer("Pooling", "x", "small mask", pooling_param={"kernel_size": kernel, "stride": 2})
    unpooling = layer("Upsample", "small mask", "y", upsample_param={"upsample_h": 5, "upsample_w": 6})
    (x,), reach = spaced_values(rng, [MAP], False)
    check(make_net(source("x", MAP), pooling, unpooling, force_backward=True), {"x": x}, reach, rng)


def pairs(low, high):
    return st.lists(st.integers(low, high), min_size=2, max_size=2)


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.booleans(), pairs(1, 9), pairs(1, 4), pairs(1, 3), pairs(0, 4), pairs(1, 2), st.sampled_from([1, 2, 4]))
def test_convolutions_of_any_geometry(transposed, size, kernel, stride, pad, dilation, group):
    n, k, s, p, d = map(np.array, (size, kernel, stride, pad, dilation))
    assume(((n - 1) * s + (k - 1) * d >= 2 * p).all() if transposed else (n + 2 * p > (k - 1) * d).all())
    param = {"num_output": 4, "kernel_size": kernel, "stride": stride, "pad": pad, "dilation": dilation, "group": group}
    check_layer(*conv("Deconvolution" if transposed else "Convolution", (1, 4, *size), **param))


def test_the_probabilities_of_a_softmax_loss_have_a_gradient_too(rng):
    loss = layer("SoftmaxWithLoss", "x label", "loss prob", loss_weight=[1, 0])
    net = make_net(source("x", (3, 4)), source("label", (3,)), loss, force_backward=True)
    check(net, {"x": rng.standard_normal((3, 4)), "label": LABELS}, 0.01, rng, differentiable=["x"])


def test_branches_that_read_no_values_add_nothing(rng):
    priors = layer("PriorBox", "x x", "priors", prior_box_param={"min_size": [2]})
    net = make_net(source("x", MAP), layer("Silence", "x"), priors, layer("TanH", "x", "y"), force_backward=True)
    check(net, {"x": rng.standard_normal(MAP)}, 0.01, rng)


@pytest.mark.parametrize("name", layers_of_users.LAYERS)
def test_a_users_layer_has_the_gradient_of_its_operations(name, monkeypatch, rng):
    (x,), reach = spaced_values(rng, [layers_of_users.MAP], False)
    check(layers_of_users.net_of(name, monkeypatch), {"x": x}, reach, rng)


def check_by_formula(case, name, which, rng):
    """A formula in float64 allows a step too small to cross a kink."""
    net = make_net(*case.layers(name), weights={"subject": case.weights}, force_backward=True)
    diffs = {top: rng.standard_normal(y.shape) for top, y in net.forward(**case.fed).items()}
    gradient, move = net.backward(**diffs)[f"x{which}"], 1e-6 * rng.standard_normal(case.inputs[which].shape)
    above, below = (
        case._replace(inputs=[x + shift if index == which else x for index, x in enumerate(case.inputs)]).expected()
        for shift in (move, -move)
    )
    want = sum(np.nansum((high - low) * diff) for high, low, diff in zip(above, below, diffs.values())) / 2
    assert (gradient * move).sum() == pytest.approx(want, abs=1e-3 * np.linalg.norm(gradient * move) + 1e-12)


@pytest.mark.parametrize(
    "name, which", [(name, which) for name, case in layer_cases.CASES.items() for which in case.smooth_bottoms]
)
def test_gradient_matches_that_of_the_formula(name, which, rng):
    check_by_formula(layer_cases.CASES[name], name, which, rng)


@pytest.mark.parametrize("kind", ["LSTM", "RNN"])
def test_recurrent_layers_carry_the_gradient_through_time(kind, rng):
    param = {"num_output": 3, "expose_hidden": True}
    states = {f"state{index}": rng.standard_normal((1, 2, 3)) for index in range(2 if kind == "LSTM" else 1)}
    inputs = {"x": rng.standard_normal((4, 2, 3)), "cont": np.float32([[1, 0], [1, 1], [0, 1], [1, 1]])}
    inputs |= {"static": rng.standard_normal((2, 5))} | states
    subject = layer(kind, inputs, ["y", *(f"last_{name}" for name in states)], recurrent_param=param)
    net = make_net(*(source(name, x.shape) for name, x in inputs.items()), subject, force_backward=True)
    check(net, inputs, 0.002, rng, differentiable=["x", "static", *states])


@pytest.mark.parametrize(
    "kind, fields",
    [
        ("ROIPooling", {"roi_pooling_param": {"pooled_h": 2, "pooled_w": 3, "spatial_scale": 0.5}}),
        ("PSROIPooling", {"psroi_pooling_param": {"group_size": 2, "output_dim": 1, "spatial_scale": 0.5}}),
    ],
)
def test_pooled_regions(kind, fields, rng):
    (x,), reach = spaced_values(rng, [MAP], False)
    regions = np.float32([[1, 2, 1, 9, 7], [0, -3, 0.5, 20, 13], [1, 4, 3, 5, 3], [0, 40, 0, 50, 9]])
    subject = layer(kind, "x regions", "y", **fields)
    net = make_net(source("x", MAP), source("regions", regions.shape), subject, force_backward=True)
    check(net, {"x": x, "regions": regions}, reach, rng, differentiable=["x"])


def test_mean_field_iterations(rng):
    inputs = {name: rng.standard_normal((1, 3, 4, 5)) for name in ("unary", "first", "image")}
    subject = layer("MultiStageMeanfield", inputs, "y", multi_stage_meanfield_param={"num_iterations": 2})
    net = make_net(*(source(name, x.shape) for name, x in inputs.items()), subject, force_backward=True)
    check(net, inputs, 0.002, rng, differentiable=["unary", "first"])
