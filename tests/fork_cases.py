"""A case or more for each layer of the later forks: its bottoms, settings and weights, and its formula."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import fork_formulas as f
import numpy as np
from support import layer, make_net, source


class Case(NamedTuple):
    """Its name starts with the layer's type."""

    inputs: Sequence[np.ndarray]
    fields: dict
    formula: Callable  # of the bottoms and then the weights; it gives a tuple for several tops
    weights: Sequence[np.ndarray] = ()

    def expected(self):
        tops = self.formula(*map(np.float64, (*self.inputs, *self.weights)))
        return tops if isinstance(tops, tuple) else (tops,)

    @property
    def fed(self):
        return {f"x{index}": values for index, values in enumerate(self.inputs)}

    def layers(self, name):
        tops = [f"y{index}" for index in range(len(self.expected()))]
        sources = [source(blob, values.shape) for blob, values in self.fed.items()]
        return [*sources, layer(name.split()[0], self.fed, tops, "subject", **self.fields)]

    def net(self, name):
        return make_net(*self.layers(name), weights={"subject": self.weights})


_rng = np.random.default_rng(0)


def _noise(*shape):
    return _rng.standard_normal(shape, np.float32)


X, OTHER, FLOW, VIDEO = _noise(2, 20, 6, 8), _noise(2, 20, 6, 8), 2 * _noise(2, 2, 6, 8), _noise(2, 3, 5, 6, 7)
IMAGE, SMALL, GRID = _noise(2, 3, 6, 8), _noise(2, 5, 3, 4), np.float32(np.indices((6, 8))[::-1])
MASK = np.float32(_rng.integers(48, size=SMALL.shape))  # with repeats, of which the last wins
REGIONS = np.float32([[0, 1, 2, 9, 7], [1, -3, 0.5, 20, 13], [1, 4.2, 3.1, 4.7, 3.4], [0, 6, 6, 2, 2]])
SCORES = np.float32(_rng.integers(3, size=(12, 3, 3))) + 0.1 * _noise(12, 3, 3)
STARTS = np.float32([[0, 0, 0], *[[1, 1, 1]] * 4, [1, 0, 1], *[[1, 1, 0]] * 6])
LSTM = _noise(12, 3), _noise(12, 3), _noise(12)
KERNEL_3D, BIAS = _noise(4, 3, 2, 3, 3), _noise(4)
C3D = {"kernel_depth": 2, "temporal_stride": 2, "temporal_pad": 1}
ND = {"kernel_shape": {"dim": [2, 3, 3]}, "stride_shape": {"dim": [1, 2, 2]}, "pad_shape": {"dim": [0, 1, 1]}}
STATISTICS = [_noise(1, 20, 1, 1), _noise(1, 20, 1, 1), _noise(1, 20, 1, 1), abs(_noise(1, 20, 1, 1))]


def _correlation(**param):
    return Case([X, OTHER], {"correlation_param": param}, lambda a, b: f.correlation(a, b, **param))


def _resample(height, width, formula, **param):
    return Case([IMAGE], {"resample_param": {"height": height, "width": width, **param}}, formula)


def _dense_block(has_bottleneck):
    def statistics(widths):
        return [0.5 + abs(_noise(1, width, 1, 1)) for _ in range(4) for width in widths]

    blobs = [_noise(2, width, 3, 3) for width in ((8, 8) if has_bottleneck else (5, 7))] + statistics((5, 7))
    if has_bottleneck:
        blobs += [_noise(8, width, 1, 1) for width in (5, 7)] + statistics((8, 8))
    fields = {"denseblock_param": {"numTransition": 2, "growthRate": 2, "use_BC": has_bottleneck}}
    return Case([SMALL], fields, lambda *arrays: f.dense_block(*arrays, transitions=2), [*blobs, np.float32([4])])


def _unpooling(method, formula, *mask):
    param = {"unpool": method, "kernel_size": 3, "stride": 2, "unpool_h": 6, "unpool_w": 8}
    return Case([SMALL, *mask], {"unpooling_param": param}, formula)


def _batch_statistics(x, scale, shift):
    mean, variance = x.mean((0, 2, 3), keepdims=True), x.var((0, 2, 3), keepdims=True)
    return (x - mean) / np.sqrt(variance + 1e-9) * scale + shift, mean, variance


def _nearest(rows, columns, **param):
    fields = {"output_height": len(rows), "output_width": len(columns), "data_format": "NCHW", **param}
    return Case([SMALL], {"resize_nearest_neighbor_param": fields}, lambda x: x[:, :, rows][..., columns])


def _pixel_shuffle(x):
    out = np.zeros((2, 5, 12, 16))
    for row, column in np.ndindex(2, 2):
        out[..., row::2, column::2] = x[:, 2 * row + column :: 4]
    return out


CASES = {
    "Mish": Case([10 * X], {}, lambda x: x * np.tanh(np.log1p(np.exp(x)))),
    "Softplus": Case([X], {}, lambda x: np.log1p(np.exp(x))),
    "Gelu": Case([2 * X], {}, lambda x: x * (1 + np.vectorize(math.erf)(x / math.sqrt(2))) / 2),
    "HardSigmoid": Case([3 * X], {"hardsigmoid_param": {"alpha": 0.25}}, lambda x: (x / 4 + 0.5).clip(0, 1)),
    "HardSwish": Case([3 * X], {}, lambda x: x * (x + 3).clip(0, 6) / 6),
    "Identity": Case([X], {}, lambda x: x),
    "SoftMax": Case([X], {}, lambda x: np.exp(x) / np.exp(x).sum(3, keepdims=True)),
    "ChannelsPReLU": Case([IMAGE], {}, lambda x, s: np.where(x > 0, x, x * s[:, None, None]), [_noise(3)]),
    "ReLU to six": Case([9 * X], {"relu_param": {"relu6": True}}, lambda x: x.clip(0, 6)),
    "ReLU with bounds": Case(
        [X],
        {"relu_param": {"negative_slope": 0.5, "minimum": -0.25, "maximum": 1}},
        lambda x: np.maximum(x, x / 2).clip(-0.25, 1),
    ),
    "Eltwise of one": Case([X], {"eltwise_param": {"coeff": [0.25]}}, lambda x: x / 4),
    "Eltwise quotient": Case([X, 1 + abs(OTHER)], {"eltwise_param": {"operation": "DIV"}}, np.divide),
    "Eltwise minimum": Case([X, OTHER], {"eltwise_param": {"operation": "MIN"}}, np.minimum),
    "Eltwise from an axis": Case([X, _noise(20)], {"eltwise_param": {"axis": 1}}, lambda x, y: x + y[:, None, None]),
    "PixelShuffle": Case([X], {"pixelshuffle_param": {"upscale_factor": 2}}, _pixel_shuffle),
    "Reshape that shuffles": Case([X], {"reshape_param": {"pixelshuffler": 2}}, _pixel_shuffle),
    "Squeeze": Case([_noise(1, 3, 1, 2)], {"squeeze_param": {"axis": [2]}}, lambda x: x[:, :, 0]),
    "ResizeNearestNeighbor": _nearest([0, 0, 1, 1, 2], [0, 1, 2]),
    "ResizeNearestNeighbor corners": _nearest([0, 1, 1, 2, 2], [0, 2, 3], align_corners=True),
    "ResizeNearestNeighbor centres": _nearest([0, 0, 1, 2, 2], [0, 2, 3], half_pixel_centers=True),
    "AutoCrop": Case([X, OTHER], {"crop_param": {"offset": [0]}}, lambda x, _: x),
    "BN with its statistics": Case([X], {}, _batch_statistics, STATISTICS[:2]),
    "BN of CTPN": Case(
        [X],
        {"bn_param": {"moving_average": True, "var_eps": 0.5}},
        lambda x, scale, shift, mean, variance: (x - mean) / np.sqrt(variance + 0.5) * scale + shift,
        STATISTICS,
    ),
    "Correlation": _correlation(pad=4, kernel_size=1, max_displacement=4, stride_2=2),
    "Correlation of patches": _correlation(pad=3, kernel_size=3, max_displacement=2, stride_1=2),
    "Correlation by differences": _correlation(pad=1, kernel_size=1, max_displacement=2, correlation_type="SUBTRACT"),
    "Warp": Case([X, GRID + FLOW], {}, f.warp),
    "FlowWarp": Case([X, FLOW], {}, f.flow_warp),
    "FlowWarp to NaN": Case(
        [X, FLOW], {"flow_warp_param": {"fill_value": "NOT_A_NUMBER"}}, lambda *given: f.flow_warp(*given, np.nan)
    ),
    "Grid": Case([X], {}, lambda x: np.array([GRID, GRID])),
    "SpatialTransformer": Case([X, _noise(2, 6)], {}, lambda x, theta: f.transform(x, theta, (6, 8))),
    "SpatialTransformer that shifts": Case(
        [X, _noise(2, 2)],
        {"st_param": {"output_H": 3, "output_W": 5, "theta_1_1": 0.5, "theta_1_2": 0, "theta_2_1": 0, "theta_2_2": 1}},
        lambda x, shifts: f.transform(x, np.array([[0.5, 0, down, 0, 1, across] for down, across in shifts]), (3, 5)),
    ),
    "Resample": _resample(15, 17, lambda x: f.resample(x, (15, 17))),
    "Resample down": _resample(2, 3, lambda x: f.resample(x, (2, 3))),
    "Resample down sharply": _resample(2, 3, lambda x: f.resample(x, (2, 3), antialias=False), antialias=False),
    "Resample cubic": _resample(9, 12, lambda x: f.resample(x, (9, 12), f.cubic), type="CUBIC"),
    "Resample nearest": _resample(12, 16, lambda x: x.repeat(2, 2).repeat(2, 3), type="NEAREST"),
    "Resample like another": Case([IMAGE, SMALL], {}, lambda x, _: f.resample(x, (3, 4))),
    "Downsample": Case([X, SMALL], {}, lambda x, _: f.downsample(x, (3, 4))),
    "Accum": Case([SMALL, IMAGE], {}, lambda a, b: np.concatenate([f.corners_aligned(a, (6, 8)), b], 1)),
    "Accum to a multiple": Case(
        [IMAGE], {"accum_param": {"size_divisible_by": 5}}, lambda x: f.corners_aligned(x, (10, 10))
    ),
    "ChannelNorm": Case([X], {}, lambda x: np.linalg.norm(x, axis=1, keepdims=True)),
    "NegSquare": Case([X], {}, lambda x: -(x**2)),
    "ExpMax": Case([X], {}, lambda x: np.exp(x - x.max(1, keepdims=True))),
    "DataAugmentation": Case(
        [IMAGE],
        {"augmentation_param": {"recompute_mean": 10, "mean_per_pixel": False, "crop_height": 4, "crop_width": 4}},
        lambda x, count, of_pixels, of_channels: x[..., 1:5, 2:6] - of_channels,
        [np.full((1, 1, 1, 1), 10), _noise(1, 3, 4, 4), _noise(1, 3, 1, 1)],
    ),
    "DataAugmentation that still averages": Case(
        [IMAGE],
        {"augmentation_param": {"recompute_mean": 10}},
        lambda x, count, of_pixels, _: x - (3 * of_pixels + x.mean(0)) / 4,
        [np.full((1, 1, 1, 1), 3), _noise(1, 3, 6, 8), _noise(1, 3, 1, 1)],
    ),
    "Convolution3D": Case(
        [VIDEO],
        {"convolution3d_param": {"num_output": 4, "kernel_size": 3, "pad": 1, **C3D}},
        lambda *given: f.convolve_volume(*given, (2, 1, 1), (1, 1, 1)),
        [KERNEL_3D, BIAS],
    ),
    "NdConvolution": Case(
        [VIDEO],
        {"convolution_param": {"num_output": 4, **ND}},
        lambda *given: f.convolve_volume(*given, (1, 2, 2), (0, 1, 1)),
        [KERNEL_3D, BIAS],
    ),
    "Pooling3D": Case(
        [VIDEO],
        {"pooling3d_param": {"kernel_size": 2, "stride": 2, "kernel_depth": 2, "temporal_stride": 2}},
        lambda x: f.pool_volume(x, 2, 2, 0, (3, 3, 4), is_max=True),
    ),
    "NdPooling": Case(
        [VIDEO],
        {"pooling_param": {"pool": "AVE", **ND}},
        lambda x: f.pool_volume(x, (2, 3, 3), (1, 2, 2), (0, 1, 1), (4, 4, 4), is_max=False),
    ),
    "DeformableConvolution": Case(
        [X, _noise(2, 36, 3, 4)],
        {
            "deformable_convolution_param": {
                "num_output": 4,
                "kernel_size": [3],
                "stride": [2],
                "pad": [2],
                "dilation": [2],
                "deformable_group": 2,
            }
        },
        lambda *given: f.deformable(*given, stride=2, pad=2, dilation=2, groups=2),
        [_noise(4, 20, 3, 3), BIAS],
    ),
    "DenseBlock": _dense_block(False),
    "DenseBlock with bottlenecks": _dense_block(True),
    "CTCGreedyDecoder": Case([SCORES], {}, lambda scores: f.greedy_labels(scores, 0)),
    "CTCGreedyDecoder with lengths": Case([SCORES, STARTS], {}, lambda x, _: f.greedy_labels(x, 2, [12, 5, 6])),
    "Lstm of interleaved streams": Case(
        [SCORES.reshape(36, 3), STARTS.reshape(36)],
        {"lstm_param": {"num_output": 3, "batch_size": 3}},
        lambda x, starts, *blobs: f.lstm(x.reshape(12, 3, 3), starts.reshape(12, 3), *blobs).reshape(36, 3),
        LSTM,
    ),
    "Lstm of four axes": Case(
        [SCORES[..., None]],
        {"lstm_param": {"num_output": 3}},
        lambda x, *blobs: f.lstm(x[..., 0], np.ones((12, 3)), *blobs),
        LSTM,
    ),
    "Unpooling by a mask": _unpooling("MAX", lambda x, mask: f.unpool(x, mask, (6, 8)), MASK),
    "Unpooling to corners": _unpooling("MAX", lambda x: f.spread(x, 1, 2, (6, 8))),
    "Unpooling that shares": _unpooling("AVE", lambda x: f.spread(x, 3, 2, (6, 8), averages=True)),
    "Unpooling that tiles": _unpooling("TILE", lambda x: f.spread(x, 3, 2, (6, 8))),
    "MaxUnpool": Case([SMALL, MASK, IMAGE], {}, lambda x, mask, _: f.unpool(x, mask, (6, 8))),
    "MaxUnPool": Case([SMALL, MASK], {"max_unpool_param": {"dst_h": 7, "dst_w": 7}}, lambda *x: f.unpool(*x, (7, 7))),
    "ROIAlign of Cascade R-CNN": Case(
        [X, REGIONS],
        {"roi_pooling_param": {"pooled_h": 2, "pooled_w": 3, "spatial_scale": 0.5, "pad_ratio": 0.125}},
        lambda *given: f.align_corners(*given, (2, 3), 0.5, 0.125),
    ),
    "ROIAlign of Detectron": Case(
        [X, REGIONS],
        {"roi_align_param": {"pooled_h": 2, "pooled_w": 3, "spatial_scale": 0.5, "sampling_ratio": 2}},
        lambda *given: f.align_bins(*given, (2, 3), 0.5, 2),
    ),
    "ROIPooling with context": Case(
        [X, np.float32([[1, 2, 2, 5, 3]])],
        {"roi_pooling_param": {"pooled_h": 1, "pooled_w": 1, "pad_ratio": 0.5}},
        lambda x, _: x[1:, :, 1:5, 0:8].max((2, 3), keepdims=True),
    ),
    "DecodeBBox": Case(
        [_noise(4, 8), REGIONS],
        {"bbox_reg_param": {"bbox_mean": [0, 0.5, 0, 0], "bbox_std": [0.125, 0.125, 0.25, 0.25]}},
        lambda *given: f.moved_boxes(*given, [0, 0.5, 0, 0], [0.125, 0.125, 0.25, 0.25]),
    ),
}
