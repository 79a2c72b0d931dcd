"""Forms that OpenCV 4 reads wrongly, or not at all, are written in others."""

import numpy as np
import pytest
from support import assert_close, convolution, layer, make_net, noise, source, trained

import caffe_lite as caffe

cv2 = pytest.importorskip("cv2")
pytest.importorskip("onnx")

from caffe_lite.tools.export import export_onnx  # noqa: E402


def assert_agrees_in_opencv(net, path, x, **options):
    names = list(export_onnx(net, path, **options).outputs)
    other = cv2.dnn.readNetFromONNX(str(path))
    other.setInput(x)
    expected = net.infer(names, **{net.inputs[0]: x})
    for name, found in zip(names, other.forward(names), strict=True):
        assert_close(found.ravel(), expected[name].ravel(), 1e-4)


def average(bottom="x", **param):
    return layer("Pooling", bottom, "y", pooling_param={"pool": "AVE", "kernel_size": 3, **param})


NETS = {
    "padded average": [average(pad=1)],
    "average that overhangs": [average(stride=2)],
    "average that overhangs its padding": [average(pad=1, stride=2)],
    "average without its padding": [average(pad=1, stride=2, avg_include_pad=False)],
    "lrn within a channel": [layer("LRN", "x", "y", lrn_param={"norm_region": "WITHIN_CHANNEL", "local_size": 3})],
    "lrn with a negative power": [layer("LRN", "x", "y", lrn_param={"beta": -0.5, "local_size": 3})],
    "one constant in two roles": [layer("ELU", "x", "e"), average("e", pad=1)],
    "constant output": [layer("TanH", "x", "t"), layer("PriorBox", "t x", "y", prior_box_param={"min_size": [2]})],
    "sum over three axes": [layer("MVN", "x", "y", mvn_param={"across_channels": True})],
    "interp": [layer("Interp", "x", "y", interp_param={"zoom_factor": 2})],
    "tile": [layer("Tile", "x", "y", tile_param={"axis": 2, "tiles": 3})],
    "reverse": [layer("Reverse", "x", "y", reverse_param={"axis": 3})],
    "resample": [layer("Resample", "x", "y", resample_param={"height": 9, "width": 8})],
    "depthwise convolution of one pixel": [
        layer("Pooling", "x", "pixel", pooling_param={"global_pooling": True}),
        convolution("pixel", "y", 4, 3, groups=4),
    ],
    "argmax": [layer("ArgMax", "x", "y", argmax_param={"axis": 1})],
    "dilated deconvolution": [convolution("x", "y", 2, 3, 2, kind="Deconvolution", dilation=[2])],
    "deconvolution that is cut": [convolution("x", "y", 2, 3, 5, kind="Deconvolution", pad=[0], pad_mode="SAME")],
    "batch norm after a grouped deconvolution": [
        convolution("x", "d", 4, 4, 2, groups=4, kind="Deconvolution"),
        layer("BatchNorm", "d", "y"),
    ],
}


@pytest.mark.parametrize("batch", [1, 3])
@pytest.mark.parametrize("layers", NETS.values(), ids=NETS)
def test_opencv_gives_the_nets_values(layers, batch, tmp_path):
    weights = {"y": [noise(4), [1, 2, 3, 4], [1]]} if layers[-1].type == "BatchNorm" else {}
    net = trained(make_net(source("x", (1, 4, 6, 5)), *layers, weights=weights))
    assert_agrees_in_opencv(net, tmp_path / "net.onnx", noise(batch, 4, 6, 5))


@pytest.mark.parametrize(
    "name", ["cifar10_full_v1", "lane_segmentation", "retinaface_ssd", "wechat_qr_detect", "yufacedetectnet_v1"]
)
def test_pretrained_models(name, shared, tmp_path):
    folder = shared / "models" / name
    with np.load(folder / "expected.npz") as archive:
        x = np.float32(archive["in/data"])
    net = caffe.Net(folder / "deploy.prototxt", caffe.TEST, weights=folder / "weights.caffemodel")
    net.blobs["data"].reshape(*x.shape)
    assert_agrees_in_opencv(net, tmp_path / "net.onnx", x, cut_unsupported=True)
