"""The layers that pool or route regions."""

import numpy as np
import pytest
from support import assert_close, noise, run_layer

import caffe_lite as caffe

REGION_LAYERS = {
    "ROIPooling": {"roi_pooling_param": {"pooled_size": [2], "spatial_scale": 0.5}},
    "PSROIPooling": {"psroi_pooling_param": {"group_size": 2, "output_dim": 5, "spatial_scale": 0.5}},
}


def test_regions_are_pooled_by_quarters(backend, rng):
    x, regions = rng.standard_normal((2, 20, 8, 9), dtype=np.float32), [[1, 2, 4, 13, 11], [0, 40, 0, 50, 9]]
    largest, mean = (run_layer(kind, x, regions, on=backend, **REGION_LAYERS[kind]) for kind in REGION_LAYERS)
    for i, j in np.ndindex(2, 2):
        assert_close(largest[0, :, i, j], x[1, :, 2 + 2 * i : 5 + 2 * i, 1 + 3 * j : 5 + 3 * j].max((1, 2)))
        assert_close(mean[0, :, i, j], x[1, 2 * i + j :: 4, 2 + 2 * i : 4 + 2 * i, 1 + 3 * j : 4 + 3 * j].mean((1, 2)))
    assert not largest[1].any()
    assert not mean[1].any()


@pytest.mark.parametrize("kind", REGION_LAYERS)
def test_no_box_reads_outside_the_map(backend, rng, kind):
    corners = rng.choice([np.nan, np.inf, -np.inf, 3e38, -3e38, 2.0**31, -(2.0**63), 0, 3], (300, 4))
    y = run_layer(kind, np.full((1, 20, 4, 4), 7), np.insert(corners, 0, 0, 1), on=backend, **REGION_LAYERS[kind])
    assert set(y.round(3).flat) == {0, 7}


@pytest.mark.parametrize("kind", REGION_LAYERS)
@pytest.mark.parametrize("image", [-1, 2, np.nan])
def test_a_region_of_no_image_is_refused(backend, kind, image):
    with pytest.raises(caffe.CaffeError, match="index, from 0 to 1"):
        run_layer(kind, np.ones((2, 20, 4, 4)), [[image, 0, 0, 3, 3]], on=backend, **REGION_LAYERS[kind])


@pytest.mark.parametrize("kind", REGION_LAYERS)
def test_no_regions_give_an_empty_top(backend, kind):
    assert not len(run_layer(kind, np.ones((1, 20, 4, 4)), np.zeros((0, 5)), on=backend, **REGION_LAYERS[kind]))


@pytest.mark.parametrize("low, high, kept", [(10, 40, [1, 2]), (1, 10, [0]), (200, 400, [3])])
def test_scale_route_keeps_the_rows_of_a_scale_or_the_nearest(low, high, kept):
    boxes, extra = np.float32([[0, 0, 0, side - 1, side - 1] for side in (5, 10, 39, 40)]), noise(4, 2, 1, 1)
    param = {"low_scale": low, "high_scale": high}
    routed = run_layer("ScaleRoute", boxes, extra, on="cpu", tops=2, scale_route_param=param)
    assert_close(routed[0][..., 0, 0], boxes[kept])
    assert_close(routed[1], extra[kept])
