"""BoxOutput and BoxGroupOutput, against a loop over one box at a time."""

import math

import formulas
import numpy as np
from support import assert_close, noise, run_layer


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
