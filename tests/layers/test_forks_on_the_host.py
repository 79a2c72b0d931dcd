"""The later forks' layers that work on the host, in part or whole: boxes, the random field, and files."""

import math

import formulas
import numpy as np
import pytest
from PIL import Image
from support import assert_close, layer, make_net, noise, run_layer, source

from caffe_lite.errors import CaffeError
from caffe_lite.layers import lattice


def overlap(a, b, border):
    width, height = np.maximum(np.minimum(a[2:], b[2:]) - np.maximum(a[:2], b[:2]) + border, 0)
    areas = sum(np.prod(np.subtract(box[2:], box[:2]) + border) for box in (a, b))
    return width * height / (areas - width * height)


def proposals(scores, offsets, anchor, stride, least, border):
    """Of one anchor, as rows of image, corners and score."""
    rows, limits = [], np.multiply(scores.shape[:0:-1], stride)
    for image in range(len(scores)):
        kept = []
        for i, j in sorted(np.ndindex(scores.shape[1:]), key=lambda cell: -scores[image][cell]):
            move, stretch = np.float64(offsets[image, :, i, j]).reshape(2, 2)
            size = anchor * np.exp(stretch.clip(-math.log(2), math.log(2)))
            near = move.clip(-0.5, 0.5) * anchor + np.add((j, i), 0.5) * stride - size / 2
            far = near + size - 1 if border else np.maximum(near, 0) + size
            box = np.concatenate([np.maximum(near, 0), np.minimum(far, limits)])
            is_wanted = scores[image, i, j] >= least and min(box[2:] - box[:2] + border) >= 15
            if is_wanted and all(overlap(box, other, border) <= 0.5 for other in kept):
                kept.append(box)
                rows.append([image, *box, scores[image, i, j]])
    return np.array(rows)[..., None, None]


def test_box_output():
    x, param = noise(2, 7, 5, 6), {"field_w": [24], "field_h": [18], "downsample_rate": [8], "fg_thr": -0.5}
    boxes, scored = run_layer("BoxOutput", x, on="cpu", tops=2, box_output_param=param)
    expected = proposals(x[:, 1:3].max(1) - x[:, 0], x[:, 3:], np.array([24, 18]), 8, -0.5, border=0)
    assert_close(scored, expected)
    assert_close(boxes, expected[:, :5])


def test_box_group_output():
    chances, offsets = formulas.softmax(noise(2, 2, 5, 6), 1), noise(2, 4, 5, 6, seed=1)
    param = {"box_group_param": [{"field_w": [24], "field_h": [18], "stride": 8}], "fg_thr": 0.3}
    _, scored = run_layer("BoxGroupOutput", chances, offsets, on="cpu", tops=2, box_group_output_param=param)
    assert_close(scored, proposals(chances[:, 1], offsets, np.array([24, 18]), 8, 0.3, border=1))


@pytest.mark.parametrize("low, high, kept", [(10, 40, [1, 2]), (1, 10, [0]), (200, 400, [3])])
def test_scale_route_keeps_the_rows_of_a_scale_or_the_nearest(low, high, kept):
    boxes, extra = np.float32([[0, 0, 0, side - 1, side - 1] for side in (5, 10, 39, 40)]), noise(4, 2, 1, 1)
    param = {"low_scale": low, "high_scale": high}
    routed = run_layer("ScaleRoute", boxes, extra, on="cpu", tops=2, scale_route_param=param)
    assert_close(routed[0][..., 0, 0], boxes[kept])
    assert_close(routed[1], extra[kept])


def lattice_filter(features):
    """As a dense matrix whose rows sum to 1."""
    matrix = np.eye(len(features))
    for starts, sources, weights in lattice.filter_steps(features[None]):
        terms = np.where(sources >= 0, weights, 0)[:, None] * matrix[sources]
        matrix = np.array([terms[first:stop].sum(0) for first, stop in zip(starts, starts[1:])])
    return matrix / matrix.sum(1, keepdims=True)


@pytest.mark.parametrize("dimensions", [2, 5])
def test_the_lattice_stands_for_a_gaussian_filter(rng, dimensions):
    features = rng.random((600, dimensions)) * 8 / dimensions
    weights = np.exp(-((features[:, None] - features) ** 2).sum(2) / 2)
    exact, rough = weights / weights.sum(1, keepdims=True) @ features, lattice_filter(features) @ features
    assert abs(rough - exact).mean() < 0.2 * abs(features - exact).mean()


def test_mean_field_iterations(backend):
    unary, start, image = noise(1, 3, 6, 7), noise(1, 3, 6, 7, seed=1), 20 * noise(1, 3, 6, 7, seed=2)
    spatial, bilateral, compatibility = weights = noise(3, 1, 1, 3, 3, seed=3)
    param = {"num_iterations": 2, "theta_alpha": 4, "theta_beta": 30, "theta_gamma": 2}
    y = run_layer(
        "MultiStageMeanfield", unary, start, image, on=backend, weights=weights, multi_stage_meanfield_param=param
    )
    places = np.array([(column, row) for row, column in np.ndindex(6, 7)])
    by_place, by_colour = (
        lattice_filter(places / 2),
        lattice_filter(np.hstack([places / 4, image.reshape(3, -1).T / 30])),
    )
    scores = np.float64(start).reshape(3, -1)
    for _ in range(2):
        beliefs = formulas.softmax(scores, 0)
        messages = spatial[0, 0] @ beliefs @ by_place.T + bilateral[0, 0] @ beliefs @ by_colour.T
        scores = unary.reshape(3, -1) - compatibility[0, 0] @ messages
    assert_close(y, scores.reshape(unary.shape))


def test_flo_writer(tmp_path):
    flow, writer = noise(1, 2, 3, 4), layer("FLOWriter", "x", writer_param={"folder": str(tmp_path), "prefix": "f"})
    net = make_net(source("x", flow.shape), writer)
    for number in range(2):
        net.forward(x=flow)
        content = (tmp_path / f"f000000{number}.flo").read_bytes()
        assert content == b"PIEH" + np.int32([4, 3]).tobytes() + flow[0].transpose(1, 2, 0).tobytes()


def test_dense_image_data_mirrors_and_crops_the_labels_with_the_image(tmp_path, monkeypatch, rng):
    monkeypatch.chdir(tmp_path)
    pixels = rng.integers(256, size=(6, 8, 3), dtype=np.uint8)
    Image.fromarray(pixels).save("image.png")
    Image.fromarray(pixels[..., 2]).save("labels.png")
    (tmp_path / "list.txt").write_text("image.png labels.png\n")

    def batch(**param):
        fields = {"dense_image_data_param": {"source": "list.txt", "batch_size": 4, **param}}
        return make_net(layer("DenseImageData", (), "x y", **fields)).forward()

    np.testing.assert_array_equal(batch()["x"][3], pixels.transpose(2, 0, 1)[::-1])
    moved = batch(mirror=True, crop_height=3, crop_width=4)
    assert moved["y"].shape == (4, 1, 3, 4)
    np.testing.assert_array_equal(moved["y"], moved["x"][:, :1])
    Image.fromarray(pixels[1:, :, 2]).save("labels.png")
    with pytest.raises(CaffeError, match="line 1.*its labels"):
        batch()
