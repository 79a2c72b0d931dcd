"""`forward_all` on blobs that do not have a row for each sample."""

import numpy as np
import pytest
from support import layer, make_net, source

import caffe_lite as caffe


def detector(batch):
    """Its input is the scores of two classes at four places. What is above 0.5 is found."""
    settings = {"num_classes": 2, "confidence_threshold": 0.5, "nms_param": {}, "code_type": "CENTER_SIZE"}
    return make_net(
        source("x", (batch, 2, 2, 2)),
        layer("PriorBox", "x x", "priors", prior_box_param={"min_size": [1]}),
        layer("Permute", "x", "by_place", permute_param={"order": [0, 2, 3, 1]}),
        layer("Sigmoid", "by_place", "scores"),
        layer("DummyData", (), "offsets", dummy_data_param={"shape": [{"dim": (batch, 16)}]}),
        layer("DetectionOutput", "offsets scores priors", "boxes", detection_output_param=settings),
    )


@pytest.mark.parametrize("batch, images", [(1, 5), (2, 1), (2, 4), (4, 5)])
def test_every_images_detections_are_kept(rng, batch, images):
    x = rng.standard_normal((images, 2, 2, 2), dtype=np.float32)
    boxes = detector(batch).forward_all(x=x)["boxes"]
    assert boxes.shape[:2] == (-(-images // batch), 1)
    found = [(batch * entry + row[0], row[2]) for entry, rows in enumerate(boxes[:, 0]) for row in rows if row[1] >= 0]
    expected = [(image, 1 / (1 + np.exp(-value))) for image in range(images) for value in x[image, 1].flat if value > 0]
    np.testing.assert_allclose(sorted(found), sorted(expected), rtol=1e-5)


def test_nothing_is_found_in_the_padding():
    net = detector(2)
    net.layer_dict["boxes"].rules = net.layer_dict["boxes"].rules._replace(threshold=0.4)  # which zeros pass
    assert (net.forward_all(x=np.full((1, 2, 2, 2), -9))["boxes"] == -1).all()


def test_rows_that_are_not_samples_are_joined_whole_or_refused():
    net = make_net(source("x", (2, 3)), layer("Reshape", "x", "y", reshape_param={"shape": {"dim": [-1]}}))
    x = np.arange(12).reshape(4, 3)
    assert net.forward_all(x=x)["y"].tolist() == list(range(12))
    with pytest.raises(caffe.CaffeError, match='"y".*multiple of 2'):
        net.forward_all(x=x[:3])
