"""Other people's models keep their recorded answers."""

import numpy as np
import pytest
from support import assert_close

from caffe_lite.tools.deployment.flow import Flow


def recorded(folder):
    """The input, and the outputs by name."""
    with np.load(folder / "expected.npz") as archive:
        (x,) = (archive[key].astype(np.float32) for key in archive if key.startswith("in/"))
        return x, {key.removeprefix("out/"): archive[key] for key in archive if key.startswith("out/")}


@pytest.mark.parametrize("name", ["lenet_mnist", "cifar10_full_v1", "deep_landmark", "mtcnn_onet", "wechat_qr_sr"])
def test_a_caffemodel_alone(shared, deployed, name):
    x, outputs = recorded(shared / "models" / name)
    _, net = deployed(shared / "models" / name / "weights.caffemodel", shapes={None: x.shape})
    results = net.forward(**{net.inputs[0]: x})
    for blob, values in outputs.items():
        assert_close(results[blob if blob in results else "prob"], values, 1e-4)


@pytest.mark.parametrize(
    "name", ["landmark106", "lane_segmentation", "retinaface_ssd", "wechat_qr_detect", "yoloface_500k_v2"]
)
def test_folding_leaves_no_batch_norm_after_a_convolution(shared, deployed, name):
    folder = shared / "models" / name
    x, outputs = recorded(folder)
    _, net = deployed([folder / "deploy.prototxt", folder / "weights.caffemodel"], shapes={None: x.shape}, fold=True)
    flow = Flow([layer.layer_param for layer in net.layers])
    normalised = flow.bottoms_of(position for position, layer in enumerate(net.layers) if layer.type == "BatchNorm")
    assert {net.layers[top.position].type for top in normalised} <= {"Input"}
    results = net.forward(**{net.inputs[0]: x})
    for blob, values in outputs.items():
        assert_close(results[blob], values, 1e-4)
